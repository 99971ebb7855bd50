"""Estimation of the signal at the end of each slot from the preceding samples.

The last sample alone is noisy, and a slot's mean is a biased estimate of its end value. This filter is the
least-squares (Wiener) estimate for a signal that relaxes towards a new level in each slot and contains echoes of
earlier slots. It interpolates at low noise and averages at high noise. It never uses a sample after the slot, because
that would leak the next input.
"""

import math
from functools import lru_cache

import numpy as np

from labrc_sim.compiling import compile_cached

ESTIMATORS = ("filter", "mean", "last")

_PHASE_COUNT = 32  # the number of sub-sample positions of a slot's end
_GUARD_SLOTS = 0.01  # margin for alignment error
_LEVEL_STD_RAD = 0.3
_ECHO_STDS_RAD = (0.03, 0.02, 0.015)  # after one, two and three round trips
_MIN_NOISE_RAD = 5e-4
_MAX_MEMORY_SLOTS = 8


@compile_cached(nogil=True, fastmath={"reassoc", "contract"})
def _apply_weights(
    samples: np.ndarray,
    weights: np.ndarray,
    first_position: float,
    stride: float,
    scale: float,
    offset: float,
    out: np.ndarray,
) -> None:
    phase_count, tap_count = weights.shape
    for slot_index in range(out.size):
        position = first_position + slot_index * stride
        last_sample_index = int(position)
        phase_weights = weights[int((position - last_sample_index) * phase_count)]
        window = samples[last_sample_index + 1 - tap_count : last_sample_index + 1]
        weighted_sum = 0.0
        for tap_index in range(tap_count):
            weighted_sum += phase_weights[tap_index] * window[tap_index]
        out[slot_index] = offset + scale * weighted_sum


def _compute_tap_delays(samples_per_slot: float, tap_count: int) -> np.ndarray:
    """Return the delay in samples from each tap to the slot's end, shaped (phases, taps)."""
    return (
        _GUARD_SLOTS * samples_per_slot
        + (np.arange(_PHASE_COUNT)[:, None] + 0.5) / _PHASE_COUNT
        + np.arange(tap_count)[::-1]
    )


@lru_cache(maxsize=16)
def _compute_wiener_weights(
    samples_per_slot: float, response_samples: float, loop_response_samples: float, noise_rad: float
) -> np.ndarray:
    """Return the Wiener filter's weights, shaped (phases, taps), with the oldest sample first."""
    from scipy.special import gammainc

    tap_count = math.ceil(samples_per_slot + min(2 * response_samples, _MAX_MEMORY_SLOTS * samples_per_slot)) + 1
    # The last column is the slot's end, with zero delay.
    tap_delays = np.column_stack([_compute_tap_delays(samples_per_slot, tap_count), np.zeros(_PHASE_COUNT)])
    slot_edges = samples_per_slot * np.arange(
        math.ceil(
            (tap_count + min(12 * max(response_samples, loop_response_samples), 100 * samples_per_slot))
            / samples_per_slot
        )
        + 2
    )
    elapsed_samples = np.maximum(slot_edges - tap_delays[..., None], 0)
    covariance = np.full((_PHASE_COUNT, tap_count + 1, tap_count + 1), 10.0)  # the prior variance of an unknown offset
    for round_trip_count, level_std in enumerate((_LEVEL_STD_RAD, *_ECHO_STDS_RAD)):
        # Model each earlier slot's pulse, after `round_trip_count` round trips and the monitor, as a gamma distribution
        # with the same mean delay and variance.
        delay = response_samples + round_trip_count * loop_response_samples
        gamma_scale = (response_samples**2 + round_trip_count * loop_response_samples**2) / delay
        pulses = level_std * np.diff(gammainc(delay / gamma_scale, elapsed_samples / gamma_scale))
        covariance += pulses @ pulses.transpose(0, 2, 1)
    weights = np.linalg.solve(covariance[:, :-1, :-1] + noise_rad**2 * np.eye(tap_count), covariance[:, :-1, -1:])[
        ..., 0
    ]
    return weights / weights.sum(axis=1, keepdims=True)


def compute_slot_weights(
    samples_per_slot: float,
    response_samples: float,
    noise_rad: float,
    estimator: str = "filter",
    loop_response_samples: float = 0.0,
) -> np.ndarray:
    """Return the weights of `estimator`, shaped (phases, taps). "mean" and "last" are baselines for comparison.

    `response_samples` is the response time of the direct path, and also of the loop if `loop_response_samples` is 0.
    """
    if estimator == "filter":
        arguments = (
            samples_per_slot,
            response_samples,
            loop_response_samples or response_samples,
            max(noise_rad, _MIN_NOISE_RAD),
        )
        # Round the arguments so that the records of a run share one cached filter.
        return _compute_wiener_weights(*(float(f"{value:.3g}") for value in arguments))
    tap_delays = _compute_tap_delays(samples_per_slot, math.ceil(samples_per_slot))
    window_samples = samples_per_slot if estimator == "mean" else 0
    is_in_window = (tap_delays < window_samples) | (tap_delays == tap_delays[:, -1:])
    return is_in_window / is_in_window.sum(axis=1, keepdims=True)


def read_slots(
    samples: np.ndarray,
    weights: np.ndarray,
    start: float,
    samples_per_slot: float,
    slot_count: int,
    scale: float = 1,
    offset: float = 0,
) -> np.ndarray:
    """Return `offset` + `scale` × the signal at the end of each of `slot_count` slots, beginning at sample `start`."""
    first_position = start + samples_per_slot * (1 - _GUARD_SLOTS)
    if first_position < weights.shape[1] - 1 or first_position + (slot_count - 1) * samples_per_slot >= samples.size:
        raise ValueError(
            f"{slot_count} slots of {samples_per_slot:g} samples from {start:g} do not lie within {samples.size} samples"
        )
    slot_values = np.empty(slot_count)
    _apply_weights(samples, weights, first_position, samples_per_slot, float(scale), float(offset), slot_values)
    return slot_values
