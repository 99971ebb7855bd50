"""A measured linear response as a list of taps, with no assumption about the filter type."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from labrc_calibration.estimates import fit_curve

_SETTLING_TOLERANCE = 0.002  # This is a fraction of the step height.
_SMOOTHING_KERNEL = (0.25, 0.5, 0.25)


@dataclass(frozen=True)
class Response:
    """An impulse response. Tap n is the fraction that arrives at about first_s + n × interval_s, and the taps sum to 1."""

    taps: tuple[float, ...]
    first_s: float
    interval_s: float
    highpass_hz: float = 0.0

    @classmethod
    def create_first_order(cls, delay_s: float, response_s: float, interval_s: float, highpass_hz: float = 0.0) -> Self:
        """Return a first-order response. Its taps are at multiples of `interval_s`, so that grid needs no interpolation."""
        first_index, fraction = divmod(delay_s / interval_s, 1)
        tap_count = math.ceil(8 * response_s / interval_s) + 2
        step_response = _compute_first_order_step(np.arange(tap_count) - fraction, 1.0, response_s / interval_s)
        return cls(
            tuple(np.diff(step_response, prepend=0, append=1).tolist()),
            first_index * interval_s,
            interval_s,
            highpass_hz,
        )

    @property
    def times_s(self) -> np.ndarray:
        return self.first_s + self.interval_s * np.arange(len(self.taps))

    @property
    def step(self) -> np.ndarray:
        """The step response, averaged from each of `times_s` to the next."""
        return np.cumsum(self.taps)

    @property
    def peak_gain(self) -> float:
        """The maximum gain over all frequencies. It exceeds 1 for a resonant filter."""
        return float(np.abs(np.fft.rfft(self.taps, 16 * len(self.taps))).max())

    def shift_time(self, offset_s: float) -> Self:
        return replace(self, first_s=self.first_s + offset_s)

    def convolve_with(self, other: Response) -> Self:
        """Return this response in series with `other`, without the high-pass filters. Both must have the same
        `interval_s`.
        """
        taps = tuple(np.convolve(self.taps, other.taps).tolist())
        return replace(self, taps=taps, first_s=self.first_s + other.first_s, highpass_hz=0.0)

    def trim_taps(self) -> Self:
        """Return the response normalised to a sum of 1, without negligible taps at either end."""
        step_response = self.step / sum(self.taps)
        first_index = int(np.argmax(np.abs(step_response) > _SETTLING_TOLERANCE))
        stop_index = int(np.flatnonzero(np.append(True, np.abs(step_response - 1) > _SETTLING_TOLERANCE))[-1])
        taps = np.diff(step_response[first_index:stop_index], prepend=0, append=1)
        return replace(self, taps=tuple(taps.tolist()), first_s=float(self.times_s[first_index]))

    def fit_first_order(self) -> tuple[float, float, float]:
        """Return the delay, the time constant and the maximum residual of the best-fitting first-order step response."""
        step_response = np.concatenate([np.zeros(4), self.step, np.ones(4)])
        start_times = np.arange(step_response.size) - 4.0
        rise_start, rise_end = (start_times[np.argmax(step_response > level)] for level in (0.2, 0.7))

        def compute_residuals(parameters: np.ndarray) -> np.ndarray:
            residuals = (
                _compute_first_order_step(
                    start_times - (rise_start + parameters[0] - 1), 1.0, abs(parameters[1]) + 1e-3
                )
                - step_response
            )
            return np.convolve(residuals, _SMOOTHING_KERNEL)  # Alternation between adjacent taps is measurement noise.

        delay_taps, response_taps = (
            estimate.value for estimate in fit_curve(compute_residuals, [1.1, max(rise_end - rise_start, 0.3)])
        )
        max_residual = float(np.abs(compute_residuals(np.array([delay_taps, response_taps]))).max())
        return (
            self.first_s + float(rise_start + delay_taps - 1) * self.interval_s,
            (abs(response_taps) + 1e-3) * self.interval_s,
            max_residual,
        )


def _compute_first_order_step(starts: np.ndarray, width: float, time_constant: float) -> np.ndarray:
    def integrate_step(end_time: np.ndarray) -> np.ndarray:
        end_time = np.maximum(end_time, 0)
        return end_time + time_constant * np.expm1(-end_time / time_constant)

    return (integrate_step(starts + width) - integrate_step(starts)) / width


@lru_cache(maxsize=32)
def resample_response(response: Response, interval_s: float) -> tuple[int, np.ndarray]:
    """Resample `response` to taps `interval_s` apart. Return the index of the first tap, and the taps.

    The step response is modelled as linear within each original interval. Its slope is limited by the slopes of both
    adjacent intervals, which preserves both sharp and smooth edges.
    """
    step_response = np.concatenate([[0], response.step, [1, 1]])
    increments = np.diff(step_response, prepend=0, append=1)
    previous_increments, next_increments = increments[:-1], increments[1:]
    slope_limit = (
        2
        * np.minimum(np.abs(previous_increments), np.abs(next_increments))
        * (previous_increments * next_increments > 0)
    )
    slopes = np.clip((previous_increments + next_increments) / 2, -slope_limit, slope_limit)
    first_index = math.floor(response.first_s / interval_s + 1e-6)
    stop_index = math.ceil(response.times_s[-1] / interval_s + response.interval_s / interval_s - 1e-6)
    positions = (interval_s * np.arange(first_index, stop_index + 1) - response.first_s) / response.interval_s + 1
    interval_indices = np.clip(positions, 0, step_response.size - 1).astype(int)
    fraction = positions - interval_indices
    step_integrals = np.append(0, np.cumsum(step_response))[interval_indices] + fraction * (
        step_response[interval_indices] + slopes[interval_indices] * (fraction - 1) / 2
    )
    resampled_step = np.diff(step_integrals) * response.interval_s / interval_s
    return first_index, np.diff(resampled_step, prepend=0, append=1).astype(np.float32)
