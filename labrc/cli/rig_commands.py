"""The commands `labrc init`, `doctor` and `off`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from labrc.cli.console import print_json
from labrc.cli.options import JsonFlag

RigPath = Annotated[Path, typer.Option("--rig", help="The rig file.")]
DriverName = Annotated[str | None, typer.Option(help="The driver.", show_default=False)]
DriverOrNone = Annotated[str | None, typer.Option(help="The driver, or none.", show_default=False)]


def write_rig_template(
    path: Annotated[Path, typer.Argument(help="The rig file to write.")] = Path("rig.toml"),
    laser: DriverOrNone = None,
    attenuator: Annotated[str | None, typer.Option(help="The driver. Default: none.", show_default=False)] = None,
    bias: DriverOrNone = None,
    awg: DriverName = None,
    switch: DriverOrNone = None,
    digitizer: DriverName = None,
    node: Annotated[str, typer.Option(help="modulator, or other: such as a laser with feedback.")] = "modulator",
) -> None:
    """Write a commented rig file to fill in."""
    from labrc.core.files import refuse_existing, write_text
    from labrc_drivers.template import render_rig_template

    refuse_existing(path)
    drivers = {
        "laser": laser,
        "attenuator": attenuator,
        "bias": bias,
        "awg": awg,
        "switch": switch,
        "digitizer": digitizer,
    }
    write_text(path, render_rig_template(drivers, node.lower()))
    print(f"Wrote {path}. Fill in its addresses and limits, then run: labrc doctor --rig {path}")


def diagnose_rig(rig: RigPath = Path("rig.toml"), as_json: JsonFlag = False) -> None:
    """Report each instrument's identity, interlocks and problems. Changes no setting."""
    from labrc.backends.factory import load_rig_file
    from labrc_drivers import RigFile
    from labrc_drivers.doctor import LASER_ON_NOTE, examine_rig, list_limitations
    from labrc_drivers.opened_rigs import record_opened_rig

    if str(rig) == "virtual":
        from labrc_sim import VirtualBench

        with VirtualBench() as simulator:
            rig_file = RigFile.parse(simulator.rig())
            findings = examine_rig(rig_file)
    else:
        rig_file = load_rig_file(rig)
        findings = examine_rig(rig_file)
        record_opened_rig(rig_file)
    problem_count = sum(len(finding.problems) for finding in findings)
    if as_json:
        print_json({finding.role: dataclasses.asdict(finding) for finding in findings})
    else:
        for finding in findings:
            print(
                f"{finding.role:<10} {'PROBLEM' if finding.problems else 'ok':<8} {finding.identity or finding.address}"
            )
            for line in (*finding.problems, *finding.notes):
                print(f"{'':<19} - {line}")
        for limitation in list_limitations(rig_file):
            print(f"This rig has {limitation}.")
        print(f"{problem_count} problem(s)" if problem_count else f"No problems. Next: labrc calibrate --rig {rig}")
        if any(LASER_ON_NOTE in finding.notes for finding in findings):
            print(f"THE LASER IS ON. To turn it off: labrc off --rig {rig}")
    raise typer.Exit(1 if problem_count else 0)


def turn_outputs_off(rig: RigPath = Path("rig.toml")) -> None:
    """Turn laser and generator off now, even after a crash or while another process is running."""
    from labrc_drivers import turn_off
    from labrc_drivers.safety.outputs import describe_disabled_outputs

    print(describe_disabled_outputs(turn_off(rig)) + ".")
