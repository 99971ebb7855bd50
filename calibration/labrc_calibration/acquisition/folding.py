"""Synchronous averaging of a periodic pattern onto a fixed grid of bins, independent of the digitiser's rate."""

import math
from dataclasses import dataclass

import numpy as np

from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.estimates import UnmeasurableError

BINS_PER_SLOT = 8
_PATTERN_SLOTS = 1024
_AVERAGED_SAMPLES_PER_SLOT = 400
_MIN_PERIOD_COUNT = 6
_SETTLING_ROUND_TRIPS = 12
_MIN_ECHO_SEPARATION_SLOTS = 24  # This separates the pattern's echo from the next period of the pattern.


@dataclass(frozen=True)
class PeriodicFrame:
    """A frame whose body repeats `pattern_v`. The loop settles during the first `settling_periods` periods."""

    frame: Frame
    pattern_v: np.ndarray
    settling_periods: int

    @classmethod
    def from_pattern(cls, pattern_v: np.ndarray, recorder: Recorder, averaging: float = 1.0) -> PeriodicFrame:
        probe_clock = recorder.setup.probe
        settling_periods = (
            math.ceil(_SETTLING_ROUND_TRIPS * recorder.setup.delay_s / (pattern_v.size * probe_clock.slot_s)) + 1
        )
        required_periods = math.ceil(
            averaging * _AVERAGED_SAMPLES_PER_SLOT / (probe_clock.slot_s * probe_clock.sample_rate_hz)
        )
        period_count = min(
            settling_periods + max(required_periods, _MIN_PERIOD_COUNT),
            recorder.compute_max_body_slots() // pattern_v.size,
        )
        if period_count < settling_periods + _MIN_PERIOD_COUNT:
            raise UnmeasurableError(
                f"the instruments' memories hold {max(period_count, 0) * pattern_v.size} slots of "
                f"{probe_clock.slot_s:.3g} s, but the loop measurement requires "
                f"{(settling_periods + _MIN_PERIOD_COUNT) * pattern_v.size}"
            )
        return cls(recorder.frame(np.tile(pattern_v, period_count)), pattern_v, settling_periods)


@dataclass(frozen=True)
class FoldedRecord:
    """A record averaged over its periods. Bin j is the mean from slot j / BINS_PER_SLOT of the pattern to the next bin."""

    periodic_frame: PeriodicFrame
    aligned: AlignedRecord
    volts: np.ndarray
    counts: np.ndarray
    # `residual_std_v` is the RMS of single samples about the average: noise and any other variation between periods.
    residual_std_v: float

    @property
    def bin_s(self) -> float:
        return self.periodic_frame.frame.layout.slot_s / BINS_PER_SLOT


def choose_pattern_length(recorder: Recorder) -> int:
    """Return a length in slots that interleaves the samples of successive periods and keeps the echo separate."""
    probe_clock = recorder.setup.probe
    samples_per_slot = probe_clock.slot_s * probe_clock.sample_rate_hz * (1 + (recorder.setup.clock_error or 0))
    delay_slots = recorder.setup.delay_s / probe_clock.slot_s

    def compute_cost(length: int) -> float:
        is_echo_overlapped = (
            delay_slots > length / 2
            and (delay_slots + _MIN_ECHO_SEPARATION_SLOTS) % length < 2 * _MIN_ECHO_SEPARATION_SLOTS
        )
        return abs(length * samples_per_slot % 1 - 0.382) + is_echo_overlapped

    return min(range(_PATTERN_SLOTS, _PATTERN_SLOTS + 100), key=compute_cost)


def record_folded(recorder: Recorder, periodic_frame: PeriodicFrame) -> FoldedRecord:
    aligned_record = recorder.acquire(periodic_frame.frame)
    alignment = aligned_record.alignment
    start_index = math.ceil(
        alignment.get_sample_position(periodic_frame.settling_periods * periodic_frame.pattern_v.size)
    )
    stop_index = math.ceil(alignment.get_sample_position(periodic_frame.frame.body_slots))
    volts = aligned_record.record.volts(start_index, stop_index)
    bin_count = periodic_frame.pattern_v.size * BINS_PER_SLOT
    bin_positions = (np.arange(start_index, stop_index) - alignment.start) * (
        BINS_PER_SLOT / alignment.samples_per_slot
    )
    bin_indices = bin_positions.astype(int) % bin_count
    sample_counts = np.bincount(bin_indices, minlength=bin_count)
    bin_means_v = np.where(
        sample_counts, np.bincount(bin_indices, volts, bin_count) / np.maximum(sample_counts, 1), volts.mean()
    )
    # At a slot edge the signal changes within a bin, which is not noise. Use bins from the second half of each slot.
    is_settled = np.isin(bin_indices % BINS_PER_SLOT, (5, 6))
    residuals_v = (volts - bin_means_v[bin_indices])[is_settled if is_settled.any() else slice(None)]
    residual_std_v = math.sqrt(np.mean(residuals_v**2) * volts.size / (volts.size - np.count_nonzero(sample_counts)))
    return FoldedRecord(periodic_frame, aligned_record, bin_means_v, sample_counts, residual_std_v)
