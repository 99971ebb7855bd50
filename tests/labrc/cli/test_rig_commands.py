"""The commands `labrc init` and `labrc doctor`."""

import logging
import re
from pathlib import Path

import numpy as np
import pytest
import tomli_w

from labrc_drivers import InputError, Rig, RigFile
from labrc_drivers.registry import BUILT_IN
from labrc_sim import Bench, VirtualBench

from support import partial_rigs

MINIMAL_INSTRUMENTS = partial_rigs.MANUAL_INSTRUMENTS | {"switch": "none"}

ALTERNATIVE_DRIVERS = {"laser": "n7711a", "bias": "e3631a", "switch": "n7731a", "digitizer": "mso5"}


@pytest.mark.parametrize(("role", "driver"), [(role, driver) for role in BUILT_IN for driver in BUILT_IN[role]])
def test_init_template_omits_limits_and_loads_once_uncommented(cli, role, driver):
    assert cli("init", f"--{role}", driver)[0] == 0
    with pytest.raises(InputError, match="max_power_mw is missing"):
        RigFile.load("rig.toml")
    Path("filled.toml").write_text(re.sub(r"^# (\w+ = |\[)", r"\1", Path("rig.toml").read_text(), flags=re.MULTILINE))
    assert RigFile.load("filled.toml").tables[role].driver == driver
    assert "never overwrites" in cli("init")[0]


@pytest.mark.parametrize("instruments", [{}, ALTERNATIVE_DRIVERS], ids=["default", "others"])
@pytest.mark.parametrize("command", [["doctor"], ["run", "memory", "--dry-run"]], ids=["doctor", "dry run"])
def test_doctor_and_dry_run_send_only_queries(cli, caplog, instruments, command):
    caplog.set_level(logging.DEBUG, "labrc.wire")
    with VirtualBench(Bench(instruments=instruments)) as simulator:
        simulator.leave_untidy()
        power_mw = simulator.plant.power_mw
        Path("rig.toml").write_text(simulator.format_rig_toml())
        assert cli(*command, "--rig", "rig.toml")[0] == 0
        assert simulator.plant.power_mw == power_mw > 0
    assert {message for message in re.findall(r"<- (.*)", caplog.text) if "?" not in message} <= {
        "\x03SYST:REM",
        "SYST:LOC",
    }


def test_doctor_several_faults_reports_all(cli, virtual_bench):
    rig_tables = virtual_bench.rig()
    virtual_bench.devices["laser"].trip_protection()
    virtual_bench.devices["bias"].execute_message(":SOUR:RANG 1;:OUTP 1", None)
    virtual_bench.inject("silent", "switch", times=float("inf"))
    rig_tables["switch"]["timeout_s"] = 0.5
    rig_tables["digitizer"]["driver"] = "ds1000z"
    Path("rig.toml").write_text(tomli_w.dumps(rig_tables))
    exit_code, output = cli("--log", "wire.log", "doctor")
    assert exit_code == 1 and "4 problem(s)" in output
    for expected in ("interlock is open: close", "turn it off first", "Check that it is on", "not a DS1000Z", "33522B"):
        assert expected in output
    assert re.search(r"\d\d:\d\d:\d\d,\d+ ITC4001 -> Thorlabs", Path("wire.log").read_text())


@pytest.mark.parametrize(
    "instruments", [{"attenuator": "n776xa", "laser": "none"}, MINIMAL_INSTRUMENTS], ids=["attenuator", "bare"]
)
@pytest.mark.calibrates
def test_off_without_laser_table_warns_and_disables_other_outputs(cli, instruments):
    with VirtualBench(Bench(instruments=instruments)) as simulator:
        Path("rig.toml").write_text(simulator.format_rig_toml())
        with Rig(RigFile.load("rig.toml"), simulator.clock) as rig:
            rig.light.ramp_to(1.0)
            rig.awg.load(np.ones(16), 1e6)
            assert "THE LASER IS NOT IN THE RIG FILE" in cli("off")[1]
            assert not simulator.devices["awg"].channels[1].output
            assert (simulator.plant.kappa == 0) == ("attenuator" in instruments)
        assert "no switch" in cli("doctor")[1] or "attenuator" in instruments
        Path("rig.toml").write_text(simulator.format_rig_toml() + '[lazer]\ndriver = "itc4001"')
        assert "LASER MAY STILL BE ON" in cli("off")[0]
