"""Metrics. Each takes targets and predictions shaped (N,) or (N, targets)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labrc.core.problem import SYMBOLS
from labrc_sim.compiling import compile_cached

_FALSE_RECALL_RATE = 1e-3
_MAX_THREE_DIGIT_RATE = 0.999


def compute_nmse(targets: np.ndarray, predictions: np.ndarray) -> float:
    """Return the mean squared error divided by the target's variance, averaged over the targets."""
    return float(np.mean(np.mean((predictions - targets) ** 2, axis=0) / targets.var(axis=0)))


def compute_nrmse(targets: np.ndarray, predictions: np.ndarray) -> float:
    """Return the square root of the NMSE. It is normalised by the standard deviation, not by the range."""
    return compute_nmse(targets, predictions) ** 0.5


def compute_mse(targets: np.ndarray, predictions: np.ndarray) -> float:
    return float(np.mean((predictions - targets) ** 2))


def compute_rmse(targets: np.ndarray, predictions: np.ndarray) -> float:
    return compute_mse(targets, predictions) ** 0.5


def compute_mae(targets: np.ndarray, predictions: np.ndarray) -> float:
    return float(np.mean(np.abs(predictions - targets)))


def compute_squared_correlations(targets: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return the squared correlation for each target (the paper's Eq. 8). A constant prediction scores 0."""
    if targets.shape != predictions.shape:
        raise ValueError(
            f"targets shaped {targets.shape} cannot be compared with predictions shaped {predictions.shape}"
        )
    columns = (np.ascontiguousarray(values, dtype=float).reshape(len(values), -1) for values in (targets, predictions))
    return _accumulate_squared_correlations(*columns).reshape(targets.shape[1:])


@compile_cached()
def _accumulate_squared_correlations(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Compute the squared correlations in one pass. Subtracting the first row avoids cancellation in the sums."""
    row_count, column_count = x.shape
    sum_x = np.zeros(column_count)
    sum_y = np.zeros(column_count)
    sum_xx = np.zeros(column_count)
    sum_yy = np.zeros(column_count)
    sum_xy = np.zeros(column_count)
    for row in range(row_count):
        for i in range(column_count):
            shifted_x = x[row, i] - x[0, i]
            shifted_y = y[row, i] - y[0, i]
            sum_x[i] += shifted_x
            sum_y[i] += shifted_y
            sum_xx[i] += shifted_x * shifted_x
            sum_yy[i] += shifted_y * shifted_y
            sum_xy[i] += shifted_x * shifted_y
    return (sum_xy - sum_x * sum_y / row_count) ** 2 / np.maximum(
        (sum_xx - sum_x**2 / row_count) * (sum_yy - sum_y**2 / row_count), 1e-300
    )


def compute_capacity(targets: np.ndarray, predictions: np.ndarray) -> float:
    """Return the sum of the squared correlations (the paper's Eq. 9)."""
    return float(np.sum(compute_squared_correlations(targets, predictions)))


def compute_recall_above_chance(targets: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return each target's squared correlation, corrected for its chance level of 1 / (row count - 1).

    A value that is not significant at `_FALSE_RECALL_RATE` counts as 0.
    """
    from scipy.special import betaincinv

    row_count = len(targets)
    squared_correlations = compute_squared_correlations(targets, predictions)
    chance_level = 1 / (row_count - 1)
    is_significant = squared_correlations > betaincinv(0.5, (row_count - 2) / 2, 1 - _FALSE_RECALL_RATE)
    return np.where(is_significant, (squared_correlations - chance_level) / (1 - chance_level), 0.0)


def quantize_to_symbols(predictions: np.ndarray) -> np.ndarray:
    return np.take(SYMBOLS, np.digitize(predictions, (-2, 0, 2)))


def symbol_error_rate(targets: np.ndarray, predictions: np.ndarray) -> float:
    return float(np.mean(quantize_to_symbols(predictions) != targets))


def compute_accuracy(targets: np.ndarray, predictions: np.ndarray) -> float:
    """Return the fraction of rows whose largest prediction is in the column of the true class."""
    return float(np.mean(predictions.argmax(axis=1) == targets.argmax(axis=1)))


def compute_error_rate(targets: np.ndarray, predictions: np.ndarray) -> float:
    return float(np.mean(predictions.argmax(axis=1) != targets.argmax(axis=1)))


def compute_confusion_matrix(targets: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return the confusion matrix, with a row for each true class and a column for each predicted class."""
    confusion_counts = np.zeros((targets.shape[1],) * 2, int)
    np.add.at(confusion_counts, (targets.argmax(axis=1), predictions.argmax(axis=1)), 1)
    return confusion_counts


def compute_rate_interval(rate: float, trials: float) -> tuple[float, float]:
    """Return the 95 % Clopper-Pearson interval of `rate` in `trials` independent trials, which may be fractional."""
    from scipy.special import betaincinv

    event_count = rate * trials
    lower_bound = betaincinv(event_count, trials - event_count + 1, 0.025) if event_count else 0.0
    return float(lower_bound), float(
        betaincinv(event_count + 1, trials - event_count, 0.975)
    ) if event_count < trials else 1.0


@dataclass(frozen=True)
class Metric:
    label: str
    score: Callable[[np.ndarray, np.ndarray], float]
    higher_is_better: bool = False
    is_rate: bool = False  # the score is a fraction of the test rows

    def beats(self, score: float, other: float) -> bool:
        return score > other if self.higher_is_better else score < other

    def is_error_free(self, score: float | None) -> bool:
        return self.is_rate and score == self.higher_is_better

    def bound_score(self, score: float, independent_trials: float | None) -> float:
        """Return the 95 % bound of a rate with no errors in `independent_trials`, and any other `score` unchanged."""
        if not (independent_trials and self.is_error_free(score)):
            return score
        lower_bound, upper_bound = compute_rate_interval(score, independent_trials)
        return lower_bound if self.higher_is_better else upper_bound

    def format_score(self, score: float, independent_trials: float | None) -> str:
        """Return `score` for a table: a rate with no errors is shown as its bound, such as "< 0.0037"."""
        score_bound = self.bound_score(score, independent_trials)
        if not (independent_trials and self.is_error_free(score)):
            return f"{score:.4g}"
        if not self.higher_is_better:
            return f"< {score_bound:.2g}"
        return f"> {score_bound:.3g}" if score_bound < _MAX_THREE_DIGIT_RATE else f"> {score_bound:.6g}"

    def describe_score(self, score: float, trials: int, independent_trials: float | None = None) -> str:
        if not self.is_rate:
            return f"{score:.4g}"
        lower_bound, upper_bound = compute_rate_interval(score, independent_trials or trials)
        if self.is_error_free(score):
            return f"{self.format_score(score, independent_trials or trials)} (no errors in {trials}, 95 % bound)"
        return f"{score:.3g} (95 %: {lower_bound:.3g} to {upper_bound:.3g})"


METRICS = {
    "capacity": Metric("memory capacity", compute_capacity, higher_is_better=True),
    "nrmse": Metric("NRMSE", compute_nrmse),
    "nmse": Metric("NMSE", compute_nmse),
    "mse": Metric("MSE", compute_mse),
    "rmse": Metric("RMSE", compute_rmse),
    "mae": Metric("mean absolute error", compute_mae),
    "error-rate": Metric("error rate", compute_error_rate, is_rate=True),
    "ser": Metric("symbol error rate", symbol_error_rate, is_rate=True),
    "accuracy": Metric("accuracy", compute_accuracy, higher_is_better=True, is_rate=True),
}
