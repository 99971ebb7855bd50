"""One point of a sweep or a comparison, and its result."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Self, TypedDict

import numpy as np
from threadpoolctl import ThreadpoolController

from labrc.backends.factory import use_backend
from labrc.config.experiment import Experiment
from labrc.core.errors import InstrumentError, LabrcError, StoppedError, StorageError, UnsafeStateError
from labrc.core.files import make_unique_path
from labrc.core.problem import Problem
from labrc.core.progress import ignore_progress
from labrc.core.provenance import Provenance
from labrc.core.reservoir import Reservoir
from labrc.experiment.free_run import evaluate_with_free_run
from labrc.experiment.runner import run_experiment_with_telemetry
from labrc.learning.evaluation.sample_size import count_test_trials, count_validation_trials
from labrc.learning.evaluation.scoring import score_baseline
from labrc.learning.metrics import METRICS
from labrc.learning.outcome import Outcome
from labrc.studies.request import Request


class PointResult(TypedDict, total=False):
    """An entry of a sweep's journal, with either scores or an error."""

    point: int
    reference: bool
    score: float
    validation_score: float | None
    baseline: float
    independent_trials: float  # effective trial count of a rate, for its bound when there were no errors
    independent_validation_trials: float
    last_value: float
    valid_steps: float
    simulated: bool
    file: str
    error: str
    rig_failed: bool
    phase_error_rad: float
    kappa_error: float
    meters: dict[str, float]
    setpoints: dict[str, float]
    origin: int  # one-based index into the study's origins
    provenance: Provenance  # a bench's provenance, until the study replaces it by `origin`


class _ProblemCache:
    """The most recent problem and its baseline score, which consecutive points usually share.

    A user's file is read for every point, because it may have changed. Each entry is replaced atomically, because a
    cluster worker may score points in several threads.
    """

    def __init__(self) -> None:
        self._problem_entry: tuple[object, Problem] | None = None
        self._baseline_entry: tuple[Problem, float] | None = None

    def get_problem(self, experiment: Experiment) -> Problem:
        cache_key = (experiment.task, experiment.settings.get_seed("data"), experiment.settings.mode)
        cache_entry = self._problem_entry
        if cache_entry is None or cache_entry[0] != cache_key or not experiment.task.is_generated:
            cache_entry = (cache_key, experiment.build_problem())
            self._problem_entry = cache_entry
        return cache_entry[1]

    def get_baseline(self, problem: Problem) -> float:
        cache_entry = self._baseline_entry
        if cache_entry is None or cache_entry[0] is not problem:
            cache_entry = (problem, score_baseline(problem))
            self._baseline_entry = cache_entry
        return cache_entry[1]


_PROBLEM_CACHE = _ProblemCache()


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class Point:
    number: int
    request: Request  # includes this point's options
    # the axis values, which identify the point in messages
    varied: Mapping[str, object] = field(default_factory=dict)
    runs_directory: Path | None = None  # where the run file is saved, if runs are kept
    is_reference: bool = False

    def bind_reservoir(self, reservoir: Reservoir) -> Self:
        return replace(self, request=replace(self.request, rig=reservoir))

    def score(self) -> PointResult:
        """Return the scores, or the error of a failed point.

        Errors that would also fail every later point are raised.
        """
        point_result: PointResult = {"point": self.number, "reference": self.is_reference}
        try:
            point_result.update(self._measure_scores())
        except StoppedError, UnsafeStateError, StorageError:
            raise
        except (LabrcError, np.linalg.LinAlgError, MemoryError) as error:
            point_result["error"] = str(error) or "out of memory"
            point_result["rig_failed"] = isinstance(error, InstrumentError)
        return point_result

    def score_single_threaded(self) -> PointResult:
        """Score with one BLAS thread, because the last digits of a fit depend on the thread count."""
        with _get_threadpool_controller().limit(limits=1):
            return self.score()

    def prepare_run(self) -> tuple[Experiment, Problem]:
        experiment = self.request.parse_experiment()
        return experiment, _PROBLEM_CACHE.get_problem(experiment)

    def _measure_scores(self) -> PointResult:
        request = self.request
        experiment = self.request.parse_experiment()
        if self.runs_directory:
            run_path = make_unique_path(f"point-{self.number}", ".h5", self.runs_directory)
            run, telemetry = run_experiment_with_telemetry(
                experiment, request.rig, run_path, ignore_progress, request.labels
            )
            return {**_build_score_fields(run.problem, run.result, run.simulated), "file": str(run_path), **telemetry}
        problem = _PROBLEM_CACHE.get_problem(experiment)
        with use_backend(request.rig, experiment.settings) as reservoir:
            measurement = reservoir.measure(problem.inputs)
            _, outcome = evaluate_with_free_run(
                reservoir, experiment, problem, measurement.states, _PROBLEM_CACHE.get_baseline(problem)
            )
        return {**_build_score_fields(problem, outcome, reservoir.simulated), **measurement.telemetry}


def _build_score_fields(problem: Problem, outcome: Outcome, simulated: bool) -> PointResult:
    point_result: PointResult = {
        "score": outcome.score,
        "validation_score": outcome.validation_score,
        "baseline": outcome.baseline,
        "simulated": simulated,
    }
    if METRICS[problem.metric].is_rate:
        point_result["independent_trials"] = count_test_trials(problem, outcome.prediction)
        point_result["independent_validation_trials"] = count_validation_trials(problem)
    if outcome.last_value is not None:
        point_result["last_value"] = outcome.last_value
    if outcome.free_run:
        point_result["valid_steps"] = float(np.median(outcome.free_run.valid_steps))
    return point_result
