"""Measurement of τ and T for any node. A small signal's echo is its direct response, delayed and filtered."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from labrc_calibration.acquisition.folding import BINS_PER_SLOT, PeriodicFrame, choose_pattern_length, record_folded
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import Estimate, fit_curve

_RELATIVE_PATTERN_RMS = 0.12  # This is a fraction of the highest pilot level.
_AVERAGING_FACTOR = 3.0
_WINDOW_SLOTS = (-4, 8)
_MODEL_ERROR_BINS = 0.3  # A node may have dynamics other than a low-pass filter.
_MIN_RESPONSE_BINS = 0.25


@dataclass(frozen=True)
class EchoShape:
    """The fitted echo. `gain` is the small-signal round-trip gain."""

    delay_s: Estimate
    response_s: Estimate
    gain: Estimate
    times_s: np.ndarray
    echo: np.ndarray
    fitted: np.ndarray

    def plot(self, axes: Any) -> None:
        axes.plot(1e6 * self.times_s, self.echo, ".", markersize=3)
        axes.plot(1e6 * self.times_s, self.fitted, linewidth=1)
        axes.set(title="The echo of one slot", xlabel="time (µs)", ylabel="signal / drive")


def measure_echo_shape(recorder: Recorder) -> EchoShape:
    """Fit the echo of a closed loop whose delay `recorder` has to about two slots.

    If the node has zero slope at equilibrium, the fit fails and that coarse delay is returned.
    """
    slot_s = recorder.probe_slot_s
    bin_s = slot_s / BINS_PER_SLOT
    pulse_response = _measure_pulse_response(recorder)
    window_bins = np.arange(*(BINS_PER_SLOT * slot_offset for slot_offset in _WINDOW_SLOTS))
    coarse_delay_bins = round(recorder.setup.delay_s / bin_s)
    echo = pulse_response.take(coarse_delay_bins + window_bins, mode="wrap")
    fft_size = 4 * window_bins.size
    direct_spectrum = np.fft.rfft(pulse_response.take(window_bins, mode="wrap"), fft_size)
    angles = 2 * np.pi * np.fft.rfftfreq(fft_size)

    def predict_echo(shift_bins: float, response: float) -> np.ndarray:
        return np.fft.irfft(
            direct_spectrum * np.exp(-1j * angles * shift_bins) / (1 + 1j * angles * abs(response)), fft_size
        )[: window_bins.size]

    def fit_gain(shift_bins: float) -> float:
        return float(
            predict_echo(shift_bins, 1.0)
            @ echo
            / (predict_echo(shift_bins, 1.0) @ predict_echo(shift_bins, 1.0) + 1e-300)
        )

    initial_shift = max(range(-3 * BINS_PER_SLOT, 3 * BINS_PER_SLOT), key=lambda shift_bins: abs(fit_gain(shift_bins)))
    # Fit the sum of delay and time constant, which is much better constrained than either.
    gain, group_delay, response = fit_curve(
        lambda parameters: (
            parameters[0] * predict_echo(initial_shift + parameters[1] - abs(parameters[2]), parameters[2]) - echo
        ),
        [fit_gain(initial_shift), 1.0, 1.0],
    )
    fitted_echo = gain.value * predict_echo(initial_shift + group_delay.value - abs(response.value), response.value)
    times_s = bin_s * (coarse_delay_bins + window_bins)
    if np.mean((echo - fitted_echo) ** 2) > (1 - recorder.tolerances.min_echo_explained) * np.mean(echo**2):
        direct_response_s = recorder.setup.direct_response_s
        return EchoShape(
            Estimate(recorder.setup.delay_s, slot_s),
            Estimate(direct_response_s, direct_response_s),
            Estimate(0.0, 1.0),
            times_s,
            echo,
            fitted_echo,
        )
    response_error = min(response.error, 1.0)
    delay_bins = Estimate(
        coarse_delay_bins + initial_shift + group_delay.value - abs(response.value),
        math.hypot(group_delay.error, response_error, _MODEL_ERROR_BINS),
    )
    response = Estimate(max(abs(response.value), _MIN_RESPONSE_BINS), math.hypot(response_error, _MODEL_ERROR_BINS))
    return EchoShape(delay_bins.scaled(bin_s), response.scaled(bin_s), gain, times_s, echo, fitted_echo)


def _measure_pulse_response(recorder: Recorder) -> np.ndarray:
    """Return the response in each bin to one slot of 1 V. The pattern has a flat spectrum except at zero frequency."""
    pattern_length = choose_pattern_length(recorder)
    spectrum = np.exp(2j * np.pi * np.random.default_rng(5).random(pattern_length // 2 + 1))
    spectrum[[0, -1]] = 0, 1
    pattern_v = np.fft.irfft(spectrum, pattern_length)
    pattern_v *= _RELATIVE_PATTERN_RMS * np.abs(recorder.get_pilot_levels().volts).max() / pattern_v.std()
    folded_record = record_folded(recorder, PeriodicFrame.from_pattern(pattern_v, recorder, _AVERAGING_FACTOR))
    sampled_bins = np.flatnonzero(folded_record.counts)
    volts = np.interp(np.arange(folded_record.volts.size), sampled_bins, folded_record.volts[sampled_bins]).reshape(
        pattern_length, BINS_PER_SLOT
    )
    pattern_spectrum = np.fft.rfft(pattern_v)
    frequency_responses = np.fft.rfft(volts, axis=0) * pattern_spectrum.conj()[:, None] / abs(pattern_spectrum[1]) ** 2
    return np.fft.irfft(frequency_responses, pattern_length, axis=0).ravel()
