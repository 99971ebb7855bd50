"""The public functions for sweeps, tuning and comparisons."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Unpack

from labrc.api.array_tasks import TaskLike, unpack_task
from labrc.api.declared_keywords import accept_options
from labrc.backends.factory import RigOrReservoir
from labrc.config.option_registry import BACKEND_OPTIONS, READOUT_OPTIONS, TASK_OPTIONS
from labrc.core.extras import import_extra
from labrc.core.keywords import ExperimentKeywords
from labrc.core.labels import Labels
from labrc.core.progress import ProgressCallback, open_progress
from labrc.storage.csv_writer import write_records
from labrc.storage.generated_files import preserve_edits
from labrc.studies.comparison import Comparison, run_comparison
from labrc.studies.request import Request
from labrc.studies.sweep.executors import ExecutionOptions
from labrc.studies.sweep.grid import Grid
from labrc.studies.sweep.result import Sweep
from labrc.studies.sweep.runner import run_sweep
from labrc.studies.tuning.result import Tuning

_accept_all_options = accept_options(BACKEND_OPTIONS, TASK_OPTIONS, READOUT_OPTIONS)


@_accept_all_options
def sweep(
    task: TaskLike,
    grid: Mapping[str, Iterable[object]],
    rig: RigOrReservoir = "virtual",
    *,
    seeds: int | Iterable[int] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    keep_runs: bool = False,
    skip_unreachable: bool = False,
    notes: str = "",
    tags: str | Iterable[str] = (),
    progress: ProgressCallback | None = None,
    **options: Unpack[ExperimentKeywords],
) -> Sweep:
    """Score every combination of the option values in `grid`. A point that fails is recorded with its error.

    Parameters
    ----------
    task, rig
        As for `run_task`.
    grid
        The values of each option to vary.
    seeds
        The number of seeds for each point, counting up from `seed`, or a list of seeds.
    out
        The output directory. Each point is saved as it finishes. Repeating the call runs only missing or failed points.
    workers
        The number of worker processes for a simulated backend. Default: one per core.
    scheduler
        The address of a Dask scheduler, to use a cluster instead.
    keep_runs
        Also save a run file for each point.
    skip_unreachable
        Record a point that the bench cannot reach as failed. Otherwise `LimitError` is raised before any point runs.
    notes, tags
        Free text and tags, stored with the result.
    progress
        A callback that receives the stage, the completed point count and the total.
    **options
        The options under Other Parameters, which apply to every point.

    Examples
    --------
    >>> import labrc
    >>> result = labrc.sweep("narma10", {"gamma": [0.1, 0.3]}, "network", nodes=50, seeds=2)
    >>> result.table.groupby("gamma").score.count().tolist()
    [2, 2]
    """
    output_directory = Path(out) if out else None
    task_name, all_options = unpack_task(task, options)
    with open_progress(progress) as report_progress:
        return run_sweep(
            Request(task_name, rig, all_options, Labels.parse(notes, tags)),
            Grid.parse(grid, seeds, options),
            output_directory,
            ExecutionOptions(workers, scheduler, skip_unreachable, report_progress),
            keep_runs=keep_runs,
            on_end=lambda partial_result: (
                save_sweep_results(partial_result, output_directory) if output_directory else None
            ),
        )


def save_sweep_results(result: Sweep, output_directory: Path) -> None:
    """Rewrite results.csv and sweep.png from the journal. A file that the user has edited is backed up first."""
    if result.rows:
        with preserve_edits(output_directory, output_directory / "results.csv"):
            write_records(output_directory / "results.csv", result.get_typed_rows())
    if any("score" in row for row in result.rows):
        from labrc.plots.results import save_figure

        with preserve_edits(output_directory, output_directory / "sweep.png"):
            save_figure(result, output_directory / "sweep.png")


@_accept_all_options
def tune(
    task: TaskLike,
    rig: RigOrReservoir = "virtual",
    *,
    trials: int | None = None,
    steps: int | None = None,
    search_delayed_copy: bool = False,
    out: str | Path | None = None,
    notes: str = "",
    tags: str | Iterable[str] = (),
    progress: ProgressCallback | None = None,
    **options: Unpack[ExperimentKeywords],
) -> Tuning:
    """Search for better settings and train a loop's mask, selecting on validation data. It needs the `tune` extra.

    Parameters
    ----------
    task, rig
        As for `run_task`. A bench is searched and trained on its twin, and only the best few results run on it.
    trials
        The number of search trials. Default: 150 if a mask is then trained, and otherwise 300.
    steps
        The number of mask training steps. With 0, or if `mask` is given, the mask is not trained. The default depends
        on the size: about 600 for 246 nodes.
    search_delayed_copy
        Also search for a delayed copy of the input. Scores then no longer compare with published ones.
    out
        The output directory. Progress is saved continuously, and `settings.toml` and `learning.png` at the end.
        Repeating the call resumes the tuning.
    notes, tags
        Free text and tags, stored with the result.
    progress
        A callback that receives the stage, the completed step count and the total.
    **options
        The options under Other Parameters. An option that is given is held fixed.

    Examples
    --------
    >>> import labrc
    >>> tuning = labrc.tune("narma10", "network", trials=5, nodes=30)
    >>> labrc.run_task("narma10", "network", **tuning.settings).score < 1
    True
    """
    import_extra("optuna", "tune")
    from labrc.studies.tuning.runner import run_tuning
    from labrc.studies.tuning.tuner import TuningBudget

    task_name, all_options = unpack_task(task, options)
    output_directory = Path(out) if out else None
    budget = TuningBudget(trials, steps, search_delayed_copy)
    with open_progress(progress) as report_progress:
        tuning = run_tuning(
            Request(task_name, rig, all_options, Labels.parse(notes, tags)), budget, output_directory, report_progress
        )
    if output_directory and tuning.learning_curve:
        from labrc.plots.results import save_figure

        with preserve_edits(output_directory, output_directory / "learning.png"):
            save_figure(tuning, output_directory / "learning.png")
    return tuning


@_accept_all_options
def compare(
    task: TaskLike,
    rigs: Sequence[str | Path] | Mapping[str, tuple[str | Path, Mapping[str, object]]],
    *,
    seeds: int = 5,
    workers: int | None = None,
    progress: ProgressCallback | None = None,
    **options: Unpack[ExperimentKeywords],
) -> Comparison:
    """Run one task on several reservoirs, with equal node counts and equal data.

    Parameters
    ----------
    task
        As for `run_task`.
    rigs
        A list of backend names or rig files, or a mapping from a label to a pair (rig, settings for that rig).
    seeds
        The number of seeds for each reservoir, counting up from `seed`.
    workers
        The number of worker processes for backends without instruments. Default: one per core.
    progress
        A callback that receives the stage, the completed run count and the total.
    **options
        The options under Other Parameters, which apply to every reservoir.

    Examples
    --------
    >>> import labrc
    >>> rigs = {"loop": ("ideal", {}), "ring": ("network", {"topology": "ring"})}
    >>> list(labrc.compare("narma10", rigs, seeds=2, nodes=50).scores())
    ['loop', 'ring', 'linear baseline']
    """
    task_name, all_options = unpack_task(task, options)
    if isinstance(rigs, Mapping):
        requests = {label: Request(task_name, rig, settings) for label, (rig, settings) in rigs.items()}
    else:
        requests = {str(rig): Request(task_name, rig, {}) for rig in rigs}
    with open_progress(progress) as report_progress:
        return run_comparison(task_name, requests, all_options, seeds, workers, report_progress)
