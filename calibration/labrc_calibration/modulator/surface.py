"""Fitting of the fringe to staircases recorded at many bias voltages.

Only the differences within each staircase are required, so mains hum, dark-level drift and AC coupling cancel. The bias
covers the part of the fringe that is outside the generator's range, and vice versa.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from labrc_calibration.estimates import CalibrationError, Estimate, UnmeasurableError, estimate_parameters
from labrc_calibration.fitting import FitParameter, ParameterValues, fit_parameters
from labrc_calibration.modulator.model import Harmonics, evaluate_fringe
from labrc_calibration.modulator.transfer_curve import TransferCurve
from labrc_calibration.tolerances import Tolerances

MAX_SPAN_RAD = 24.0
AMPLITUDE_GRID_RAD = np.concatenate([np.geomspace(0.1, 1, 14), np.arange(1.1, 12, 0.1)])
HARMONIC_PRIOR_STDS = (0.03, 0.03, 0.005, 0.005)


@dataclass(frozen=True, kw_only=True)
class FringeFit(TransferCurve):
    """A transfer curve with the other results of its sweep. `signal` is the light with the generator idle.

    With AC coupling, `signal` is computed from the staircase steps, and `floor` is unknown and set to zero.
    """

    rf_rad_per_v: Estimate  # Its sign is relative to the bias port.
    harmonics: Harmonics
    is_ac_coupled: bool
    zero_v: float  # `zero_v` is the voltage at the null or, with AC coupling, at equilibrium.
    phase_wander_rad: Estimate  # `phase_wander_rad` is the RMS variation between records.
    power_wander: Estimate
    slow_noise_v: float
    rf_phases: np.ndarray  # `rf_phases` has the total phase of every staircase step of the sweep.
    rf_signal: np.ndarray

    @property
    def swing_v(self) -> float:
        return self.detector_polarity * self.swing


@dataclass(frozen=True)
class RfPortPlot:
    """A plot of every staircase step against the total phase, which shows any deviation of the fringe from sin²."""

    curve: FringeFit

    def plot(self, axes: Any) -> None:
        phases = np.linspace(0, math.pi, 200)
        axes.plot(self.curve.rf_phases % math.pi, self.curve.rf_signal, ".", markersize=3)
        axes.plot(phases, evaluate_fringe(phases, self.curve.harmonics), linewidth=1)
        axes.set(title="Fringe, from both ports", xlabel="phase (rad)", ylabel="light / swing")


def fit_surface(
    bias_v: np.ndarray,
    rising: np.ndarray,
    levels_v: np.ndarray,
    volts: np.ndarray,
    dark_v: float,
    polarity: int | None,
    tolerances: Tolerances,
) -> FringeFit:
    """Fit the fringe to `volts`, which has one row per bias. With AC coupling, `polarity` defaults to positive."""
    steps_v = volts - volts.mean(axis=1, keepdims=True)
    means_v = volts.mean(axis=1)
    rf_rad_per_v, phases, swing_v = _search_v_pi_grid(bias_v, rising, levels_v, steps_v, tolerances)
    is_ac_coupled = (
        _estimate_dc_gain(means_v, np.sin(phases[:, None] + rf_rad_per_v * levels_v) ** 2, dark_v, swing_v) < 0.3
    )
    polarity = (polarity or 1) if is_ac_coupled else int(math.copysign(1, means_v.mean() - dark_v))
    if polarity < 0:
        phases = phases + math.pi / 2
        swing_v = -swing_v

    def predict_light(values: ParameterValues) -> np.ndarray:
        return evaluate_fringe(values["phases"][:, None] + rf_rad_per_v * values["rf"] * levels_v, values["harmonics"])

    def compute_step_residuals(values: ParameterValues) -> np.ndarray:
        light = values["swing"] * predict_light(values)
        return (steps_v / swing_v - light + light.mean(axis=1, keepdims=True)).ravel()

    def compute_mean_residuals(values: ParameterValues) -> np.ndarray:
        residuals = means_v / swing_v - (0 if is_ac_coupled else values["swing"] * predict_light(values).mean(axis=1))
        return residuals - residuals.mean()

    parameters = {
        "phases": FitParameter(phases, 1e-5),
        "rf": FitParameter(1.0, 1e-5),
        "swing": FitParameter(1.0, 1e-5),
        "harmonics": FitParameter(np.zeros(4), 1e-5, HARMONIC_PRIOR_STDS),
    }
    fit_result = fit_parameters(compute_step_residuals, parameters, noise_floor=1e-4)
    if not is_ac_coupled:
        # The record means add information when the generator's range is small. Their weight decreases with mains hum.
        mean_weight = fit_result.residuals.std() / max(compute_mean_residuals(fit_result.values).std(), 0.003)
        parameters = {
            parameter_name: FitParameter(
                fit_result.values[parameter_name], parameter.step, parameter.prior_std, parameter.initial
            )
            for parameter_name, parameter in parameters.items()
        }
        fit_result = fit_parameters(
            lambda values: np.append(compute_step_residuals(values), mean_weight * compute_mean_residuals(values)),
            parameters,
            1e-4,
        )

    values = fit_result.values
    light = predict_light(values)
    swing = fit_result.get_estimate("swing").scaled(abs(swing_v))
    mean_light = 0 if is_ac_coupled else light.mean(axis=1)
    zeros_v = means_v - polarity * swing.value * mean_light
    floor = Estimate(polarity * (zeros_v.mean() - dark_v) * (not is_ac_coupled), zeros_v.std() / math.sqrt(bias_v.size))
    v_pi_v, null_v, hysteresis_v, phase_wander_rad = fit_bias_line(
        bias_v, rising, values["phases"], fit_result.covariances["phases"]
    )
    curve_estimates = {"v_pi_v": v_pi_v, "null_v": null_v, "hysteresis_v": hysteresis_v, "floor": floor, "swing": swing}
    idle_signal = floor.value + swing.value * evaluate_fringe(values["phases"], values["harmonics"])
    rf_estimate = fit_result.get_estimate("rf").scaled(rf_rad_per_v)
    residuals = compute_step_residuals(values).reshape(light.shape)
    cos_4, sin_4, cos_6, sin_6 = values["harmonics"].tolist()
    return FringeFit(
        v_pi_v.value, null_v.value, hysteresis_v.value, float(floor.value), swing.value,
        {name: float(estimate.error) for name, estimate in curve_estimates.items()}, bias_v, idle_signal, rising, polarity,
        rf_rad_per_v=rf_estimate,
        harmonics=(cos_4, sin_4, cos_6, sin_6),
        is_ac_coupled=is_ac_coupled,
        zero_v=float(zeros_v.mean()),
        phase_wander_rad=phase_wander_rad,
        power_wander=_estimate_power_wander(residuals, light - light.mean(axis=1, keepdims=True)),
        slow_noise_v=float(zeros_v.std(ddof=1)),
        rf_phases=(values["phases"][:, None] + rf_estimate.value * levels_v).ravel(),
        rf_signal=(light + residuals).ravel(),
    )  # fmt: skip


def _estimate_dc_gain(means_v: np.ndarray, light: np.ndarray, dark_v: float, swing_v: float) -> float:
    """Return the gain from the mean light to the mean voltage, which is 1 with DC coupling and 0 with AC coupling."""
    mean_light = light.mean(axis=1)
    return abs(float(means_v.mean()) - dark_v) / (swing_v * min(mean_light.mean(), 1 - mean_light.mean()))


def _search_v_pi_grid(
    bias_v: np.ndarray, rising: np.ndarray, levels_v: np.ndarray, steps_v: np.ndarray, tolerances: Tolerances
) -> tuple[float, np.ndarray, float]:
    """Search a grid of both ports' Vπ for the best sin². Return the RF port's rad/V, each record's phase, and the swing."""
    range_v = float(np.ptp(bias_v))
    bias_rates = np.arange(0, MAX_SPAN_RAD, 0.05) / range_v
    rf_rates = np.concatenate([AMPLITUDE_GRID_RAD, -AMPLITUDE_GRID_RAD]) / np.abs(levels_v).max()
    rf_basis = np.exp(2j * np.outer(levels_v, rf_rates))
    rf_basis -= rf_basis.mean(axis=0)
    explained_energy = np.zeros((bias_rates.size, rf_rates.size))
    phasors = []
    for direction_mask in (rising, ~rising):  # Hysteresis shifts one sweep direction relative to the other.
        bias_basis = np.exp(2j * np.outer(bias_rates, bias_v[direction_mask]))
        # This is the closed-form least-squares solution for Re(phasor × bias_basis × rf_basis).
        projection = (bias_basis @ (steps_v[direction_mask] @ rf_basis)).conj()
        squared_norm = direction_mask.sum() * (np.abs(rf_basis) ** 2).sum(axis=0)
        cross_term = np.outer((bias_basis**2).sum(axis=1), (rf_basis**2).sum(axis=0)).conj()
        phasors.append(
            2
            * (squared_norm * projection - cross_term * projection.conj())
            / (1.0001 * squared_norm**2 - np.abs(cross_term) ** 2)
        )
        explained_energy += (phasors[-1] * projection.conj()).real
    best_index = np.unravel_index(explained_energy.argmax(), explained_energy.shape)
    if explained_energy[best_index] < tolerances.min_bias_sweep_explained * (steps_v**2).sum():
        raise UnmeasurableError(
            "the light follows no sin² fringe as the bias is swept. If the limits of a port span more than 15 Vπ, "
            "give v_pi_v or rf_v_pi_v in the rig file's [loop] table. If its node is not a modulator, set node = "
            f'"other" there {tolerances.format_limits("min_bias_sweep_explained")}'
        )
    check_bias_span(range_v, bias_rates[best_index[0]] * range_v, tolerances)
    rising_phasor, falling_phasor = (phasor[best_index] for phasor in phasors)
    shifts_rad = np.where(rising, 0.0, np.angle(falling_phasor / rising_phasor)) + np.angle(-rising_phasor)
    return (
        float(rf_rates[best_index[1]]),
        bias_rates[best_index[0]] * bias_v + shifts_rad / 2,
        float(abs(rising_phasor) + abs(falling_phasor)),
    )


def check_bias_span(range_v: float, span_rad: float, tolerances: Tolerances) -> None:
    if span_rad < tolerances.min_bias_span_rad:
        raise CalibrationError(
            f"a sweep of the bias over {range_v:.3g} V changes the phase by {span_rad:.2g} rad, but "
            f"{tolerances.min_bias_span_rad:g} rad is required to determine Vπ. "
            "The bias cable may be unplugged, min_v to max_v "
            "too narrow, or v_pi_v in the rig file's [loop] table far too low "
            f"{tolerances.format_limits('min_bias_span_rad')}"
        )


def fit_bias_line(
    bias_v: np.ndarray, rising: np.ndarray, phases: np.ndarray, covariance: np.ndarray
) -> tuple[Estimate, Estimate, Estimate, Estimate]:
    """Return Vπ, the null nearest 0 V, the hysteresis, and the RMS phase residual in excess of `covariance`."""
    design_matrix = np.column_stack([np.ones(bias_v.size), bias_v, ~rising])
    pseudoinverse = np.linalg.pinv(design_matrix)
    coefficients = pseudoinverse @ phases
    residuals = phases - design_matrix @ coefficients
    propagated_errors = np.sqrt(np.diag(pseudoinverse @ covariance @ pseudoinverse.T))
    phase_offset, phase_slope, hysteresis_phase = (
        Estimate(estimate.value, max(estimate.error, float(error)))
        for estimate, error in zip(
            estimate_parameters(coefficients, design_matrix, residuals), propagated_errors, strict=True
        )
    )
    v_pi_v = math.pi / 2 / phase_slope.value
    null_v = (round(phase_offset.value / math.pi) * math.pi - phase_offset.value) / phase_slope.value
    degrees_of_freedom = bias_v.size - 3
    residual_variance = float(residuals @ residuals) / degrees_of_freedom
    expected_variance = (
        float(np.trace((np.eye(bias_v.size) - design_matrix @ pseudoinverse) @ covariance)) / degrees_of_freedom
    )
    return (
        Estimate(v_pi_v, v_pi_v * phase_slope.error / phase_slope.value),
        Estimate(null_v, math.hypot(phase_offset.error, null_v * phase_slope.error) / phase_slope.value),
        hysteresis_phase.scaled(1 / phase_slope.value),
        _estimate_excess_std(residual_variance, expected_variance, degrees_of_freedom),
    )


def _estimate_power_wander(residuals: np.ndarray, centred_light: np.ndarray) -> Estimate:
    squared_norms = (centred_light**2).sum(axis=1)
    gains = (residuals * centred_light).sum(axis=1) / squared_norms
    noise_variance = float((residuals - gains[:, None] * centred_light).var())
    return _estimate_excess_std(
        float(gains**2 @ squared_norms / squared_norms.sum()),
        noise_variance / float(squared_norms.mean()),
        len(residuals) - 1,
    )


def _estimate_excess_std(variance: float, expected_variance: float, degrees_of_freedom: int) -> Estimate:
    """Return the standard deviation that corresponds to `variance` minus `expected_variance`."""
    excess_std = math.sqrt(max(variance - expected_variance, 0))
    return Estimate(excess_std, math.sqrt(excess_std**2 + variance * math.sqrt(2 / degrees_of_freedom)) - excess_std)
