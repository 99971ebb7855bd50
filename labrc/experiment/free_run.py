"""Free running: feeding forecasts back as inputs.

A generator and a digitiser cannot close that loop in real time. Each step therefore replays, for every start point in
one run, a history as long as the reservoir's memory. The method is the same on every backend.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from labrc.backends.base import Backend
from labrc.backends.observer import Observer
from labrc.config.experiment import Experiment
from labrc.core.problem import ForecastProblem, Problem
from labrc.core.progress import ProgressCallback, ignore_progress
from labrc.learning.evaluation.scoring import evaluate_problem
from labrc.learning.evaluation.series import convert_targets_to_changes, convert_to_levels, train_baseline
from labrc.learning.outcome import AnyReadout, FreeRun, Outcome

MAX_VALID_ERROR = 0.4  # standard deviations
_HISTORY_LENGTHS = (2, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_PROBE_ROW_COUNT = 100
_REPLAY_ERROR_TOLERANCE = 0.02  # relative to the forecast's mean squared error

# maps windows shaped (starts, length, columns) to their next rows
_StepFunction = Callable[[np.ndarray], np.ndarray]


def evaluate_with_free_run(
    reservoir: Backend,
    experiment: Experiment,
    problem: Problem,
    states: np.ndarray,
    baseline: float | None = None,
    progress: ProgressCallback = ignore_progress,
) -> tuple[Problem, Outcome]:
    """Train and score on `states`. If the task requests it, also run free on `reservoir`, which produced them."""
    problem, evaluation = evaluate_problem(problem, states, experiment.training, baseline)
    if experiment.task.free_run_counts is None:
        return problem, evaluation
    assert evaluation.readout
    with reservoir.override_settings(reservoir.settings, Observer()):
        runner = _FreeRunner(problem, reservoir, evaluation.readout)
        return problem, replace(evaluation, free_run=runner.run(states, *experiment.task.free_run_counts, progress))


class _FreeRunner:
    def __init__(self, problem: Problem, reservoir: Backend, readout: AnyReadout) -> None:
        self.problem = problem
        self.reservoir = reservoir
        self.readout = readout
        self.next_values = problem.targets.reshape(len(problem.targets), -1)  # row n is the series' row n + 1
        # rows from which one input is encoded
        self.input_window_length = problem.encoding.taps + problem.encoding.delayed_lag + 1

    def run(self, states: np.ndarray, steps: int, start_count: int, progress: ProgressCallback) -> FreeRun:
        problem = self.problem
        start_rows = np.unique(np.linspace(problem.test.start, problem.test.stop - steps, start_count).astype(int))
        history_length = self._find_history_length(states)
        forecasts = self._iterate_forecasts(
            lambda windows: self._predict_step(windows, history_length), start_rows, history_length, steps, progress
        )
        linear_readout = train_baseline(convert_targets_to_changes(problem), problem.build_baseline_features()).readout
        baseline_forecasts = self._iterate_forecasts(
            lambda windows: self._predict_linear_step(windows, linear_readout), start_rows, problem.baseline_taps, steps
        )
        return FreeRun(
            start_rows,
            forecasts,
            self._count_valid_steps(forecasts, start_rows),
            self._count_valid_steps(baseline_forecasts, start_rows),
            history_length,
        )

    def _find_history_length(self, states: np.ndarray) -> int:
        """Return the shortest history with which a replay reproduces the run's validation forecasts, within noise."""
        validation_rows = self.problem.validation
        max_history_length = max((validation_rows.start + validation_rows.stop) // 2 - self.input_window_length, 1)
        rows = np.unique(
            np.linspace(
                max_history_length + self.input_window_length, validation_rows.stop - 1, _PROBE_ROW_COUNT
            ).astype(int)
        )
        full_forecasts = self._convert_to_levels(self.readout.predict(states[rows]), self.next_values[rows - 1])
        forecast_mse = self._compute_normalized_mse(full_forecasts - self.next_values[rows])
        previous_history_length, previous_change = 0, np.inf
        for history_length in [
            *(window_length for window_length in _HISTORY_LENGTHS if window_length < max_history_length),
            min(max_history_length, _HISTORY_LENGTHS[-1]),
        ]:
            forecast_change = self._compute_normalized_mse(
                self._predict_step(self._get_windows(rows, history_length), history_length) - full_forecasts
            )
            if forecast_change < _REPLAY_ERROR_TOLERANCE * forecast_mse:
                break
            if (
                previous_change < 2.5 * forecast_mse and forecast_change > 0.8 * previous_change
            ):  # the residual is only noise
                return previous_history_length
            previous_history_length, previous_change = history_length, forecast_change
        return history_length

    def _iterate_forecasts(
        self,
        step: _StepFunction,
        starts: np.ndarray,
        history_length: int,
        steps: int,
        progress: ProgressCallback = ignore_progress,
    ) -> np.ndarray:
        """Apply `step` to its own forecasts `steps` times.

        Forecasts are clipped near the series' range, so that their drive stays within the generator's limit.
        """
        clipping_margin = np.ptp(self.next_values, axis=0) / 2
        lower_bound = self.next_values.min(axis=0) - clipping_margin
        if "ratios" in self.problem.encoding.forms:
            lower_bound = np.where(self.next_values.min(axis=0) > 0, self.next_values.min(axis=0) / 2, lower_bound)
        upper_bound = self.next_values.max(axis=0) + clipping_margin
        windows = self._get_windows(starts, history_length)
        window_length = windows.shape[1]
        trajectories = np.concatenate([windows, np.empty((len(starts), steps, windows.shape[2]))], axis=1)
        for step_index in range(steps):
            progress("running free", step_index, steps)
            trajectories[:, window_length + step_index] = np.clip(
                step(trajectories[:, step_index : window_length + step_index]), lower_bound, upper_bound
            )
        return trajectories[:, window_length:]

    def _get_windows(self, rows: np.ndarray, history_length: int) -> np.ndarray:
        """Return the window of the series that ends at each of `rows`."""
        return self.next_values[np.maximum(rows[:, None] + np.arange(-history_length - self.input_window_length, 0), 0)]

    def _predict_step(self, windows: np.ndarray, history_length: int) -> np.ndarray:
        start_count, window_length, column_count = windows.shape
        inputs = self.problem.encoding.apply(windows.reshape(-1, column_count)).reshape(start_count, window_length, -1)[
            :, -history_length:
        ]
        states = self.reservoir.run(inputs.reshape(start_count * history_length, -1))[
            history_length - 1 :: history_length
        ]
        return self._convert_to_levels(self.readout.predict(states), windows[:, -1])

    def _predict_linear_step(self, windows: np.ndarray, readout: AnyReadout) -> np.ndarray:
        problem = self.problem
        start_count, window_length, column_count = windows.shape
        scale_function = (
            problem.encoding.standardize if isinstance(problem, ForecastProblem) else problem.encoding.apply
        )
        scaled_windows = scale_function(windows.reshape(-1, column_count))[:, :column_count].reshape(
            start_count, window_length, column_count
        )
        newest_first = scaled_windows[:, : -problem.baseline_taps - 1 : -1]
        return self._convert_to_levels(readout.predict(newest_first.reshape(start_count, -1)), windows[:, -1])

    def _convert_to_levels(self, output: np.ndarray, latest: np.ndarray) -> np.ndarray:
        return convert_to_levels(output, latest, self.problem.encoding, self.problem.schema).reshape(latest.shape)

    def _compute_normalized_mse(self, errors: np.ndarray) -> float:
        return float(np.mean((errors / self.next_values.std(axis=0)) ** 2))

    def _count_valid_steps(self, forecasts: np.ndarray, starts: np.ndarray) -> np.ndarray:
        is_valid = compute_free_run_errors(self.problem, starts, forecasts) <= MAX_VALID_ERROR
        return np.logical_and.accumulate(is_valid, axis=1).sum(axis=1)


def compute_free_run_errors(problem: Problem, starts: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
    """Return the errors of `forecasts`, shaped (starts, steps), as the RMS over columns in test standard deviations."""
    next_values = problem.targets.reshape(len(problem.targets), -1)
    true_values = next_values[starts[:, None] + np.arange(forecasts.shape[1])]
    return np.sqrt(np.mean(((forecasts - true_values) / next_values[problem.test].std(axis=0)) ** 2, axis=2))
