"""Detection of an abrupt change, transient or persistent, in the residuals of a fit.

The series is split into blocks of 1, 2, 4… values. Block n is compared with block n + 2, so a step has its full height
at any position. Stationary fluctuation, such as mains hum, raises the threshold and is not reported as a change.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labrc_calibration.tolerances import Tolerances

# This fraction of the swing applies to a single value: model error is largest where the signal changes fastest.
_EDGE_MODEL_ERROR = 0.1
_FLUCTUATION_MEDIAN_FACTOR = 5.0
_MIN_FLUCTUATION_BLOCK_COUNT = 16
_MAX_FLUCTUATION_BLOCK_COUNT = 512
_MIN_PHASE_BLOCK_SIZE = 16
_PHASE_MODEL_ERROR_FACTOR = 2.0  # Model error correlates more with the slope than with the level.
NOISE_SUM_LENGTH = 64


@dataclass(frozen=True)
class ChangePoint:
    index: int  # `index` is the approximate position of the change.
    residual: float  # `residual` is the mean residual on the side where its magnitude is larger.


@dataclass(frozen=True)
class ResidualTolerance:
    """The variation that is accepted in the residuals of a valid record, in units of the swing."""

    noise_std: float  # `noise_std` is the standard deviation of one value.
    # `block_noise_std` is `noise_std` estimated from long sums, in which model errors at edges cancel.
    block_noise_std: float
    model_error: float = 0.0  # `model_error` is the level change that model error alone can cause.
    feedback_lag: float = math.inf  # After this many values, the loop feeds the same noise back.
    feedback_factor: float = 1.0  # Feedback can amplify the noise by this factor.
    # `max_fluctuation` returns the rig's maximum fluctuation over `separation` values.
    max_fluctuation: Callable[[int], float] = lambda separation: 0.0

    def compute_threshold(self, block_size: int, edges_cancel: bool, tolerances: Tolerances) -> float:
        """Return the maximum accepted difference between the means of two blocks of `block_size` values."""
        is_summed = edges_cancel and block_size >= NOISE_SUM_LENGTH
        noise_limit = (
            tolerances.max_block_step_sigmas * self.block_noise_std
            if is_summed
            else tolerances.max_step_sigmas * self.noise_std
        )
        noise_limit *= math.sqrt(2 / block_size) * (self.feedback_factor if block_size > self.feedback_lag else 1)
        return (
            tolerances.max_level_step
            + (_EDGE_MODEL_ERROR + 2 * self.noise_std) / block_size
            + self.model_error
            + noise_limit
            + self.max_fluctuation(2 * block_size)
        )


def find_change_point(
    residuals: np.ndarray, slopes: np.ndarray, allowance: ResidualTolerance, tolerances: Tolerances
) -> ChangePoint | None:
    """Find a change in the mean of `residuals` or in their component along `slopes`, at the smallest block size
    possible.

    `residuals` are in units of the swing, in time order. `slopes` are their derivatives with respect to the phase.
    """
    residual_sums = residuals
    product_sums = residuals * slopes
    squared_slope_sums = slopes * slopes
    slope_sums = slopes
    fluctuation_limit = 0.0
    block_size = 1
    while residual_sums.size >= 3:
        block_changes = np.abs(residual_sums[2:] - residual_sums[:-2]) / block_size
        threshold = allowance.compute_threshold(block_size, edges_cancel=True, tolerances=tolerances)
        if block_size >= _MIN_PHASE_BLOCK_SIZE:
            phase_weight = threshold / (
                allowance.compute_threshold(block_size, edges_cancel=False, tolerances=tolerances)
                + _PHASE_MODEL_ERROR_FACTOR * allowance.model_error
            )
            block_changes = np.maximum(
                block_changes,
                phase_weight
                * _compute_phase_changes(product_sums, squared_slope_sums, residual_sums, slope_sums, block_size),
            )
        if block_changes.size >= _MIN_FLUCTUATION_BLOCK_COUNT:
            median_change = float(np.median(block_changes[:: block_changes.size // _MAX_FLUCTUATION_BLOCK_COUNT + 1]))
            fluctuation_limit = min(_FLUCTUATION_MEDIAN_FACTOR * median_change, tolerances.max_fluctuation)
        block_index = int(block_changes.argmax())
        if block_changes[block_index] > max(threshold, fluctuation_limit):
            larger_sum = max(residual_sums[block_index], residual_sums[block_index + 2], key=abs)
            return ChangePoint(round((block_index + 1.5) * block_size), float(larger_sum) / block_size)
        residual_sums = _sum_pairs(residual_sums)
        product_sums = _sum_pairs(product_sums)
        squared_slope_sums = _sum_pairs(squared_slope_sums)
        slope_sums = _sum_pairs(slope_sums)
        block_size *= 2
    return None


def _compute_phase_changes(
    product_sums: np.ndarray, squares: np.ndarray, residual_sums: np.ndarray, slope_sums: np.ndarray, block_size: int
) -> np.ndarray:
    """Return the phase change between blocks n and n + 2, times the smaller of their RMS slopes.

    Only the variation of the slope is used. Its mean changes the level, which is indistinguishable from mains hum.
    """
    squares = np.maximum(squares - slope_sums * slope_sums / block_size, 1e-4 * block_size)
    block_phases_rad = (product_sums - residual_sums * slope_sums / block_size) / squares
    min_slope = np.sqrt(np.minimum(squares[2:], squares[:-2]) / block_size)
    return np.abs(block_phases_rad[2:] - block_phases_rad[:-2]) * min_slope


def _sum_pairs(block_sums: np.ndarray) -> np.ndarray:
    return block_sums[:-1:2] + block_sums[1::2]
