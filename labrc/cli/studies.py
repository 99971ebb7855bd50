"""The commands `labrc compare`, `tune` and `characterize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labrc.cli.console import display_progress, print_json, print_result, print_table
from labrc.cli.figures import FigurePath, FigureWidth, print_saved, reserve_figure
from labrc.cli.options import JsonFlag, Notes, OutputDirectory, Rig, Tags, TaskName, WorkerCount, add_declared_options
from labrc.cli.parsed_options import ParsedOptions

if TYPE_CHECKING:
    from labrc.studies.tuning.result import Tuning


@add_declared_options("experiment")
def compare_reservoirs(
    task: TaskName,
    options: ParsedOptions,
    rig: Annotated[
        list[str] | None,
        typer.Option(help="RIG or RIG,NAME=VALUE,... May be repeated. Default: ideal, network, liquid."),
    ] = None,
    seeds: Annotated[int, typer.Option(help="The number of seeds for each reservoir.")] = 5,
    out: Annotated[Path | None, typer.Option(help="The figure, with a CSV file beside it. Default: in ./runs.")] = None,
    workers: WorkerCount = None,
    width: FigureWidth = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a task on several reservoirs with equal nodes and data, and draw them beside the linear baseline."""
    from labrc.api.studies import compare
    from labrc.cli.grids import parse_setting
    from labrc.core.files import make_unique_path, reserve_outputs
    from labrc.plots.results import is_for_print
    from labrc.storage.csv_writer import write_records
    from labrc.studies.comparison import build_table_rows

    out = out or make_unique_path("compare", ".png")
    csv_path = out.with_suffix(".csv")
    rigs = {}
    for text in rig or ("ideal", "network", "liquid"):
        name, *settings = text.split(",")
        rigs[text] = (name, dict(map(parse_setting, settings)))
    separate_csv_paths = [] if is_for_print(out, width) else [csv_path]  # a print figure writes its own CSV file
    with (
        reserve_figure(out, width) as save_result_figure,
        reserve_outputs(*separate_csv_paths),
        display_progress() as progress,
    ):
        comparison = compare(task, rigs, seeds=seeds, workers=workers, progress=progress, **options)
        for path in separate_csv_paths:
            write_records(path, build_table_rows(comparison))
        save_result_figure(comparison)
    errors_by_reservoir = {row["reservoir"]: row["error"] for row in comparison.rows if "error" in row}
    if as_json:
        summary = {
            "task": task,
            "metric": comparison.metric,
            "results": comparison.summary(),
            "errors": errors_by_reservoir,
            "simulated": comparison.simulated,
            "file": csv_path,
            "figure": out,
        }
        print_json(summary)
    else:
        rows = [
            {**row, "mean": None if row["mean"] is None else comparison.format_score(row["mean"])}
            for row in comparison.summary()
        ]
        print_table(
            ("reservoir", f"mean {comparison.metric}", "std", "seeds"),
            (["-" if cell is None else cell for cell in row.values()] for row in rows),
        )
        for name, error in errors_by_reservoir.items():
            print(f"{name} failed: {error}")
        print_result(f"saved {out} and {csv_path}", comparison.simulated)
    raise typer.Exit(1 if errors_by_reservoir else 0)


@add_declared_options("experiment")
def execute_tuning(
    task: TaskName,
    options: ParsedOptions,
    rig: Rig = "virtual",
    trials: Annotated[
        int | None, typer.Option(help="The number of trials. Default 150, or 300 with no mask to train.")
    ] = None,
    steps: Annotated[int | None, typer.Option(help="Mask training steps. The default depends on the size.")] = None,
    search_delayed_copy: Annotated[
        bool, typer.Option("--search-delayed-copy", help="Also search for a delayed copy of the input.")
    ] = False,
    out: OutputDirectory = None,
    notes: Notes = "",
    tags: Tags = None,
    figure: FigurePath = None,
    width: FigureWidth = None,
    as_json: JsonFlag = False,
) -> None:
    """Search for better settings, and train a loop's mask. Options that you give, --mask too, are held fixed."""
    from labrc.api.studies import tune
    from labrc.core.files import make_unique_path

    out = out or make_unique_path("tune", "")
    with reserve_figure(figure, width, study_directory=out) as save_result_figure, display_progress() as progress:
        progress(f"saving in {out}; to resume, repeat the command with --out {out}")
        tuning = tune(
            task,
            rig,
            trials=trials,
            steps=steps,
            search_delayed_copy=search_delayed_copy,
            out=out,
            notes=notes,
            tags=tags or (),
            progress=progress,
            **options,
        )
        figure_paths = save_result_figure(tuning)
    if as_json:
        print_json({name: value for name, value in vars(tuning).items() if name != "origins"})
        return
    print_tuning_scores(tuning, rig)
    printed_settings = {
        name: value for name, value in tuning.settings.items() if name not in ("trained_mask", "trained_on")
    }
    if tuning.mask_kind != "random":
        printed_settings["mask"] = tuning.mask_kind
    print_table(("setting", "value"), printed_settings.items())
    bench_note = f"; {tuning.shots} shots and {tuning.bench_time_s:.0f} s on the bench" if tuning.shots else ""
    print(f"{tuning.trials} trials, {tuning.rejected} rejected{bench_note}")
    if tuning.rejected == tuning.trials:
        print("Every trial was rejected, so the settings are unchanged: check the options that you gave")
    if tuning.learning_curve:
        print(f"The learning curve is in {out / 'learning.png'}")
    print_saved(figure_paths)
    print(f"To use them: labrc run {tuning.task} --rig {rig} --settings {tuning.file}")


def print_tuning_scores(tuning: Tuning, rig: str) -> None:
    """Print the test scores of a tuning's selected settings."""
    from labrc.learning.evaluation.remarks import describe_baseline_failure
    from labrc.learning.metrics import METRICS

    label = METRICS[tuning.metric].label
    print_result(
        f"{tuning.task} on {rig}: {label} {tuning.format_score(tuning.score)}, with a {tuning.mask_kind} mask",
        tuning.simulated,
    )
    scores = tuning.scores().items()
    print_table(
        ("", label), ((name, "unreachable" if score is None else tuning.format_score(score)) for name, score in scores)
    )
    has_won = tuning.beats_baselines
    if has_won is None and METRICS[tuning.metric].beats(tuning.score, tuning.baseline):
        print(
            "  this tuning predates the significance test against the baselines: labrc run with its settings makes it"
        )
    elif not has_won:
        print(f"  {describe_baseline_failure(tuning.metric, tuning.score, tuning.baseline, tuning.last_value)}")


@add_declared_options("reservoir")
def characterize_reservoir(
    options: ParsedOptions,
    rig: Rig = "virtual",
    out: Annotated[Path | None, typer.Option(help="The figure. Default: a new file in ./runs.")] = None,
    width: FigureWidth = None,
    as_json: JsonFlag = False,
) -> None:
    """Measure memory, processing capacity, ranks, consistency, fading memory and separation."""
    from labrc.backends.factory import parse_settings, use_backend
    from labrc.backends.observer import Observer, ProgressObserver
    from labrc.core.files import make_unique_path
    from labrc.studies.characterize import characterize, check_node_count

    settings = parse_settings(rig, options)
    check_node_count(settings.nodes)
    out = out or make_unique_path("character", ".png")
    with reserve_figure(out, width) as save_result_figure, display_progress() as progress:
        with use_backend(rig, settings, ProgressObserver(progress)) as reservoir:
            reservoir.observer = Observer()  # report progress by measurement, not by record
            characterization = characterize(reservoir, settings.get_seed("data"), progress)
        figure_paths = save_result_figure(characterization)
    summary = characterization.summary()
    if as_json:
        print_json({**summary, "memory_curve": characterization.memory_curve, "figure": out})
        return
    rows = [(name, value) for name, value in summary.items() if name != "capacity_by_degree"]
    rows += [(f"capacity of degree {degree}", value) for degree, value in summary["capacity_by_degree"].items()]
    print_table(("measure", "value"), rows)
    print_saved(figure_paths)
