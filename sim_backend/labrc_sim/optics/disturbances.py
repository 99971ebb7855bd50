"""Detector noise, and the disturbances that vary slowly during a record: mains hum, 1/f noise and wander."""

import math
from functools import cache
from statistics import NormalDist

import numpy as np

from labrc_sim.compiling import compile_cached
from labrc_sim.optics.bench_config import Bench

_KNOT_INTERVAL_S = 50e-6  # tones are evaluated at this interval, and linearly interpolated in between
_FLICKER_HZ = 0.125 * 2.0 ** np.arange(14)  # one tone per octave up to 1 kHz, all of equal power
_WANDER_FREQUENCY_RATIOS = np.array([0.63, 1.0, 1.41])

_compile_kernel = compile_cached(nogil=True, fastmath=True, error_model="numpy")


@_compile_kernel
def _add_tones(
    out: np.ndarray, phasors: np.ndarray, rad_per_value: np.ndarray, first_index: float, stride: int
) -> None:
    phasors = phasors * np.exp(1j * rad_per_value * first_index)
    rotations = np.exp(1j * rad_per_value * stride)
    knot_value = phasors.real.sum()
    for start_index in range(0, out.size, stride):
        next_knot_value = 0.0
        for tone_index in range(phasors.size):
            phasors[tone_index] *= rotations[tone_index]
            next_knot_value += phasors[tone_index].real
        segment = out[start_index : start_index + stride]
        slope = (next_knot_value - knot_value) / stride
        for sample_index in range(segment.size):
            segment[sample_index] += knot_value + slope * np.int32(sample_index)
        knot_value = next_knot_value


class Tones:
    """A sum of sinusoids with random phases in each record, because no trigger is synchronised to the mains or the
    environment.
    """

    def __init__(self, frequencies_hz: np.ndarray, amplitudes: np.ndarray, rng: np.random.Generator) -> None:
        is_nonzero = amplitudes != 0
        self._frequencies_hz = frequencies_hz[is_nonzero]
        self._phasors = amplitudes[is_nonzero] * np.exp(2j * np.pi * rng.random(self._frequencies_hz.size))

    @classmethod
    def from_wander(cls, rms: float, centre_hz: float, rng: np.random.Generator) -> Tones:
        return cls(centre_hz * _WANDER_FREQUENCY_RATIOS, np.full(3, rms * math.sqrt(2 / 3)), rng)

    @classmethod
    def from_detector_noise(cls, bench: Bench, rng: np.random.Generator) -> Tones:
        hum_hz = bench.mains_hz * np.arange(1, len(bench.hum_v) + 1)
        flicker_v = np.full(_FLICKER_HZ.size, bench.flicker_v * math.sqrt(2 / _FLICKER_HZ.size))
        return cls(np.concatenate([hum_hz, _FLICKER_HZ]), np.concatenate([bench.hum_v, flicker_v]), rng)

    def __bool__(self) -> bool:
        return bool(self._phasors.size)

    def add_to_samples(self, values: np.ndarray, first_index: float, interval_s: float) -> None:
        """Add the tones to `values` in place. The samples are `interval_s` apart, and start at index `first_index`."""
        if self:
            stride = min(max(int(_KNOT_INTERVAL_S / interval_s), 1), 1 << 20)
            _add_tones(values, self._phasors, 2 * np.pi * interval_s * self._frequencies_hz, float(first_index), stride)


@cache
def _compute_normal_quantiles() -> np.ndarray:
    lower_half = np.array([NormalDist().inv_cdf((rank + 0.5) / 65536) for rank in range(32768)], np.float32)
    return np.concatenate([lower_half, -lower_half])


def draw_unit_noise(sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return standard normal samples, truncated at 4.3 σ.

    The table lookup is four times faster than NumPy's sampler.
    """
    return _look_up_values(
        _compute_normal_quantiles(), rng.bit_generator.random_raw(sample_count // 4 + 1).view(np.uint16)[:sample_count]
    )


@_compile_kernel
def _look_up_values(table: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return table[indices] without the conversion of each index to 64 bits that NumPy's `take` performs."""
    selected_values = np.empty(indices.size, table.dtype)
    for sample_index in range(indices.size):
        selected_values[sample_index] = table[indices[sample_index]]
    return selected_values


@_compile_kernel
def _apply_detector(
    light_mw: np.ndarray,
    noise: np.ndarray,
    v_per_mw: float,
    dark_v: float,
    shot_variance_per_mw: float,
    white_variance: float,
) -> None:
    for sample_index in range(light_mw.size):
        noise_v = math.sqrt(np.float32(max(white_variance + shot_variance_per_mw * light_mw[sample_index], 0)))
        light_mw[sample_index] = dark_v + v_per_mw * light_mw[sample_index] + noise_v * noise[sample_index]


def convert_light_to_volts(light_mw: np.ndarray, blocked_dc_mw: float, bench: Bench, rng: np.random.Generator) -> None:
    """Convert `light_mw` to the detector voltage, in place.

    `blocked_dc_mw` is the mean light that AC coupling removes from the signal. It still contributes shot noise.
    """
    saturation_mw = bench.detector_saturation_mw
    if saturation_mw:
        light_mw /= (1 + (light_mw / saturation_mw) ** 4) ** 0.25
    shot_variance_per_mw = bench.shot_noise_v_per_root_mw**2
    white_variance = bench.noise_v**2 + shot_variance_per_mw * blocked_dc_mw
    _apply_detector(
        light_mw,
        draw_unit_noise(light_mw.size, rng),
        bench.tap_v_per_mw,
        bench.dark_v,
        shot_variance_per_mw,
        white_variance,
    )
