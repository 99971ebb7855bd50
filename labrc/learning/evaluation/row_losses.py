"""The contribution of each test row to a score."""

import numpy as np

from labrc.core.problem import Problem
from labrc.learning.evaluation.memory_capacity import compute_memory_function
from labrc.learning.metrics import METRICS, quantize_to_symbols

_TINY = 1e-300


def compute_row_losses(problem: Problem, prediction: np.ndarray) -> np.ndarray:
    """Return a loss for each test row with a measured target. The score is a monotonic function of their mean."""
    if problem.metric == "capacity":
        return -_compute_capacity_terms(problem, prediction)
    measured_rows = problem.get_measured_rows(problem.test)
    targets = problem.targets[problem.test][measured_rows]
    prediction = prediction[measured_rows]
    if problem.metric == "ser":
        return (quantize_to_symbols(prediction) != targets).astype(float)
    if METRICS[problem.metric].is_rate:
        return (prediction.argmax(axis=1) != targets.argmax(axis=1)).astype(float)
    residuals = prediction - targets
    losses = np.abs(residuals) if problem.metric == "mae" else np.square(residuals)
    if problem.metric in ("nmse", "nrmse"):
        losses /= targets.var(axis=0)
    return losses.reshape(len(losses), -1).mean(axis=1)


def compute_constant_losses(problem: Problem) -> np.ndarray:
    """Return the row losses of the best constant on the test rows: their mean, median or majority class."""
    test_targets = problem.targets[problem.test]
    targets = test_targets[problem.get_measured_rows(problem.test)]
    if problem.metric == "ser":
        symbols, symbol_counts = np.unique(targets, return_counts=True)
        majority_symbol = symbols[symbol_counts.argmax()]
    elif problem.metric == "mae":
        majority_symbol = np.median(targets, axis=0)
    else:
        majority_symbol = targets.mean(axis=0)  # for one-hot targets, the largest entry is the majority class
    return compute_row_losses(problem, np.broadcast_to(majority_symbol, test_targets.shape))


def _compute_capacity_terms(problem: Problem, prediction: np.ndarray) -> np.ndarray:
    """Split each lag's m(lag) among the rows, in proportion to their terms of the covariance."""
    targets = problem.targets[problem.test]
    cross_products = (targets - targets.mean(axis=0)) * (prediction - prediction.mean(axis=0))
    covariances = cross_products.mean(axis=0)
    memory_function = compute_memory_function(problem, problem.test, prediction)
    return cross_products @ (memory_function * covariances / np.maximum(covariances**2, _TINY))
