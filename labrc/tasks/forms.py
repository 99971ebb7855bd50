"""The choice between a series' levels and its changes as inputs, made on the training and validation rows."""

import numpy as np

from labrc.core.encoding import Form, convert_to_forms

_BLOCK_COUNT = 6
# the maximum variance of a stationary series' block means, relative to its total variance
_MAX_DRIFT_FRACTION = 0.15
_MARGIN = 0.25  # the fraction of the training range that is added on each side
MAX_INPUT_SIGMA = 6.0  # the clipping limit, at which the default γ stays within any generator's output range


def choose_form(series: np.ndarray, split: tuple[int, int, int]) -> Form:
    """Return the form for one column.

    A reservoir's states are bounded, so its inputs must stay in the training range.
    """
    training_values = series[split[0] : split[1]]
    validation_values = series[split[1] : split[2]]
    non_test_values = series[: split[2]]
    margin = _MARGIN * np.ptp(training_values)
    is_outside = (validation_values < training_values.min() - margin) | (
        validation_values > training_values.max() + margin
    )
    block_means = np.array([block.mean() for block in np.array_split(non_test_values, _BLOCK_COUNT)])
    half_means = np.array([block.mean() for block in np.array_split(non_test_values, 2)])
    has_drift = (
        block_means.var() > _MAX_DRIFT_FRACTION * non_test_values.var()
        or half_means.var() > _MAX_DRIFT_FRACTION / 3 * non_test_values.var()
    )
    if not has_drift and is_outside.mean() < 0.05:
        return "levels"
    if series.min() <= 0:
        return "changes"
    return min(("changes", "ratios"), key=lambda form: _compute_step_size_drift(non_test_values, form, split))


def _compute_step_size_drift(series: np.ndarray, form: Form, split: tuple[int, int, int]) -> float:
    """Return the absolute log ratio of the mean step sizes in validation and training, plus a penalty for "ratios"."""
    step_changes = convert_to_forms(series[:, None], [form])[1:]
    mean_step_sizes = [
        np.abs(step_changes[row_slice]).mean() + 1e-300
        for row_slice in (slice(split[1] - 1), slice(split[1] - 1, None))
    ]
    return abs(np.log(mean_step_sizes[1] / mean_step_sizes[0])) + (0.15 if form == "ratios" else 0)


def compute_input_range(standardised_rows: np.ndarray) -> dict[str, tuple[float, ...]]:
    """Return the `lowest` and `highest` fields of an Encoding for the `standardised_rows` training rows."""
    margin = _MARGIN * np.ptp(standardised_rows, axis=0)
    return {
        "lowest": tuple(np.maximum(standardised_rows.min(axis=0) - margin, -MAX_INPUT_SIGMA)),
        "highest": tuple(np.minimum(standardised_rows.max(axis=0) + margin, MAX_INPUT_SIGMA)),
    }
