"""Detection noise and quantisation, which are applied to the states outside the loop."""

import math

import numpy as np

_BLOCK_SIZE = 1 << 16


def compute_noise_std(states: np.ndarray, snr_db: float) -> float:
    """Return the noise standard deviation for which 20 log10(RMS of `states` / deviation) equals `snr_db`.

    The RMS includes the mean.
    """
    flat_values = states.reshape(-1)
    return math.sqrt(np.einsum("i,i", flat_values, flat_values) / flat_values.size) * 10 ** (-snr_db / 20)


def add_noise(values: np.ndarray, noise_std: float, rng: np.random.Generator) -> None:
    """Add white Gaussian noise to the contiguous array `values` in place, in blocks to bound memory use."""
    if noise_std == 0:
        return
    flat_values = values.reshape(-1)
    for start_index in range(0, flat_values.size, _BLOCK_SIZE):
        block = flat_values[start_index : start_index + _BLOCK_SIZE]
        block += noise_std * rng.standard_normal(block.size, dtype=np.float32)


def quantise_in_place(values: np.ndarray, bits: int, full_scale: float) -> None:
    """Round `values` in place to 2**bits levels from 0 to `full_scale`, saturating as an ADC does."""
    max_code = 2**bits - 1
    values *= max_code / full_scale
    np.clip(np.rint(values, out=values), 0, max_code, out=values)
    values *= full_scale / max_code
