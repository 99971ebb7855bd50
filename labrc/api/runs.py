"""The public functions that run, resume and reanalyse one task."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from labrc.api.array_tasks import TaskLike, unpack_task
from labrc.api.declared_keywords import accept_options
from labrc.backends.factory import RigLike, RigOrReservoir
from labrc.config.experiment import Experiment
from labrc.config.option_registry import BACKEND_OPTIONS, READOUT_OPTIONS, TASK_OPTIONS
from labrc.core.keywords import ExperimentKeywords, TrainingKeywords
from labrc.core.labels import Labels
from labrc.core.progress import ProgressCallback, open_progress
from labrc.experiment.reanalysis import reanalyse_run
from labrc.experiment.runner import resume_experiment, run_experiment
from labrc.storage.run import Run


@accept_options(BACKEND_OPTIONS, TASK_OPTIONS, READOUT_OPTIONS)
def run_task(
    task: TaskLike,
    rig: RigOrReservoir = "virtual",
    *,
    out: str | Path | None = None,
    notes: str = "",
    tags: str | Iterable[str] = (),
    progress: ProgressCallback | None = None,
    **options: Unpack[ExperimentKeywords],
) -> Run:
    """Run a task, train a readout and score it on test data, as `labrc run` does.

    Parameters
    ----------
    task
        "memory", "mackey-glass", "channel", "narma10", "lorenz", "parity" or "waveforms"; with `data`, "predict",
        "series", "classify" or "sequences"; or a `SeriesTask` or a `SequenceTask`.
    rig
        As for `open_reservoir`, or an open reservoir, which stays open and has its settings restored.
    out
        The path of the run file. A figure is saved in the same directory. If None, nothing is saved.
    notes, tags
        Free text and tags, stored with the result. `list_results` can filter by tag.
    progress
        A callback that receives the stage, the completed step count and the total. By default, a terminal or a
        notebook shows a progress bar.
    **options
        The reservoir, task and readout options under Other Parameters.

    Examples
    --------
    >>> import labrc
    >>> run = labrc.run_task("memory", "ideal", phi="0.1pi", snr_db=40)
    >>> round(run.score), round(run.baseline)
    (18, 1)
    """
    task_name, all_options = unpack_task(task, options)
    experiment = Experiment.parse(task_name, rig, all_options)
    labels = Labels.parse(notes, tags)
    with open_progress(progress) as report_progress:
        return _save_missing_figure(
            run_experiment(experiment, rig, Path(out) if out else None, report_progress, labels)
        )


@accept_options(READOUT_OPTIONS)
def resume_run(
    path: str | Path,
    rig: RigLike | None = None,
    *,
    progress: ProgressCallback | None = None,
    **training: Unpack[TrainingKeywords],
) -> Run:
    """Finish an interrupted run, acquiring only the missing records. A finished run is returned unchanged.

    Parameters
    ----------
    path
        The run file, with its `.parts` directory beside it.
    rig
        Needed if the rig file has moved, has changed or was never opened by you, or if the run was given an open rig.
    progress
        A callback that receives the stage, the completed step count and the total.
    **training
        Needed only if `readout` was an estimator object, which is not saved.

    Examples
    --------
    >>> import contextlib, labrc
    >>> def interrupt(stage, done, total):
    ...     if stage == "training":
    ...         raise KeyboardInterrupt
    >>> with contextlib.suppress(KeyboardInterrupt):
    ...     labrc.run_task("memory", nodes=30, train=200, validation=50, test=50, out="cut.h5", progress=interrupt)
    >>> labrc.resume_run("cut.h5").states.shape
    (400, 30)
    """
    with open_progress(progress) as report_progress:
        return _save_missing_figure(resume_experiment(Path(path), rig, training, report_progress))


@accept_options(READOUT_OPTIONS)
def analyze(
    path: str | Path,
    *,
    estimator: str | None = None,
    shift: float = 0.0,
    repeats: int | None = None,
    **training: Unpack[TrainingKeywords],
) -> Run:
    """Repeat demultiplexing and the readout from a run file, without changing it. The defaults reproduce its score.

    Parameters
    ----------
    path
        A finished run's file.
    estimator
        How a slot's value is estimated: "filter" (the default), "mean" or "last".
    shift
        The offset of every slot, as a fraction of a node from -1 to 1.
    repeats
        The number of repeats to use, counted from the first.
    **training
        The readout options under Other Parameters, which override the stored ones.

    Examples
    --------
    >>> import labrc
    >>> run = labrc.run_task("narma10", "ideal", out="narma.h5")
    >>> labrc.analyze("narma.h5", ridge=100).score > run.score
    True
    """
    return reanalyse_run(Path(path), estimator, shift, repeats, training)


def _save_missing_figure(run: Run) -> Run:
    if run.path and not run.path.with_suffix(".png").exists():
        from labrc.plots.results import save_figure

        save_figure(run, run.path.with_suffix(".png"))
    return run
