"""Fitting of a known sample-and-hold pattern to a segment of samples.

The signal is modelled as linear in one complex phasor per slot, followed by a first-order low-pass filter. One linear
fit therefore finds the pattern at any gain, offset and polarity. The caller chooses the phasors. Times are in samples.
"""

import math
from dataclasses import dataclass

import numpy as np

from labrc_calibration.compiling import compile_cached

# These slots at each end of a pattern are excluded, because they depend on the adjacent waveform.
_SETTLING_SLOTS = 6


@compile_cached(nogil=True)
def _filter_phasors(
    phasors: np.ndarray, samples_per_slot: float, start: float, response_samples: float, sample_count: int
) -> np.ndarray:
    """Return three rows: ones, and the real and imaginary parts of the low-passed phasor. Slot edges are exact."""
    regressors = np.ones((3, sample_count))
    slot_index = min(max(math.floor((-1 - start) / samples_per_slot), 0), phasors.size - 1)
    filter_state = phasors[slot_index]
    decay = math.exp(-1 / response_samples)
    for sample_index in range(sample_count):
        sample_time = sample_index - 1.0
        last_decay = decay
        while slot_index + 1 < phasors.size and start + (slot_index + 1) * samples_per_slot < sample_index:
            edge_time = start + (slot_index + 1) * samples_per_slot
            filter_state += (phasors[slot_index] - filter_state) * -math.expm1(
                (sample_time - edge_time) / response_samples
            )
            sample_time = edge_time
            slot_index = slot_index + 1
            last_decay = math.exp((sample_time - sample_index) / response_samples)
        filter_state += (phasors[slot_index] - filter_state) * (1 - last_decay)
        regressors[1, sample_index] = filter_state.real
        regressors[2, sample_index] = filter_state.imag
    return regressors


@dataclass(frozen=True)
class PatternFit:
    """The result of fitting samples ≈ offset - Re(swing × low-passed phasor) / 2."""

    start: float
    offset: float
    swing: complex  # Its magnitude is the peak-to-peak signal over one revolution of the phasor.
    residuals: np.ndarray
    explained_fraction: float  # `explained_fraction` is a fraction of the samples' variance.


@dataclass(frozen=True)
class Pattern:
    phasors: np.ndarray  # There is one phasor per slot.
    samples_per_slot: float
    response_samples: float

    @property
    def length(self) -> float:
        return self.phasors.size * self.samples_per_slot

    def get_interior_slice(self, start: float) -> slice:
        """Return the slice of samples that depend only on the pattern, if it begins at `start`."""
        margin_samples = _SETTLING_SLOTS * self.samples_per_slot
        return slice(math.ceil(start + margin_samples), math.floor(start + self.length - margin_samples))

    def build_regressors(self, start: float, sample_count: int) -> np.ndarray:
        return _filter_phasors(self.phasors, self.samples_per_slot, float(start), self.response_samples, sample_count)

    def fit(self, samples: np.ndarray, start: float, fit_slice: slice) -> PatternFit:
        """Fit the pattern, beginning at `start`, to `samples[fit_slice]`."""
        regressors = self.build_regressors(start, samples.size)[:, fit_slice]
        observed_samples = samples[fit_slice]
        normal_inverse = np.linalg.pinv(np.einsum("in,jn", regressors, regressors), hermitian=True)
        offset, cosine_weight, sine_weight = coefficients = normal_inverse @ np.einsum(
            "in,n", regressors, observed_samples
        )
        residuals = observed_samples - np.einsum("i,in", coefficients, regressors)
        residual_variance = float(np.einsum("n,n", residuals, residuals)) / residuals.size
        explained_fraction = (
            1 - residual_variance / max(float(observed_samples.var()), 1e-300) if observed_samples.any() else 0.0
        )
        return PatternFit(start, float(offset), 2 * complex(-cosine_weight, sine_weight), residuals, explained_fraction)

    def find_coarse_start(self, samples: np.ndarray) -> int:
        """Return the integer start index in `samples` at which the pattern correlates best."""
        from scipy import fft

        template = self.build_regressors(0.0, math.floor(self.length))[1:]
        template = np.linalg.qr((template - template.mean(axis=1, keepdims=True)).T)[0].T
        fft_size = fft.next_fast_len(samples.size, real=True)
        spectrum = fft.rfft(samples - samples.mean(), fft_size) * fft.rfft(template, fft_size).conj()
        correlations = fft.irfft(spectrum, fft_size)[:, : samples.size - template.shape[1] + 1]
        return int(np.argmax((correlations**2).sum(axis=0)))

    def refine_start(self, samples: np.ndarray, coarse_start: float, precision: float) -> PatternFit:
        """Return the best fit near `coarse_start`, the result of `find_coarse_start`. `precision` is in slots."""
        from scipy.optimize import minimize_scalar

        fit_slice = self.get_interior_slice(coarse_start)
        max_shift = 1 + self.samples_per_slot / 4
        optimum = minimize_scalar(
            lambda shift: -self.fit(samples, coarse_start + shift, fit_slice).explained_fraction,
            bounds=(-max_shift, max_shift),
            options={"xatol": self.samples_per_slot * precision},
        )
        return self.fit(samples, coarse_start + optimum.x, fit_slice)
