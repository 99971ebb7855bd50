"""The mean of the signal over each slot of an aligned record."""

import math

import numpy as np

from labrc_calibration.acquisition.recorder import AlignedRecord
from labrc_calibration.compiling import compile_cached

_CHUNK_SLOTS = 1024  # A chunk of this size fits in the CPU cache.


def compute_slot_means(
    aligned_record: AlignedRecord, first_slot: float, mean_count: int, slots_per_mean: float = 1
) -> np.ndarray:
    """Return `mean_count` means in volts, as float32. Slot 0 begins the body, and the record is padded with its end
    samples.
    """
    record = aligned_record.record
    alignment = aligned_record.alignment
    means_v = np.empty(mean_count, np.float32)
    samples_per_mean = slots_per_mean * alignment.samples_per_slot
    _average_codes(
        record.codes,
        alignment.get_sample_position(first_slot),
        samples_per_mean,
        record.volts_per_code,
        record.zero_v,
        means_v,
    )
    return means_v


@compile_cached(nogil=True, fastmath=True, error_model="numpy")
def _average_codes(
    codes: np.ndarray, start: float, samples_per_mean: float, scale: float, offset: float, out: np.ndarray
) -> None:
    """Write interval means of `codes` to `out`. Samples are weighted by overlap, so `samples_per_mean` may be
    fractional.
    """
    cumulative_sums = np.zeros(int(_CHUNK_SLOTS * samples_per_mean) + 4)
    for chunk_start in range(0, out.size, _CHUNK_SLOTS):
        chunk_means = out[chunk_start : chunk_start + _CHUNK_SLOTS]
        chunk_position = start + chunk_start * samples_per_mean + 0.5
        base_index = math.floor(chunk_position)
        running_sum = 0.0
        for sample_index in range(int(chunk_means.size * samples_per_mean) + 3):
            running_sum += codes[np.uint64(min(max(base_index + sample_index, 0), codes.size - 1))]
            cumulative_sums[sample_index + 1] = running_sum
        previous_sum = 0.0
        for edge_number in range(chunk_means.size + 1):
            edge_position = chunk_position - base_index + edge_number * samples_per_mean
            edge_index = np.uint64(edge_position)
            running_sum = cumulative_sums[edge_index] + (edge_position - edge_index) * (
                cumulative_sums[edge_index + np.uint64(1)] - cumulative_sums[edge_index]
            )
            if edge_number:
                chunk_means[edge_number - 1] = offset + scale / samples_per_mean * (running_sum - previous_sum)
            previous_sum = running_sum
