"""Memory capacity. The number of lags to score depends on the states."""

from dataclasses import replace

import numpy as np

from labrc.core.encoding import build_delay_line
from labrc.core.problem import Problem, SeriesProblem
from labrc.learning.metrics import compute_recall_above_chance, compute_squared_correlations

_TAIL_LAG_COUNT = 15


def build_lagged_problem(problem: Problem, lag_count: int) -> Problem:
    """Return `problem` with `lag_count` delayed inputs as targets.

    Zero padding is exact, because the loop starts at rest.
    """
    return replace(problem, targets=build_delay_line(problem.inputs[:, 0], lag_count))


def compute_memory_function(problem: Problem, rows: slice, prediction: np.ndarray) -> np.ndarray:
    """Return m(lag) on `rows`. Its sum is the memory capacity."""
    assert isinstance(problem, SeriesProblem)
    compute_recall = compute_recall_above_chance if problem.discount_chance else compute_squared_correlations
    return compute_recall(problem.targets[rows], prediction)


def has_memory_decayed(problem: Problem, validation_prediction: np.ndarray) -> bool:
    """Return whether recall of the last lags is at chance level, or the training rows are too few for more lags."""
    memory_function = compute_squared_correlations(
        problem.targets[problem.validation, -_TAIL_LAG_COUNT:], validation_prediction[:, -_TAIL_LAG_COUNT:]
    )
    return bool(memory_function.mean() < 3 / len(validation_prediction)) or problem.targets.shape[1] > min(
        problem.split[1] // 4, 1000
    )
