"""Model-free detection of intervals in which the signal is constant although the drive varies."""

import numpy as np

from labrc_calibration.acquisition.recorder import AlignedRecord
from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.acquisition.slot_means import compute_slot_means
from labrc_calibration.tolerances import Tolerances

_BLOCK_SLOTS = 256
_LEVEL_COUNT = 32
_DETECTION_SIGMAS = 7.0


def check_no_dropout(aligned_record: AlignedRecord, body_drive: np.ndarray, tolerances: Tolerances) -> Rejection | None:
    """Return a rejection if the record has a dropout. `body_drive` is the drive between the pilots, in any unit."""
    slot_count = body_drive.size - body_drive.size % _BLOCK_SLOTS
    if not slot_count or not np.ptp(body_drive):
        return None
    signal_v = compute_slot_means(aligned_record, 0, slot_count)
    level_indices = (
        (body_drive[:slot_count] - body_drive.min()) * ((_LEVEL_COUNT - 1e-6) / np.ptp(body_drive))
    ).astype(np.intp)
    expected_v = (np.bincount(level_indices, signal_v) / np.maximum(np.bincount(level_indices), 1)).astype(np.float32)[
        level_indices
    ]
    measured_v, expected_v = (_subtract_block_means(series_v) for series_v in (signal_v, expected_v))
    expected_powers = np.einsum("bn,bn->b", expected_v, expected_v) + 1e-30
    block_gains = np.einsum("bn,bn->b", measured_v, expected_v) / expected_powers
    measured_powers = np.einsum("bn,bn->b", measured_v, measured_v)
    residual_power = float(np.median(measured_powers - block_gains**2 * expected_powers))
    is_detectable = (
        1 - tolerances.min_block_gain
    ) ** 2 * expected_powers > _DETECTION_SIGMAS**2 * residual_power / _BLOCK_SLOTS
    is_dropout = (
        is_detectable
        & (np.abs(block_gains) < tolerances.min_block_gain)
        & (measured_powers < tolerances.min_block_variance * (expected_powers + residual_power))
    )
    if is_dropout.any():
        block_ms = 1e3 * _BLOCK_SLOTS * aligned_record.frame.layout.slot_s
        return Rejection(
            f"the signal has a dropout of about {block_ms * is_dropout.sum():.2g} ms, from "
            f"{block_ms * is_dropout.argmax():.3g} ms after the first pilot: check the light and the cables "
            f"{tolerances.format_limits('min_block_gain', 'min_block_variance')}"
        )
    return None


def _subtract_block_means(values: np.ndarray) -> np.ndarray:
    blocks = values.reshape(-1, _BLOCK_SLOTS)
    return blocks - blocks.mean(axis=1, keepdims=True)
