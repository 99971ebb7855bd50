"""The command `labrc run`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labrc.cli.console import display_progress, print_json, print_result
from labrc.cli.figures import FigurePath, FigureWidth, print_saved, reserve_figure
from labrc.cli.options import RIG_HELP, TASK_HELP, JsonFlag, Notes, Tags, add_declared_options
from labrc.cli.parsed_options import ParsedOptions

if TYPE_CHECKING:
    from labrc.storage.run import Run


@add_declared_options("experiment")
def execute_run(
    options: ParsedOptions,
    task: Annotated[str | None, typer.Argument(metavar="TASK", help=TASK_HELP, show_default=False)] = None,
    rig: Annotated[str | None, typer.Option(help=RIG_HELP + " Default: virtual.", show_default=False)] = None,
    out: Annotated[Path | None, typer.Option(help="The run file. Default: a new file in ./runs.")] = None,
    resume: Annotated[Path | None, typer.Option(help="Finish the run in this file.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show segments, bench time and disk space.")] = False,
    save_model: Annotated[Path | None, typer.Option(help="Also save the trained model, for labrc apply.")] = None,
    notes: Notes = "",
    tags: Tags = None,
    figure: FigurePath = None,
    width: FigureWidth = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a task, score it, and save a run file and a figure."""
    from labrc.api.runs import resume_run, run_task
    from labrc.core.files import make_unique_path, reserve_outputs
    from labrc.tasks import get_task_class
    from labrc_drivers import InputError

    if resume and (task or options or out or dry_run or notes or tags):
        raise InputError("--resume takes the task and its options from the file: give it only --rig or --json")
    if not (resume or task):
        raise InputError(f"name a task: {TASK_HELP}")
    if task and dry_run:
        _print_estimate(task, rig or "virtual", options, as_json)
        return
    if save_model and options.get("readout", "linear").lower() != "linear":
        raise InputError("--save-model needs the linear readout")
    with reserve_outputs(*filter(None, [save_model])), reserve_figure(figure, width) as save_result_figure:
        with display_progress() as progress:
            if task:
                out = out or make_unique_path(get_task_class(task).name, ".h5")
                run_result = run_task(
                    task, rig or "virtual", out=out, notes=notes, tags=tags or (), progress=progress, **options
                )
            else:
                run_result = resume_run(str(resume), rig, progress=progress)
        if save_model:
            from labrc.experiment.model import Model

            Model.from_run(run_result).save(save_model)
        figure_paths = save_result_figure(run_result)
    print_run(run_result, as_json)
    if not as_json:
        print_saved(figure_paths)


def _print_estimate(task: str, rig: str, options: ParsedOptions, as_json: bool) -> None:
    from labrc.config.experiment import Experiment
    from labrc.experiment.dry_run import estimate_run

    run_estimate = estimate_run(Experiment.parse(task, rig, options), rig)
    if as_json:
        print_json(dataclasses.asdict(run_estimate))
        return
    print_result(f"Dry run of {task} on {rig}", run_estimate.simulated)
    print(
        f"  segments    {run_estimate.segments} of up to {run_estimate.inputs_per_segment} inputs, "
        f"each after a warm-up of {run_estimate.warm_up}"
    )
    print(
        f"  records     {run_estimate.records}, at {run_estimate.samples_per_node:.1f} samples a node "
        f"of {1e6 * run_estimate.theta_s:.4f} µs"
    )
    print(
        f"  bench time  about {run_estimate.bench_time_s:.0f} s with calibration, of which light {run_estimate.light_s:.1f} s"
    )
    print(f"  disk space  {run_estimate.disk_bytes / 1e6:.0f} MB, and briefly up to twice that")
    if not run_estimate.calibrated:
        print("There is no saved calibration, so the paper's delay and response time are assumed.")


def print_run(result: "Run", as_json: bool) -> None:
    summary = result.summary()
    if as_json:
        print_json(summary)
        return
    print_result(result.headline(), result.simulated)
    for remark in summary["remarks"]:
        print(f"  {remark}")
    if result.path:
        print(f"saved {summary['file']} and {summary['figure']}")
