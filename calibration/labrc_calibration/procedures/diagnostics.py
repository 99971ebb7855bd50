"""Diagnostics of the calibrated loop: its oscillation threshold and its repeatability."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from labrc_calibration.acquisition.folding import BINS_PER_SLOT, PeriodicFrame, choose_pattern_length, record_folded
from labrc_calibration.control.operating_point import OperatingPoint
from labrc_calibration.control.steering import Steering
from labrc_calibration.estimates import Estimate, fit_root
from labrc_calibration.routines.interruption import disable_outputs_on_interrupt

_TRIAL_KAPPAS = (0.9, 1.04, 1.08, 1.12, 1.16, 1.2)
_MIN_OSCILLATION_VARIANCE_RAD2 = 0.005


@dataclass(frozen=True)
class Threshold:
    """The oscillation threshold. `kappa` is None if the loop oscillated at fewer than three of the reachable gains."""

    kappa: Estimate | None
    kappas: np.ndarray
    variances: np.ndarray  # `variances` holds the variances of z in excess of the detector noise.

    def plot(self, axes: Any) -> None:
        axes.plot(self.kappas, self.variances, "o")
        if self.kappa:
            axes.axvline(self.kappa.value, color="C1")
        axes.set(title="Oscillation threshold", xlabel="κ", ylabel="variance of the state at rest")


@disable_outputs_on_interrupt
def measure_threshold(steering: Steering) -> Threshold:
    """Measure the oscillation threshold on the steepest falling slope. Eq. 7 gives κ = 1 there, which verifies the
    scale of κ.

    Parameters
    ----------
    steering
        The controller of a calibrated rig.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("virtual") as reservoir:
    ...     threshold = measure_threshold(reservoir.steering)
    >>> round(threshold.kappa.value, 1)
    1.0
    """
    calibration = steering.calibration
    kappas = np.array([kappa for kappa in _TRIAL_KAPPAS if steering.can_reach(_build_steepest_point(kappa))])
    variances = np.empty(kappas.size)
    for kappa_index, kappa in enumerate(kappas):
        steering.move_to(_build_steepest_point(kappa))
        steering.rig.clock.sleep(600 * calibration.delay_s.value)
        variances[kappa_index] = (
            steering.recorder.record_volts().var() - calibration.noise_v.value**2
        ) * calibration.state_per_v**2
    calibration.set_loop_state(steering.rig, is_closed=False)
    is_oscillating = variances > _MIN_OSCILLATION_VARIANCE_RAD2
    if is_oscillating.sum() < 3:
        return Threshold(None, kappas, variances)
    # Near the threshold, the oscillation power is proportional to the excess gain.
    return Threshold(
        fit_root(kappas[is_oscillating], variances[is_oscillating])[1].add_uncertainty(0.02), kappas, variances
    )


def _build_steepest_point(kappa: float) -> OperatingPoint:
    return OperatingPoint(kappa, 0.75 * math.pi - kappa / 2, closed=True)


@dataclass(frozen=True)
class Repeatability:
    """The SNR per sample, and the correlation between two repeats of a trace, corrected for detector noise."""

    snr_db: Estimate
    consistency: Estimate
    mean_z: np.ndarray
    residual_std: float
    bin_s: float

    def plot(self, axes: Any) -> None:
        plotted_z = self.mean_z[: 30 * BINS_PER_SLOT]
        times_us = 1e6 * self.bin_s * np.arange(plotted_z.size)
        axes.fill_between(times_us, plotted_z - self.residual_std, plotted_z + self.residual_std, alpha=0.3)
        axes.plot(times_us, plotted_z, linewidth=1)
        axes.set(title=f"Repeats: mean ±1 σ, {self.snr_db.value:.1f} dB", xlabel="time (µs)", ylabel="state")


@disable_outputs_on_interrupt
def measure_repeatability(steering: Steering, point: OperatingPoint | None = None, gamma: float = 0.3) -> Repeatability:
    """Measure SNR and consistency, by default at the paper's memory setting or the nearest reachable point.

    Parameters
    ----------
    steering
        The controller of a calibrated rig.
    point
        The operating point for the measurement.
    gamma
        The input's scale, in radians.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("virtual") as reservoir:
    ...     repeats = measure_repeatability(reservoir.steering)
    >>> round(float(repeats.consistency.value), 1)
    1.0
    """
    calibration = steering.calibration
    recorder = steering.recorder
    min_kappa, max_kappa = steering.compute_kappa_range()
    phis = math.pi * (0.4 + np.arange(20) / 20)
    candidate_points = [OperatingPoint(min(max(0.9, min_kappa), max_kappa), phi, closed=True) for phi in phis.tolist()]
    point = point or next(filter(steering.can_reach, candidate_points), candidate_points[0])
    steering.move_to(point)
    mask_weights, input_values, bias_weights = np.random.default_rng(2).uniform(
        -1, 1, (3, choose_pattern_length(recorder))
    )
    amplitude_v = min(gamma * abs(steering.compute_drive_v_per_rad()), steering.rig.awg.config.max_v / 2)
    folded_record = record_folded(
        recorder, PeriodicFrame.from_pattern(amplitude_v * (mask_weights * input_values + bias_weights), recorder)
    )
    mean_states = (folded_record.volts - calibration.compute_state_zero_v(point.kappa)) * calibration.state_per_v
    if calibration.monitor_highpass_hz.value:
        mean_states += point.rest()  # The SNR includes the mean light, which AC coupling removed.
    residual_std, detector_noise = (
        abs(calibration.state_per_v) * volts for volts in (folded_record.residual_std_v, calibration.noise_v.value)
    )
    snr_db = Estimate(10 * math.log10(np.mean(mean_states**2) / residual_std**2), 0.1)
    inconsistency = Estimate(residual_std**2 - detector_noise**2, 0.007 * residual_std**2).scaled(
        1 / max(mean_states.var() + residual_std**2 - detector_noise**2, 1e-12)
    )
    return Repeatability(
        snr_db,
        Estimate(min(1 - inconsistency.value, 1.0), inconsistency.error),
        mean_states,
        residual_std,
        folded_record.bin_s,
    )
