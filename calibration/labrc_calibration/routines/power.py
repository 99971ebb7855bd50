"""Measurement of the swing against the laser setpoint, and of the fluctuation of constant light."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from labrc_calibration.acquisition.alignment.pilot_alignment import AlignmentError
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import CalibrationError, Estimate, estimate_parameters, fit_root
from labrc_calibration.modulator.bias_tuner import BiasTuner
from labrc_calibration.modulator.model import evaluate_fringe
from labrc_calibration.modulator.pilots import build_pilot_levels
from labrc_calibration.modulator.surface import FringeFit
from labrc_calibration.routines.detector import DarkMeasurement
from labrc_calibration.routines.interruption import disable_outputs_on_interrupt
from labrc_calibration.routines.transfer import measure_transfer_curve, plan_staircase
from labrc_calibration.tolerances import Tolerances

_POWER_POINTS = 5
_SATURATION_HINT = "the detector may be saturated: put an attenuator before it, or lower max_power_mw in the rig file"
_FLUCTUATION_SLOTS = 30_000
_SEGMENT_SAMPLES = 4096
_SLOW_CYCLES_PER_SLOT = (0.01, 0.25)


@dataclass(frozen=True)
class PowerLine:
    """The swing at the detector is v_per_mw × (setpoint - offset_mw)."""

    v_per_mw: Estimate
    offset_mw: Estimate
    setpoints_mw: np.ndarray
    volts: np.ndarray

    def plot(self, axes: Any) -> None:
        axes.plot(self.setpoints_mw, self.volts, "o")
        endpoints_mw = np.array([self.offset_mw.value, self.setpoints_mw[-1]])
        axes.plot(endpoints_mw, self.v_per_mw.value * (endpoints_mw - self.offset_mw.value))
        axes.set(title="Laser power", xlabel="setpoint (mW)", ylabel="swing (V)")


def create_bias_tuner(recorder: Recorder, curve: FringeFit) -> BiasTuner:
    return BiasTuner(recorder.rig.bias, *map(curve.get_estimate, ("v_pi_v", "null_v", "hysteresis_v")))


@disable_outputs_on_interrupt
def measure_power_line(recorder: Recorder, dark: DarkMeasurement, curve: FringeFit | None = None) -> PowerLine:
    """Measure the swing at laser setpoints up to the laser's limit. The loop must be open.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.
    dark
        The result of `measure_dark`.
    curve
        The result of `measure_transfer_curve`. It is measured if it is None.

    Examples
    --------
    >>> import labrc
    >>> from labrc_calibration import Recorder, measure_dark
    >>> with labrc.open_rig("virtual") as rig:
    ...     recorder = Recorder(rig)
    ...     dark = measure_dark(recorder)
    ...     rig.switch.move_to(2)  # open, on this bench
    ...     line = measure_power_line(recorder, dark)
    >>> line.v_per_mw.value > 0
    True
    """
    light = recorder.rig.light
    min_mw, max_mw = light.get_power_range_mw()
    setpoints_mw = np.linspace(max(min_mw, 0.25 * max_mw), max_mw, _POWER_POINTS)
    if curve is None:
        light.ramp_to(float(setpoints_mw.mean()))
        curve = measure_transfer_curve(recorder, dark.dark_v.value)
    tuner = create_bias_tuner(recorder, curve)
    phase_rad = tuner.find_steepest_reachable_phase()
    tuner.set_phase(phase_rad)
    recorder = recorder.knowing(
        pilot_levels=build_pilot_levels(curve.rf_rad_per_v.value, recorder.rig.awg.config.max_v)
    )
    staircase = plan_staircase(recorder)
    phases_rad = phase_rad + curve.rf_rad_per_v.value * staircase.levels_v
    basis_terms = [evaluate_fringe(phases_rad, curve.harmonics), np.sin(2 * phases_rad), np.ones(phases_rad.size)]
    swings: list[Estimate] = []
    flattenings = []
    for setpoint_mw in setpoints_mw:
        light.ramp_to(float(setpoint_mw))
        try:
            volts = staircase.compute_level_means(recorder.acquire(staircase.frame))
        except AlignmentError as error:
            if not swings:
                raise
            raise CalibrationError(
                f"at {setpoint_mw:g} mW the signal stops following the generator; {_SATURATION_HINT}"
            ) from error
        swings.append(_fit_first_coefficient(basis_terms, volts))
        flattenings.append(
            _fit_first_coefficient([np.cos(4 * phases_rad), *basis_terms], volts).scaled(1 / swings[-1].value)
        )
    _check_linearity(swings, flattenings, curve.power_wander.value, recorder.tolerances)
    swings_v = np.array([swing.value for swing in swings])
    return PowerLine(*fit_root(setpoints_mw, swings_v), setpoints_mw, swings_v)


def _fit_first_coefficient(basis_terms: list[np.ndarray], volts: np.ndarray) -> Estimate:
    design_matrix = np.column_stack(basis_terms)
    coefficients = np.linalg.lstsq(design_matrix, volts)[0]
    return estimate_parameters(coefficients, design_matrix, volts - design_matrix @ coefficients)[0]


def _check_linearity(
    swings: list[Estimate], flattenings: list[Estimate], power_wander: float, tolerances: Tolerances
) -> None:
    """Raise CalibrationError if `swings` or `flattenings` indicate detector saturation.

    Trimming corrects slight laser roll-off. Only the detector distorts the fringe.
    """
    flattening = Estimate(flattenings[-1].value - flattenings[1].value, flattenings[-1].error)
    if flattening.add_uncertainty(flattenings[1].error).exceeds(tolerances.max_fringe_flattening):
        raise CalibrationError(
            f"the fringe shape changes by {flattening.value:.1%} of the swing as the power rises; {_SATURATION_HINT} "
            f"{tolerances.format_limits('max_fringe_flattening')}"
        )
    relative_swings = np.array([swing.value for swing in swings]) / swings[-1].value
    relative_error = math.hypot(swings[-1].error / swings[-1].value, power_wander)
    curvature = Estimate(
        float(np.polyfit(np.linspace(-1, 1, relative_swings.size), relative_swings, 2)[0]), relative_error
    )
    if curvature.exceeds(tolerances.max_power_curvature) or relative_swings[0] > 0.98:
        raise CalibrationError(
            "the signal is not linear in the laser's setpoint. Unless the laser is past its roll-over, "
            f"{_SATURATION_HINT} {tolerances.format_limits('max_power_curvature')}"
        )


@dataclass(frozen=True)
class Fluctuation:
    """Optical noise over one probe slot. Each value is zero if it is below the detector noise."""

    intensity_noise: Estimate
    loop_noise_rad: Estimate
    shot_noise_v: Estimate  # `shot_noise_v` is the noise of one sample at the fringe's peak.


@disable_outputs_on_interrupt
def measure_fluctuation(recorder: Recorder, dark: DarkMeasurement, curve: FringeFit, swing_v: float) -> Fluctuation:
    """Measure the noise at a null, at quadrature and at a peak of the fringe.

    A peak shows the laser's intensity noise, and quadrature adds phase noise. A null shows neither, so its
    low-frequency noise is the detector's.
    """
    tuner = create_bias_tuner(recorder, curve)
    phases_rad = np.array(
        [
            tuner.find_nearest_reachable_phase(0.0),
            tuner.find_steepest_reachable_phase(),
            tuner.find_nearest_reachable_phase(math.pi / 2),
        ]
    )
    samples_per_slot = recorder.probe_slot_s * recorder.setup.probe.sample_rate_hz
    slot_count = min(_FLUCTUATION_SLOTS, recorder.compute_max_body_slots())
    variances = []
    variance_errors = []
    for phase_rad in phases_rad:
        tuner.set_phase(float(phase_rad))
        volts = recorder.record_volts(duration_s=slot_count * recorder.probe_slot_s)
        power_spectrum = _compute_power_spectrum(volts)
        low_frequency_density = _estimate_noise_density(
            power_spectrum, *(np.array(_SLOW_CYCLES_PER_SLOT) / samples_per_slot)
        )
        white_density = _estimate_noise_density(power_spectrum, 0.3, 0.5)
        variances.append((low_frequency_density.value - white_density.value) / samples_per_slot / swing_v**2)
        variance_errors.append(
            math.hypot(low_frequency_density.error, white_density.error) / samples_per_slot / swing_v**2
        )
    shot_v = Estimate(white_density.value - dark.noise_v.value**2, white_density.error).scaled(
        np.sin(phases_rad[-1]) ** -2
    )
    basis_terms = np.column_stack([np.sin(phases_rad) ** 4, np.sin(2 * phases_rad) ** 2, np.ones(phases_rad.size)])
    pseudoinverse = np.linalg.pinv(basis_terms, rcond=0.05)[:2]
    variance_error_pairs = zip(
        (pseudoinverse @ variances).tolist(),
        np.sqrt(pseudoinverse**2 @ np.square(variance_errors)).tolist(),
        strict=True,
    )
    intensity_noise, loop_noise_rad = (
        Estimate(*variance_and_error).compute_sqrt() for variance_and_error in variance_error_pairs
    )
    return Fluctuation(intensity_noise, loop_noise_rad, shot_v.compute_sqrt())


def _compute_power_spectrum(volts: np.ndarray) -> np.ndarray:
    """Return Welch's power spectrum in V² per sample, at evenly spaced frequencies up to 0.5 cycles per sample."""
    segments = volts[: volts.size - volts.size % _SEGMENT_SAMPLES].reshape(-1, _SEGMENT_SAMPLES)
    window = np.hanning(_SEGMENT_SAMPLES)
    spectra = np.fft.rfft(window * (segments - segments.mean(axis=1, keepdims=True)))
    return np.mean(spectra.real**2 + spectra.imag**2, axis=0) / (window @ window)


def _estimate_noise_density(power_spectrum: np.ndarray, min_frequency: float, max_frequency: float) -> Estimate:
    """Return the median of `power_spectrum` between two frequencies in cycles per sample.

    The median is robust to hum and drift.
    """
    band_powers = power_spectrum[
        math.floor(min_frequency * _SEGMENT_SAMPLES) : math.ceil(max_frequency * _SEGMENT_SAMPLES)
    ]
    density = float(np.median(band_powers))
    return Estimate(density, 2.6 * float(np.median(np.abs(band_powers - density))) / math.sqrt(band_powers.size))
