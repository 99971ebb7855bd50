"""Evaluation of a tuning's candidates: repeatedly on validation data, and once on test data."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from labrc.backends.base import Backend, BenchBackend
from labrc.backends.factory import create_surrogate, use_backend
from labrc.config.experiment import Experiment
from labrc.core.errors import InconsistentError, InputError, RecordError
from labrc.core.problem import Problem
from labrc.learning.evaluation.scoring import evaluate_problem
from labrc.learning.outcome import Outcome
from labrc.studies.request import Request
from labrc.studies.trials.objective import compute_min_significant_gain, replace_folds_with_split, validate_experiment
from labrc.studies.trials.trial import Candidate, Trial
from labrc.tasks import get_task_class

_PROBLEM_CACHE_SIZE = 8


class TrialEvaluator:
    """Evaluates candidates on an open reservoir or on its surrogate. Without a bench, the two are the same object."""

    def __init__(self, request: Request, reservoir: Backend) -> None:
        self.task = get_task_class(request.task)
        self.fixed_options = request.options
        self.reservoir = reservoir
        self.surrogate = create_surrogate(reservoir)
        self.seed = reservoir.settings.seed
        selection_options = self.task.get_selection_options(reservoir.settings.get_seed("data"))
        self.untuned = Candidate(Request(self.task.name, reservoir, {**selection_options, **request.options}), {})
        self.bench_time_s = 0.0
        self._problems: list[tuple[object, Problem]] = []

    @property
    def has_twin(self) -> bool:
        return self.surrogate is not self.reservoir

    @property
    def metric(self) -> str:
        return self.task.resolve_metric(self.fixed_options)

    @property
    def split_options(self) -> dict[str, object]:
        """The options that preserve this tuning's test rows, for a task that would otherwise test on all rows."""
        split_seed = getattr(self.untuned.experiment.task, "split_seed", None)
        return {} if split_seed is None else {"split_seed": split_seed}

    @property
    def record_count(self) -> int:
        return self.reservoir.record_count if isinstance(self.reservoir, BenchBackend) else 0

    def evaluate_on_surrogate(self, candidate: Candidate) -> Trial:
        """Return a trial without its states, which would exhaust memory in a long search.

        Every candidate gets the same noise, so noise does not affect the ranking, and a resumed tuning is reproducible.
        """
        with self.surrogate.use_trial_noise():
            return replace(self._evaluate_candidate(self.surrogate, candidate), validation=None)

    def evaluate_on_bench(self, candidate: Candidate) -> Trial:
        """Return a trial with the measured states, to which the twin can be fitted."""
        with self._measure_bench_time():
            return self._evaluate_candidate(self.reservoir, candidate)

    def evaluate_on_test_data(self, candidate: Candidate) -> tuple[Problem, Outcome]:
        """Return the problem as it was scored, with the lags that `memory` needed, and the outcome."""
        experiment = candidate.experiment
        problem = self._get_problem(experiment)
        with self._measure_bench_time(), use_backend(self.reservoir, experiment.settings):
            states = self.reservoir.run(problem.inputs)
        return evaluate_problem(problem, states, experiment.training)

    def is_significantly_better(self, trial: Trial, other: Trial) -> bool:
        """Return whether `trial` has a lower loss than `other` by more than the sampling error of the validation rows."""
        return trial.loss < other.loss - compute_min_significant_gain(self._get_problem(self.untuned.experiment))

    def _evaluate_candidate(self, reservoir: Backend, candidate: Candidate) -> Trial:
        try:
            experiment = candidate.experiment
            validation = validate_experiment(experiment, self._get_problem(experiment), reservoir)
        except (InputError, RecordError, InconsistentError) as error:
            return Trial(candidate, error=str(error))
        return Trial(candidate, validation.loss, validation=validation)

    def _get_problem(self, experiment: Experiment) -> Problem:
        """Return a cached problem. Most trials share their data, and reading it may take longer than a trial."""
        cache_key = (experiment.task, experiment.settings.get_seed("data"), experiment.settings.mode)
        problem = next((problem for cached_key, problem in self._problems if cached_key == cache_key), None)
        if problem is None:
            problem = replace_folds_with_split(experiment.build_problem())
            self._problems = [*self._problems[-_PROBLEM_CACHE_SIZE:], (cache_key, problem)]
        return problem

    def _get_bench_time_s(self) -> float:
        return self.reservoir.get_time_s() if isinstance(self.reservoir, BenchBackend) else 0.0

    @contextmanager
    def _measure_bench_time(self) -> Iterator[None]:
        start_s = self._get_bench_time_s()
        try:
            yield
        finally:
            self.bench_time_s += self._get_bench_time_s() - start_s
