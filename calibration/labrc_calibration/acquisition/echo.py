"""Model-free detection of the signal's echo through the loop.

The generator plays three levels in random order. Each slot's residual from its direct response is correlated with the
levels of earlier slots. This is done separately for each level, because the node's slope may differ in sign between
them.
"""

from dataclasses import dataclass

import numpy as np

from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.acquisition.slot_means import compute_slot_means

_MEASURED_SLOTS = 16_000
_DIRECT_LAGS = (-1, 0, 1, 2)
# Peaks are summed over this half-width: a slow filter gives a low, wide echo peak, and a cable reflection gives a
# high, narrow peak.
_HALF_WIDTH_SLOTS = 10
_DETECTION_SIGMAS = 5.0  # This limits strength / error. Noise gives about 1, and 3 once in a million lags.


@dataclass(frozen=True)
class Echo:
    """The echo by lag. `strengths[n]` is the fraction of the signal that returns n slots later."""

    strengths: np.ndarray
    error: float
    slot_s: float
    # `level_means_v` holds the mean signals at the three levels, minus the overall mean.
    level_means_v: np.ndarray
    residuals_v: np.ndarray

    @property
    def explained_v2(self) -> float:
        return float(self.level_means_v.var())

    def compute_residual_variance(self) -> float:
        return float(self.residuals_v.var())

    def find_exclusive_peak(self, other: Echo, first_lag: int) -> tuple[float, int]:
        """Return the area and lag of the largest echo that is absent from `other`, or zeros if there is none."""
        heights = self._compute_rises(first_lag) if first_lag > max(_DIRECT_LAGS) else self.strengths
        exclusive_heights = (
            heights
            * (heights > _DETECTION_SIGMAS * self.error)
            * (self.strengths > 3 * (other.strengths - other.error))
        )
        peak_areas = np.convolve(exclusive_heights, np.ones(2 * _HALF_WIDTH_SLOTS + 1))[
            _HALF_WIDTH_SLOTS:-_HALF_WIDTH_SLOTS
        ]
        is_near_peak = np.abs(np.arange(exclusive_heights.size) - peak_areas.argmax()) <= _HALF_WIDTH_SLOTS
        return float(peak_areas.max()), int(np.argmax(exclusive_heights * is_near_peak))

    def sum_rises(self, lag: int) -> float:
        rises = self._compute_rises(lag)
        return float(rises[rises > _DETECTION_SIGMAS * self.error].sum())

    def _compute_rises(self, first_lag: int) -> np.ndarray:
        """Return `strengths` minus its running minimum from `first_lag`. An echo rises, but an AC-coupling tail only
        decays.
        """
        rises = np.zeros(self.strengths.size)
        rises[first_lag:] = self.strengths[first_lag:] - np.minimum.accumulate(self.strengths[first_lag - 1 :])[1:]
        return rises

    def compute_width(self, lag: int) -> float:
        """Return the width in slots of the echo at `lag`, which is its area divided by its height."""
        window = self.strengths[lag // 2 + 1 : lag + lag // 2]
        return float(window[window > max(3 * self.error, 0.1 * self.strengths[lag])].sum() / self.strengths[lag])

    def differs_from(self, other: Echo) -> bool:
        """Return whether `other`, a record of the same waveform, has significantly different level means."""
        return float(np.var(self.level_means_v - other.level_means_v)) > 0.01 * max(
            self.explained_v2, other.explained_v2
        )


def build_echo_frame(recorder: Recorder, lag_count: int) -> Frame:
    slot_count = min(lag_count + _MEASURED_SLOTS, recorder.compute_max_body_slots())
    return recorder.frame(np.random.default_rng(4).choice(recorder.get_pilot_levels().volts, slot_count))


def compute_echo(aligned_record: AlignedRecord, lag_count: int) -> Echo:
    frame = aligned_record.frame
    level_indices = np.unique(frame.volts[frame.layout.body_start :][: frame.body_slots], return_inverse=True)[1]
    lag_count = min(lag_count, 3 * level_indices.size // 4)
    is_level = level_indices == np.arange(3)[:, None]
    signal_v = compute_slot_means(aligned_record, 0, frame.body_slots).astype(float)
    level_means_v = is_level @ signal_v / is_level.sum(axis=1) - signal_v.mean()
    # The direct signal also depends on the adjacent levels, and the node makes that dependence nonlinear.
    context_codes = sum(3**digit_index * np.roll(level_indices, lag) for digit_index, lag in enumerate(_DIRECT_LAGS))
    direct_v = np.bincount(context_codes, signal_v) / np.maximum(np.bincount(context_codes), 1)
    residuals_v = signal_v - direct_v[context_codes]
    residuals_v[:lag_count] = 0  # Every lag is then measured on the same slots.
    level_signal_v = level_means_v[level_indices]
    correlations = np.fft.irfft(
        np.fft.rfft(is_level * residuals_v) * np.fft.rfft(level_signal_v).conj(), level_indices.size
    )[:, :lag_count]
    slot_count = level_indices.size - lag_count
    normalization_factor = slot_count / 3 * float(level_signal_v.var())
    strengths = np.sqrt(np.mean(correlations**2, axis=0)) / normalization_factor
    strengths[0] = 0
    strength_error = float(residuals_v[lag_count:].std() / np.sqrt(normalization_factor))
    return Echo(strengths, strength_error, frame.layout.slot_s, level_means_v, residuals_v[lag_count:])
