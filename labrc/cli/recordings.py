"""The commands `labrc drive` and `demux`, for generators and digitisers that labrc does not control."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labrc.cli.console import print_json
from labrc.cli.options import JsonFlag, Notes, Tags, TaskName, add_declared_options
from labrc.cli.parsed_options import ParsedOptions
from labrc.cli.run import print_run

if TYPE_CHECKING:
    import numpy as np

    from labrc.config.experiment import Experiment
    from labrc.core.labels import Labels
    from labrc.storage.run import Run


@add_declared_options("drive")
def export_drive(
    task: TaskName,
    options: ParsedOptions,
    out: Annotated[Path, typer.Option(help="A .npy file of (inputs, nodes), or a .csv or .txt with one value a line.")],
    rf_v_pi: Annotated[float | None, typer.Option(help="Write volts for this RF Vpi instead of radians.")] = None,
    run: Annotated[
        Path | None,
        typer.Option(help="Add pilots, and keep targets and split in this .h5 file, for labrc demux --run."),
    ] = None,
    notes: Notes = "",
    tags: Tags = None,
) -> None:
    """Export a task's drive, for a generator that has no driver."""
    from labrc.backends.factory import use_backend
    from labrc.config.experiment import Experiment
    from labrc.core.files import reserve_outputs
    from labrc.core.labels import Labels
    from labrc.storage.arrays import check_array_name, write_array
    from labrc_drivers import InputError

    check_array_name(out)
    if (notes or tags) and not run:
        raise InputError("notes and tags are kept in a run file: give --run too")
    if rf_v_pi is not None and not 0 < rf_v_pi < math.inf:
        raise InputError(f"--rf-v-pi must be above zero, not {rf_v_pi}")
    experiment = Experiment.parse(task, "continuous", options)
    units_per_rad = 2 * rf_v_pi / math.pi if rf_v_pi else 1.0
    with reserve_outputs(out), use_backend("continuous", experiment.settings) as reservoir:
        theta_s = reservoir.get_provenance()["theta_s"]
        if run:
            waveform_values = units_per_rad * _export_run(experiment, run, Labels.parse(notes, tags or ()))
            description = f"{waveform_values.size} values with pilots, lasting {waveform_values.size * theta_s:.4g} s"
        else:
            waveform_values = units_per_rad * reservoir.drive(experiment.build_problem().inputs)
            description = f"{len(waveform_values)} inputs of {waveform_values.shape[1]} nodes"
        write_array(out, waveform_values if out.suffix.lower() == ".npy" else waveform_values.reshape(-1, 1))
    print(
        f"{out}: {description}, from {waveform_values.min():.4g} to {waveform_values.max():.4g} {'V' if rf_v_pi else 'rad'}"
    )
    print(f"Play it once, sample and hold, at {1 / theta_s:.9g} Sa/s (--theta {theta_s:.9g}; set --tau for your loop)")
    if run:
        settings = experiment.settings.to_stored()
        print(
            f"On a modulator, set κ = {settings['kappa']:.3g} and φ = {settings['phi']:.3g} rad. Record all of it, then:"
        )
        print(f"  labrc demux SCOPE_FILE --run {run}")


def _export_run(experiment: "Experiment", path: Path, labels: "Labels") -> "np.ndarray":
    from labrc.experiment.offline_acquisition import export_waveform
    from labrc.storage.run_writer import RunWriter

    waveform_values, pending_run = export_waveform(experiment, labels)
    RunWriter(path).finish(pending_run)
    return waveform_values


def demultiplex_recording(
    trace: Annotated[Path, typer.Argument(help="A scope's file, a .npy file, or raw samples with --dtype.")],
    run: Annotated[
        Path | None, typer.Option(help="The file from labrc drive --run. The output is a scored run file.")
    ] = None,
    drive: Annotated[
        Path | None,
        typer.Option(help="Without --run, the drive file: a row for each input, or one column with --nodes."),
    ] = None,
    theta: Annotated[
        float | None, typer.Option(help="The nominal node duration in seconds. Default: from --run.")
    ] = None,
    start: Annotated[float | None, typer.Option(help="With --drive: its start time in the recording, in s.")] = None,
    check_alignment: Annotated[
        bool, typer.Option(help="With --start: refuse a recording that does not match the drive there.")
    ] = True,
    nodes: Annotated[int | None, typer.Option(min=1, help="The node count of a one-column drive.")] = None,
    sample_rate: Annotated[float | None, typer.Option(help="In Sa/s, for a file with no time base.")] = None,
    channel: Annotated[str | None, typer.Option(help="The channel's name, or its number from 1.")] = None,
    segment: Annotated[int | None, typer.Option(help="The segment of a sequence capture, from 1.")] = None,
    dtype: Annotated[str | None, typer.Option(help="The type of raw samples, such as int16.")] = None,
    separator: Annotated[str | None, typer.Option(help="A text file's cell separator. Default: detected.")] = None,
    decimal: Annotated[str | None, typer.Option(help="A text file's decimal mark. Default: detected.")] = None,
    time_column: Annotated[str | None, typer.Option(help="The time column, or none. Default: detected.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The text encoding, such as cp1251. Default: UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The run file, or the states as .npy or .csv. Default: a new file in ./runs.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a recording of labrc drive's waveform, or recover states from any recording and plot the alignment."""
    from labrc.core.errors import InputError
    from labrc.core.files import make_unique_path, reserve_outputs
    from labrc.demux.drive_alignment import locate_drive
    from labrc.plots.alignment import save_alignment
    from labrc.readers.traces.drives import read_drive
    from labrc.readers.traces.trace import read_trace
    from labrc.storage.arrays import check_array_name, write_array

    text_options = {"separator": separator, "decimal": decimal, "time_column": time_column, "encoding": encoding}
    if run:
        if drive or nodes or start is not None or not check_alignment:
            raise InputError(
                "--run supplies the drive, and its pilots give the start time: omit --drive, --nodes and --start"
                + ("" if check_alignment else ", and --no-check-alignment")
            )
        recorded_trace = read_trace(trace, sample_rate, segment, dtype, **text_options)
        print_run(
            _score_and_save(run, recorded_trace.channel(channel), recorded_trace.sample_rate, trace, out, theta),
            as_json,
        )
        return
    if not (drive and theta):
        raise InputError("the drive is not specified: give --run, or both --drive and --theta")
    out = check_array_name(out or make_unique_path("states", ".npy"))
    figure_path = out.with_suffix(".png")
    with reserve_outputs(out, figure_path):
        recorded_trace = read_trace(trace, sample_rate, segment, dtype, **text_options)
        located_drive = locate_drive(
            recorded_trace.channel(channel),
            recorded_trace.sample_rate,
            read_drive(drive, nodes, encoding),
            theta,
            None if start is None else start - recorded_trace.start_s,
            check_alignment=check_alignment,
        )
        write_array(out, located_drive.states())
        save_alignment(located_drive, figure_path)
    start_s = recorded_trace.start_s + located_drive.location.start / recorded_trace.sample_rate
    clock_error_ppm = located_drive.location.clock_error_ppm
    if as_json:
        print_json(
            {
                "start_s": start_s,
                "clock_error_ppm": clock_error_ppm,
                "quality": located_drive.quality,
                "file": out,
                "figure": figure_path,
            }
        )
        return
    quality_note = f"quality {located_drive.quality:.2f}" if located_drive.quality else "alignment not checked"
    print(f"The drive starts at {start_s:.9g} s; clock error {clock_error_ppm:+.2f} ppm; {quality_note}")
    print(f"saved {out} and {figure_path}")


def _score_and_save(
    path: Path, samples: "np.ndarray", sample_rate: float, trace: Path, out: Path | None, theta: float | None
) -> "Run":
    from labrc.core.files import make_unique_path
    from labrc.experiment.offline_acquisition import score_recording
    from labrc.plots.results import save_figure
    from labrc.storage.run_file import load_run

    exported_run = load_run(path)
    out = out or make_unique_path(exported_run.task, ".h5")
    run = score_recording(exported_run, samples, sample_rate, trace.name, out, theta)
    save_figure(run, out.with_suffix(".png"))
    return run
