"""The effective sample size of test rows that are not independent."""

import numpy as np

from labrc.core.problem import Problem, SeriesProblem
from labrc.learning.evaluation.row_losses import compute_row_losses

_SIGNIFICANT_STANDARD_ERRORS = 3.0  # in standard errors of the lag-1 autocorrelation of independent values


def estimate_correlation_time(values: np.ndarray) -> float:
    """Return the factor, at least 1, by which autocorrelation along axis 0 multiplies the variance of the mean.

    The autocorrelation is pooled over the columns, and summed up to the first lag at which it is not positive.
    """
    row_count = len(values)
    centred_values = (values - values.mean(axis=0)).reshape(row_count, -1)
    power_spectrum = np.square(np.abs(np.fft.rfft(centred_values, 2 * row_count, axis=0))).sum(axis=1)
    autocovariance = np.fft.irfft(power_spectrum)[:row_count]
    if row_count < 2 or autocovariance[1] * np.sqrt(row_count) <= _SIGNIFICANT_STANDARD_ERRORS * autocovariance[0]:
        return 1.0
    first_nonpositive_lag = np.argmax(autocovariance <= 0)
    return float(1 + 2 * autocovariance[1:first_nonpositive_lag].sum() / autocovariance[0])


def estimate_label_correlation_time(problem: Problem) -> float:
    """Return the correlation time of the classes over all rows, or 1 if `problem` has no classes in time order.

    The test rows may contain too few runs of a label for their own errors to show the correlation.
    """
    if not problem.schema.classes or not isinstance(problem, SeriesProblem):
        return 1.0
    return estimate_correlation_time(problem.targets)


def count_test_trials(problem: Problem, prediction: np.ndarray) -> float:
    """Return the number of independent trials that the test rows are equivalent to, in an interval for a rate."""
    trial_count = problem.count_independent_trials(problem.test)
    if not isinstance(problem, SeriesProblem):
        return trial_count
    error_correlation_time = estimate_correlation_time(compute_row_losses(problem, prediction))
    return max(trial_count / max(error_correlation_time, estimate_label_correlation_time(problem)), 1.0)


def count_validation_trials(problem: Problem) -> float:
    """Return the equivalent of `count_test_trials` for validation rows on which there was no error."""
    return max(problem.count_independent_trials(problem.validation) / estimate_label_correlation_time(problem), 1.0)
