"""The command `labrc sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labrc.cli.console import display_progress, print_json, print_result, print_table
from labrc.cli.figures import FigurePath, FigureWidth, print_saved, reserve_figure
from labrc.cli.options import JsonFlag, Notes, OutputDirectory, Rig, Tags, TaskName, WorkerCount, add_declared_options
from labrc.cli.parsed_options import ParsedOptions

if TYPE_CHECKING:
    from labrc.studies.sweep.estimate import SweepEstimate
    from labrc.studies.sweep.result import Sweep

_MAX_PRINTED_ROW_COUNT = 5


@add_declared_options("experiment")
def execute_sweep(
    task: TaskName,
    options: ParsedOptions,
    vary: Annotated[
        list[str] | None, typer.Option(help="NAME=A,B,C or NAME=FIRST:LAST:COUNT[:log]. May be repeated.")
    ] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="Repeat every point with this many seeds.")] = None,
    rig: Rig = "virtual",
    out: OutputDirectory = None,
    workers: WorkerCount = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    keep_runs: Annotated[bool, typer.Option("--keep-runs", help="Also save a run file for each point.")] = False,
    skip_unreachable: Annotated[
        bool,
        typer.Option("--skip-unreachable", help="Skip points outside the bench's limits, instead of failing."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the bench time and the unreachable points.")
    ] = False,
    notes: Notes = "",
    tags: Tags = None,
    figure: FigurePath = None,
    width: FigureWidth = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a grid of settings and seeds. Each point is saved as it finishes."""
    from labrc.api.studies import sweep
    from labrc.cli.grids import parse_axis
    from labrc.core.errors import InputError, InstrumentError
    from labrc.core.files import make_unique_path

    axes = [parse_axis(text) for text in vary or ()]
    grid = dict(axes)
    if len(grid) < len(axes):
        raise InputError("--vary names the same setting twice")
    overridden_names = options.names_from_file & grid.keys()
    fixed_options = {name: value for name, value in options.items() if name not in overridden_names}
    if dry_run:
        from labrc.backends.factory import get_settings_class
        from labrc.studies.request import Request
        from labrc.studies.sweep.estimate import estimate_sweep
        from labrc.studies.sweep.grid import Grid
        from labrc.studies.sweep.runner import plan_points

        sweep_points = plan_points(Request(task, rig, fixed_options), Grid.parse(grid, seeds, fixed_options))
        estimate = estimate_sweep(sweep_points, rig)
        _print_estimate(estimate, keep_runs, as_json)
        is_refused = estimate.unreachable and not skip_unreachable and get_settings_class(rig).has_instruments
        raise typer.Exit(1 if is_refused else 0)
    out = out or make_unique_path("sweep", "")
    with reserve_figure(figure, width, study_directory=out) as save_result_figure, display_progress() as progress:
        progress(f"saving in {out}; to resume, repeat the command with --out {out}")
        sweep_result = sweep(
            task,
            grid,
            rig,
            seeds=seeds,
            out=out,
            workers=workers,
            scheduler=scheduler,
            keep_runs=keep_runs,
            skip_unreachable=skip_unreachable,
            notes=notes,
            tags=tags or (),
            progress=progress,
            **fixed_options,
        )
        figure_paths = save_result_figure(sweep_result) if sweep_result.ranked() else []
    _print_sweep(sweep_result, out, as_json)
    if not as_json:
        print_saved(figure_paths)
    rig_failures = [row for row in sweep_result.rows if row.get("rig_failed") and not row["reference"]]
    if rig_failures:
        raise InstrumentError(
            f"the rig failed at {len(rig_failures)} point(s). To retry them, repeat the command with --out {out}"
        )


def _print_estimate(estimate: "SweepEstimate", keep_runs: bool, as_json: bool) -> None:
    if as_json:
        print_json(vars(estimate))
        return
    print_result(
        f"Dry run of {estimate.points} points, of which {len(estimate.unreachable)} are unreachable",
        estimate.simulated,
    )
    for cause in estimate.unreachable[:_MAX_PRINTED_ROW_COUNT]:
        print(f"  {cause}")
    if estimate.records:
        print(f"  records     {estimate.records}, with the visits to the reference point")
        print(
            f"  bench time  about {estimate.bench_time_s / 60:.1f} min in all, with {estimate.light_s:.3g} s of light"
        )
    if estimate.records and keep_runs:
        print(f"  disk space  {estimate.disk_bytes / 1e6:.0f} MB")
    if not estimate.calibrated:
        print("There is no saved calibration, so the limits of κ, φ and γ are unknown, and the times are approximate.")


def _print_sweep(result: "Sweep", out: Path, as_json: bool) -> None:
    from labrc.core.errors import InputError

    sweep_points = result.points
    failed_rows = [row for row in sweep_points if "error" in row]
    if len(failed_rows) == len(sweep_points):
        raise InputError(f"every point failed; the first error was: {failed_rows[0]['error']}")
    ranked_rows = result.ranked()
    table_path = out / "results.csv"
    figure_path = out / "sweep.png"
    if as_json:
        summary = {
            "task": result.task,
            "metric": result.metric,
            "points": len(sweep_points),
            "failed": len(failed_rows),
            "best": ranked_rows[0],
            "simulated": result.simulated,
            "file": table_path,
            "figure": figure_path,
        }
        print_json(summary)
        return
    ranking_metric = (
        f"validation {result.metric}"
        if result.has_validation
        else f"test {result.metric}, so the best score is optimistic"
    )
    print_result(f"The best of {len(sweep_points)} points, by mean {ranking_metric}", result.simulated)
    print_table(
        list(ranked_rows[0]), (result.format_scores(row).values() for row in ranked_rows[:_MAX_PRINTED_ROW_COUNT])
    )
    if failed_rows:
        print(f"{len(failed_rows)} failed; the first error was: {failed_rows[0]['error']}")
    print(f"saved {table_path} and {figure_path}")
