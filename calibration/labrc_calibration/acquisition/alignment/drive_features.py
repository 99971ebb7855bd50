"""Candidate functions of a drive for regression against a signal, and slot-wise reading of a recording."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from labrc_drivers import InputError

# A block satisfies both minimums.
_MIN_BLOCK_INPUTS = 40
_MIN_BLOCK_SLOTS = 8000
_WHITENING_ORDER = 6
_WHITENING_FLOOR = 0.01


@dataclass(frozen=True)
class DriveFeatures:
    """Features of `drive`. The whitening filter removes each node's mean and the correlation between adjacent inputs."""

    drive: np.ndarray
    centre: float
    scale: float
    whitening: np.ndarray
    block_size: int  # `block_size` is the number of inputs in a block.

    @classmethod
    def from_drive(cls, drive: np.ndarray) -> DriveFeatures:
        leading_rows = np.asarray(drive[: max(2000, 100_000 // drive.shape[1])], dtype=float)[:, :256]
        centred_rows = leading_rows - leading_rows.mean(axis=0)
        if not np.isfinite(leading_rows).all() or not centred_rows.any():
            raise InputError("the drive must be finite, and must differ from one input to the next")
        filter_order = min(_WHITENING_ORDER, len(leading_rows) // 16)
        autocovariance = np.array(
            [
                np.einsum("nd,nd", centred_rows[lag:], centred_rows[: len(leading_rows) - lag])
                for lag in range(filter_order + 1)
            ]
        )
        covariance = autocovariance[
            np.abs(np.subtract.outer(range(filter_order), range(filter_order)))
        ] + _WHITENING_FLOOR * autocovariance[0] * np.eye(filter_order)
        whitening = np.append(1, -np.linalg.solve(covariance, autocovariance[1:]))
        block_size = min(max(_MIN_BLOCK_INPUTS, _MIN_BLOCK_SLOTS // drive.shape[1]), len(drive))
        return cls(drive, float(leading_rows.mean()), float(leading_rows.std()), whitening, block_size)

    def whiten_rows(self, rows: np.ndarray) -> np.ndarray:
        """Whiten `rows` along the first axis, which is shortened by the filter order."""
        filter_order = self.whitening.size - 1
        whitened_values = sum(
            weight * rows[filter_order - lag : len(rows) - lag] for lag, weight in enumerate(self.whitening)
        )
        return whitened_values - np.mean(whitened_values, axis=0)

    def compute_block(self, block_start: int) -> np.ndarray:
        """Return the features of the block at `block_start`, shaped (inputs, nodes, features).

        The three powers suit a drive in any unit. The cosine and sine are exact for a drive in radians.
        """
        block_drive = np.asarray(self.drive[block_start : block_start + self.block_size], dtype=float)
        if not np.isfinite(block_drive).all():
            raise InputError(f"the drive is not finite near input {block_start}")
        standardized_drive = (block_drive - self.centre) / self.scale
        double_phase = (2 * block_drive).astype(np.float32)
        return np.stack(
            [
                standardized_drive,
                standardized_drive * standardized_drive,
                standardized_drive * standardized_drive * standardized_drive,
                np.cos(double_phase),
                np.sin(double_phase),
            ],
            axis=-1,
        )

    def build_template(self, whitened_values: np.ndarray) -> np.ndarray:
        """Apply the transpose of `whiten_rows`, and flatten the result over slots.

        Correlating the result with the raw signal equals correlating both after whitening.
        """
        filter_order = self.whitening.size - 1
        template = np.zeros((len(whitened_values) + filter_order, *whitened_values.shape[1:]))
        for lag, weight in enumerate(self.whitening):
            template[filter_order - lag : len(template) - lag] += weight * whitened_values
        return template.reshape(-1, *whitened_values.shape[2:])

    def read_block(self, block_start: int, samples: Any, start: float, samples_per_slot: float) -> np.ndarray:
        """Return the slot means of one block, shaped (inputs, nodes), for a drive that begins at sample `start`."""
        node_count = self.drive.shape[1]
        return average_slots(
            samples, start + block_start * node_count * samples_per_slot, samples_per_slot, self.block_size * node_count
        ).reshape(-1, node_count)


def fit_feature_weights(features: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """Return the least-squares weights of `features` for `signal`. Both must have zero mean."""
    feature_matrix = features.reshape(signal.size, -1)
    return np.linalg.lstsq(feature_matrix.T @ feature_matrix, signal.ravel() @ feature_matrix, rcond=1e-6)[0]


def read_samples(samples: Any, start: int, stop: int) -> np.ndarray:
    """Return `samples[start:stop]` as floats, padded with the first or last sample where an index is out of range."""
    clipped_start = min(max(start, 0), len(samples) - 1)
    clipped_stop = max(min(stop, len(samples)), 1)
    sample_values = np.asarray(samples[clipped_start:clipped_stop], dtype=float)
    if not np.isfinite(sample_values.sum()):
        raise InputError(
            f"sample {clipped_start + np.isfinite(sample_values).argmin()} of the recording is not a finite number"
        )
    return (
        sample_values
        if (clipped_start, clipped_stop) == (start, stop)
        else sample_values[np.clip(np.arange(start, stop) - clipped_start, 0, sample_values.size - 1)]
    )


def average_slots(samples: Any, start: float, samples_per_slot: float, slot_count: int) -> np.ndarray:
    """Return the mean of each of `slot_count` slots. `samples_per_slot` need not be an integer."""
    first_sample = math.floor(start) - 1
    cumulative_sums = np.cumsum(
        read_samples(samples, first_sample, math.ceil(start + slot_count * samples_per_slot) + 2)
    )
    return (
        np.diff(
            np.interp(
                start - first_sample - 0.5 + samples_per_slot * np.arange(slot_count + 1),
                np.arange(cumulative_sums.size),
                cumulative_sums,
            )
        )
        / samples_per_slot
    )
