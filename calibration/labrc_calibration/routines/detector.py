"""Measurement of the detector's dark level and noise, and of the vertical range that the signal requires."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import CalibrationError, Estimate
from labrc_calibration.routines.interruption import disable_outputs_on_interrupt

_DARK_SAMPLES = 100_000
_BLOCK_SAMPLES = 100
_MIN_HUM_DURATION_S = 0.035  # This is about two mains cycles.
_SHORT_RECORD_COUNT = 6
_HUM_HARMONICS = 5
# `_TRIAL_BIAS_FRACTIONS` holds fractions of the bias range. For any Vπ, the fringe has a slope at one of them.
_TRIAL_BIAS_FRACTIONS = (0.3, 0.43, 0.62)
_PLATEAU_SLOTS = 64


@dataclass(frozen=True)
class DarkMeasurement:
    """The detector without light. `noise_v` is the white noise of one sample, and `hum_v` has each mains harmonic's
    amplitude.
    """

    dark_v: Estimate
    noise_v: Estimate
    mains_hz: float
    hum_v: tuple[float, ...]
    # If False, the records were too short, and all low-frequency noise is counted as hum.
    is_hum_resolved: bool
    flicker_v: Estimate  # `flicker_v` is the RMS of the remaining low-frequency noise.
    volts: np.ndarray

    @property
    def slow_noise_v(self) -> float:
        return math.hypot(self.flicker_v.value, *(amplitude_v / math.sqrt(2) for amplitude_v in self.hum_v))

    def plot(self, axes: Any) -> None:
        axes.hist(1e3 * self.volts, bins=min(40, np.unique(self.volts).size))
        axes.set(title="Dark level", xlabel="detector (mV)", ylabel="samples")


@disable_outputs_on_interrupt
def measure_dark(recorder: Recorder) -> DarkMeasurement:
    """Turn the laser off, and measure the detector's dark level and noise.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.

    Examples
    --------
    >>> import labrc
    >>> from labrc_calibration import Recorder
    >>> with labrc.open_rig("virtual") as rig:
    ...     dark = measure_dark(Recorder(rig))
    >>> round(dark.noise_v.value, 1)
    0.0
    """
    recorder.rig.light.off()
    record = recorder.record_mains_cycles(_DARK_SAMPLES)
    volts = record.volts()
    blocks_v = volts[: volts.size - volts.size % _BLOCK_SAMPLES].reshape(-1, _BLOCK_SAMPLES)
    noise_v = math.sqrt(blocks_v.var(axis=1, ddof=1).mean())
    if record.codes.dtype.kind in "iu":
        noise_v = _include_quantization_noise(noise_v, abs(record.volts_per_code))
    means_v = blocks_v.mean(axis=1)
    is_hum_resolved = volts.size * record.interval_s >= _MIN_HUM_DURATION_S
    if is_hum_resolved:
        times_s = _BLOCK_SAMPLES * record.interval_s * np.arange(means_v.size)
        residual_variance, level_v, mains_hz, hum_v = min(
            _fit_hum(times_s, means_v, frequency_hz) for frequency_hz in (50.0, 60.0)
        )
        white_variance = noise_v**2 / _BLOCK_SAMPLES
        flicker_v = Estimate(
            residual_variance - white_variance, residual_variance * math.sqrt(2 / means_v.size)
        ).compute_sqrt()
        dark_v = Estimate(level_v, noise_v / math.sqrt(volts.size)).add_uncertainty(flicker_v.value)
    else:
        # Mains hum is constant within each short record of a fast rig.
        extra_records = [recorder.record_mains_cycles(_DARK_SAMPLES) for _ in range(_SHORT_RECORD_COUNT - 1)]
        levels_v = np.array([short_record.volts().mean() for short_record in (record, *extra_records)])
        slow_noise_v = float(levels_v.std(ddof=1))
        mains_hz, hum_v, flicker_v = 50.0, (math.sqrt(2) * slow_noise_v,), Estimate(0.0, slow_noise_v)
        dark_v = Estimate(float(levels_v.mean()), slow_noise_v / math.sqrt(levels_v.size))
    return DarkMeasurement(
        dark_v,
        Estimate(noise_v, noise_v / math.sqrt(2 * volts.size)),
        mains_hz,
        hum_v,
        is_hum_resolved,
        flicker_v,
        volts,
    )


def _include_quantization_noise(noise_v: float, code_v: float) -> float:
    """Return the quantisation noise if `noise_v` is at most half a code, and otherwise `noise_v`.

    A noiseless constant level varies by 0 to half a code, depending on its position between two codes. A varying signal
    has the full quantisation noise.
    """
    return code_v / math.sqrt(12) if noise_v <= code_v / 2 else noise_v


def _fit_hum(times_s: np.ndarray, volts: np.ndarray, mains_hz: float) -> tuple[float, float, float, tuple[float, ...]]:
    """Return the residual variance, the mean level, `mains_hz`, and the harmonic amplitudes that exceed the noise."""
    angles = 2 * np.pi * mains_hz * np.outer(times_s, np.arange(1, _HUM_HARMONICS + 1))
    design_matrix = np.column_stack([np.ones(times_s.size), np.cos(angles), np.sin(angles)])
    weights = np.linalg.lstsq(design_matrix, volts)[0]
    residual_variance = float((volts - design_matrix @ weights).var())
    amplitudes_v = np.hypot(*weights[1:].reshape(2, -1))
    amplitudes_v[amplitudes_v < 4 * math.sqrt(2 * residual_variance / volts.size)] = 0
    return residual_variance, float(weights[0]), mains_hz, tuple(np.trim_zeros(amplitudes_v, "b").tolist())


@disable_outputs_on_interrupt
def find_range(recorder: Recorder, power_mw: float) -> tuple[float, float]:
    """Return the vertical range, in volts, that covers the signal from no light to the laser's maximum power.

    The laser stays on, and the bias stays where the generator modulates the light most strongly.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.
    power_mw
        The laser setpoint for the measurement.

    Examples
    --------
    >>> import labrc
    >>> from labrc_calibration import Recorder
    >>> with labrc.open_rig("virtual") as rig:
    ...     low_v, high_v = find_range(Recorder(rig), power_mw=10)
    >>> low_v < 0 < high_v
    True
    """
    rig = recorder.rig
    rig.light.off()
    dark_v, noise_v = _measure_plateaus(recorder, np.zeros(16))
    rig.light.ramp_to(power_mw)
    trial_signals_v = select_responsive_bias(recorder)
    levels_v = np.concatenate(trial_signals_v) - dark_v.mean()
    peak_v = float(np.abs(levels_v).max())
    is_modulated = np.diff(trial_signals_v[0]).std() > 3 * np.diff(dark_v).std() + 1e-4
    if not is_modulated and peak_v < max(2 * noise_v, 1e-3):
        raise CalibrationError(
            f"no light reaches the detector with the laser at {power_mw:g} mW: a fibre between laser, modulator "
            "and detector may be broken or unplugged, or the detector may be off or on another channel. An "
            "AC-coupled detector also gives no signal if the generator's cable is unplugged"
        )
    power_factor = 1.2 * rig.light.get_power_range_mw()[1] / power_mw
    margin_v = 7 * noise_v + 0.1 * power_factor * peak_v
    low_v = power_factor * min(float(levels_v.min()), 0) - margin_v
    high_v = power_factor * max(float(levels_v.max()), 0) + margin_v
    return float(dark_v.mean()) + low_v, float(dark_v.mean()) + high_v


def find_current_range(recorder: Recorder) -> tuple[float, float]:
    """Return the vertical range that covers the signal for any generator voltage, at the current bias and power."""
    plateaus_v, _ = _measure_plateaus(recorder, _build_sweep_waveform(recorder))
    _, noise_v = _measure_plateaus(recorder, np.zeros(16))
    margin_v = 0.4 * float(np.ptp(plateaus_v)) + 7 * noise_v + 1e-3
    return float(plateaus_v.min()) - margin_v, float(plateaus_v.max()) + margin_v


def _build_sweep_waveform(recorder: Recorder) -> np.ndarray:
    levels_v = 0.9 * recorder.rig.awg.config.max_v * np.random.default_rng(0).permutation(np.linspace(-1, 1, 64))
    return np.repeat(levels_v, _PLATEAU_SLOTS)


def select_responsive_bias(recorder: Recorder) -> list[np.ndarray]:
    """Set the trial bias that gives the strongest modulation. Return the signal at each trial bias, strongest first."""
    rig = recorder.rig
    sweep_v = _build_sweep_waveform(recorder)
    bias_config = rig.bias.config
    signals_v = {}
    for bias_fraction in _TRIAL_BIAS_FRACTIONS:
        bias_v = bias_config.min_v + bias_fraction * (bias_config.max_v - bias_config.min_v)
        rig.bias.ramp_to(bias_v)
        signals_v[bias_v] = _measure_plateaus(recorder, sweep_v)[0]
    ranked_biases_v = sorted(signals_v, key=lambda bias_v: -np.diff(signals_v[bias_v]).std())
    rig.bias.ramp_to(ranked_biases_v[0])
    return [signals_v[bias_v] for bias_v in ranked_biases_v]


def _measure_plateaus(recorder: Recorder, waveform_v: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the means over half-plateaus and the samples' standard deviation. This needs no timing calibration."""
    duration_s = 64 * _PLATEAU_SLOTS * recorder.probe_slot_s + recorder.build_layout().latencies_s[1]
    volts = recorder.record_volts(waveform_v, duration_s)
    block_size = round(_PLATEAU_SLOTS / 2 * recorder.probe_slot_s * recorder.setup.probe.sample_rate_hz)
    return volts[: volts.size - volts.size % block_size].reshape(-1, block_size).mean(axis=1), float(volts.std())
