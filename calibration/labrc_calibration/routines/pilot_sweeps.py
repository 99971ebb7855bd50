"""Bias and power sweeps measured with pilots. The model includes the feedback, so the loop may stay closed."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labrc_calibration.estimates import Estimate, fit_root, wrap_phase
from labrc_calibration.modulator.model import Conditions
from labrc_calibration.modulator.pilots import PilotMeasurement, fit_pilot
from labrc_calibration.modulator.surface import MAX_SPAN_RAD, check_bias_span, fit_bias_line
from labrc_calibration.routines.closed_loop_identification import ClosedLoopResult
from labrc_calibration.routines.power import PowerLine
from labrc_calibration.routines.transfer import iterate_bias_points

_POWER_POINTS = 5
_MIN_POWER_FRACTION = 0.35  # This is a fraction of the sweep's maximum power.
_MAX_KAPPA = 1.0


@dataclass(frozen=True)
class BiasLine:
    v_pi_v: Estimate
    null_v: Estimate
    hysteresis_v: Estimate
    is_mirrored: bool  # If True, `phases_rad` has the opposite sign convention to the ClosedLoopResult.
    bias_v: np.ndarray
    phases_rad: np.ndarray

    def plot(self, axes: Any) -> None:
        axes.plot(self.bias_v, self.phases_rad, "o")
        axes.set(title=f"Bias port: Vπ = {self.v_pi_v.value:.3f} V", xlabel="bias (V)", ylabel="phase (rad)")


def measure_bias_line(closed_loop: ClosedLoopResult) -> BiasLine:
    points = [
        (*point, _measure_pilot(closed_loop, closed_loop.conditions))
        for point in iterate_bias_points(closed_loop.loop.recorder.rig)
    ]
    bias_v, is_rising = (np.array(column) for column in list(zip(*points, strict=True))[:2])
    phases_rad = np.array([pilot.conditions.phase_rad for *_, pilot in points])
    range_v = float(np.ptp(bias_v))
    rates_rad_per_v = np.arange(-MAX_SPAN_RAD, MAX_SPAN_RAD, 0.02) / range_v
    phasors = np.exp(2j * (phases_rad - np.outer(rates_rad_per_v, bias_v)))
    best_index = int(np.argmax(np.abs(phasors[:, is_rising].sum(axis=1)) + np.abs(phasors[:, ~is_rising].sum(axis=1))))
    check_bias_span(range_v, abs(rates_rad_per_v[best_index]) * range_v, closed_loop.loop.recorder.tolerances)
    line_rad = rates_rad_per_v[best_index] * bias_v + np.angle(phasors[best_index, is_rising].sum()) / 2
    unwrapped_rad = math.copysign(1, rates_rad_per_v[best_index]) * (line_rad + wrap_phase(phases_rad - line_rad))
    variances = np.diag([pilot.phase_error_rad**2 for *_, pilot in points])
    v_pi_v, null_v, hysteresis_v, _ = fit_bias_line(bias_v, is_rising, unwrapped_rad, variances)
    return BiasLine(v_pi_v, null_v, hysteresis_v, bool(rates_rad_per_v[best_index] < 0), bias_v, unwrapped_rad)


def measure_power_by_pilots(closed_loop: ClosedLoopResult) -> PowerLine:
    """Measure the swing against the power setpoint, up to the oscillation threshold. Restore the setpoint afterwards."""
    light = closed_loop.loop.recorder.rig.light
    initial_mw = light.commanded_mw
    min_mw, max_mw = light.get_power_range_mw()
    if closed_loop.conditions.loop_rad:
        max_mw = min(max_mw, initial_mw * max(_MAX_KAPPA / abs(closed_loop.conditions.loop_rad), 1.0))
    setpoints_mw = np.linspace(max(min_mw, _MIN_POWER_FRACTION * max_mw), max_mw, _POWER_POINTS)
    swings_v = []
    for setpoint_mw in setpoints_mw.tolist():
        light.ramp_to(setpoint_mw)
        expected_conditions = replace(
            closed_loop.conditions, swing_v=closed_loop.conditions.swing_v * setpoint_mw / initial_mw
        )
        swings_v.append(_measure_pilot(closed_loop, expected_conditions).conditions.swing_v)
    light.ramp_to(initial_mw)
    return PowerLine(*fit_root(setpoints_mw, np.array(swings_v)), setpoints_mw, np.array(swings_v))


def _measure_pilot(closed_loop: ClosedLoopResult, expected_conditions: Conditions) -> PilotMeasurement:
    recorder = closed_loop.loop.recorder
    return fit_pilot(
        recorder.acquire(recorder.frame(np.empty(0))),
        0,
        closed_loop.loop.model,
        expected_conditions,
        closed_loop.noise_v.value,
    )
