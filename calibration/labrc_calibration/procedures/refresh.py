"""Update of a saved calibration from one or two records, which makes reopening a rig fast."""

import math
from dataclasses import replace
from datetime import UTC, datetime

from labrc_calibration.acquisition.folding import PeriodicFrame
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import CalibrationError, Estimate, wrap_phase
from labrc_calibration.modulator.averaged_record import LIMITED_RANGE_RAD, build_pattern_frame
from labrc_calibration.modulator.bias_tuner import BiasTuner
from labrc_calibration.procedures.measurement_log import MeasurementLog
from labrc_calibration.results.calibration import Calibration, Responses
from labrc_calibration.routines.detector import measure_dark
from labrc_calibration.routines.drift_measurement import DriftMeasurement, measure_bias_phase, measure_drift
from labrc_calibration.routines.loop_response import TARGET_KAPPA
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import Rig

_BIAS_SEPARATION_V_PI = 0.7


def refresh_calibration(rig: Rig, saved_calibration: Calibration, measurement_log: MeasurementLog) -> Calibration:
    """Return `saved_calibration`, updated for drift of the null, the power, the loop's gain and delay, RF Vπ and the noise.

    Raise CalibrationError if anything else has changed.
    """
    min_mw, max_mw = rig.light.get_power_range_mw()
    power_mw = min(max(saved_calibration.compute_power_mw(TARGET_KAPPA), min_mw), max_mw)
    kappa = saved_calibration.compute_kappa(power_mw)
    tuner = BiasTuner(rig.bias, saved_calibration.v_pi_v, saved_calibration.null_v, saved_calibration.hysteresis_v)
    saved_calibration.set_loop_state(rig, is_closed=False)
    rig.light.ramp_to(power_mw)
    bias_v = _choose_probe_bias_v(rig, saved_calibration, tuner, kappa)
    tuner.ramp_from_below(bias_v)
    saved_calibration.set_loop_state(rig, is_closed=True)
    expected_conditions = saved_calibration.build_conditions(
        kappa, math.pi / 2 * (bias_v - tuner.null_v) / tuner.v_pi_v, closed=True
    )
    recorder = saved_calibration.recorder(rig)
    periodic_frame = build_pattern_frame(recorder, saved_calibration.rf_rad_per_v)
    drift_measurement = measurement_log.run_routine(
        "check", lambda: measure_drift(recorder, periodic_frame, saved_calibration.model, expected_conditions)
    )
    measured_conditions = drift_measurement.record.conditions
    power_ratio = measured_conditions.swing_v / expected_conditions.swing_v
    gain_ratio = measured_conditions.loop_rad_per_v / expected_conditions.loop_rad_per_v
    _check_drift_only(
        saved_calibration, drift_measurement, power_ratio, gain_ratio, expected_conditions.zero_v, recorder.tolerances
    )

    shift_rad = Estimate(
        wrap_phase(measured_conditions.phase_rad - expected_conditions.phase_rad), drift_measurement.phase_error_rad
    )
    if abs(shift_rad.value) > recorder.tolerances.max_refresh_phase_change_rad:
        _check_v_pi(recorder, periodic_frame, saved_calibration, drift_measurement, tuner, bias_v)

    null_v = saved_calibration.null_v.value - shift_rad.value * 2 / math.pi * tuner.v_pi_v
    null_error_rad = math.hypot(shift_rad.error, saved_calibration.phase_wander_rad.value)
    model = drift_measurement.model
    field_updates: dict[str, object] = {
        "time": datetime.now(UTC),
        "null_v": Estimate(null_v, null_error_rad * 2 / math.pi * tuner.v_pi_v),
        "tap_v_per_mw": saved_calibration.tap_v_per_mw.scaled(power_ratio),
        "rf_v_pi_v": saved_calibration.rf_v_pi_v.scaled(1 / drift_measurement.rf_scale.value),
        "delay_s": Estimate(
            saved_calibration.delay_s.value + drift_measurement.delay_change_s, saved_calibration.delay_s.error
        ),
        "responses": Responses(generator=model.generator, loop=model.loop, monitor=model.monitor),
    }
    if Estimate(gain_ratio - 1, drift_measurement.loop_error).exceeds(recorder.tolerances.max_refresh_gain_change):
        field_updates["loop_rad_per_v"] = saved_calibration.loop_rad_per_v.scaled(gain_ratio).add_uncertainty(
            drift_measurement.loop_error * measured_conditions.loop_rad_per_v
        )
    if abs(power_ratio * gain_ratio - 1) > 0.02:
        field_updates |= dict.fromkeys(("threshold_kappa", "snr_db", "consistency"))
    if _has_noise_changed(saved_calibration, drift_measurement, power_mw, recorder.tolerances):
        saved_calibration.set_loop_state(rig, is_closed=False)
        dark_measurement = measurement_log.run_routine("dark level", lambda: measure_dark(recorder))
        rig.light.ramp_to(power_mw)
        field_updates |= {"noise_v": dark_measurement.noise_v, "snr_db": None, "consistency": None}
    return saved_calibration.model_copy(update=field_updates)


def _check_v_pi(
    recorder: Recorder,
    periodic_frame: PeriodicFrame,
    saved_calibration: Calibration,
    drift: DriftMeasurement,
    tuner: BiasTuner,
    bias_v: float,
) -> None:
    """Raise CalibrationError unless the phase has shifted equally at a second bias, as it does if only the null drifted."""
    rig = recorder.rig
    separation_v = _BIAS_SEPARATION_V_PI * tuner.v_pi_v
    second_bias_v = (
        bias_v - separation_v
        if bias_v - separation_v >= tuner.lowest_v
        else min(bias_v + separation_v, rig.bias.config.max_v)
    )
    saved_calibration.set_loop_state(rig, is_closed=False)
    tuner.ramp_from_below(second_bias_v)
    saved_calibration.set_loop_state(rig, is_closed=True)
    measured_conditions = drift.record.conditions
    expected_conditions = replace(
        measured_conditions,
        phase_rad=measured_conditions.phase_rad + math.pi / 2 * (second_bias_v - bias_v) / tuner.v_pi_v,
    )
    phase_rad = measure_bias_phase(recorder, periodic_frame, drift.model, expected_conditions)
    phase_residual_rad = Estimate(wrap_phase(phase_rad.value - expected_conditions.phase_rad), phase_rad.error)
    wander_rad = math.sqrt(2) * saved_calibration.noise_model.phase_wander_rad
    if phase_residual_rad.add_uncertainty(drift.phase_error_rad, wander_rad).exceeds(
        recorder.tolerances.max_refresh_phase_change_rad
    ):
        raise CalibrationError(
            f"Vπ has changed: the phase at bias_v={second_bias_v:.3g} is {phase_residual_rad.value:+.3f} rad from "
            f"the expected value {recorder.tolerances.format_limits('max_refresh_phase_change_rad')}"
        )


def _choose_probe_bias_v(rig: Rig, saved_calibration: Calibration, tuner: BiasTuner, kappa: float) -> float:
    """Return a bias away from 0 V and from the null, which is sensitive to a change of Vπ.

    If the generator's range is limited, return a bias at which the loop's equilibrium is on a slope.
    """
    if rig.awg.config.max_v * abs(saved_calibration.rf_rad_per_v) >= LIMITED_RANGE_RAD:
        offset_v = -math.copysign(tuner.v_pi_v / 2, tuner.null_v)
        return min(max(offset_v, tuner.lowest_v), rig.bias.config.max_v)
    loop_rad = saved_calibration.amplifier_sign * kappa
    quadrature_phases = [
        saved_calibration.model.compute_bias_phase(sign * saved_calibration.amplifier_sign * math.pi / 4, loop_rad)
        for sign in (-1, 1)
    ]
    return tuner.voltage_for(
        tuner.find_nearest_reachable_phase(next(filter(tuner.can_reach, quadrature_phases), quadrature_phases[0]))
    )


def _check_drift_only(
    saved_calibration: Calibration,
    drift: DriftMeasurement,
    power_ratio: float,
    gain_ratio: float,
    zero_v: float,
    tolerances: Tolerances,
) -> None:
    measured_conditions = drift.record.conditions
    if drift.misfit > 2 * saved_calibration.misfit.value + tolerances.max_refresh_misfit_excess:
        raise CalibrationError(
            f"its model leaves {drift.misfit:.1%} of the swing unexplained "
            f"{tolerances.format_limits('max_refresh_misfit_excess')}"
        )
    if max(abs(power_ratio - 1), abs(gain_ratio - 1)) > tolerances.max_refresh_drift:
        raise CalibrationError(
            f"the optical power is {power_ratio:.2f} and the loop's gain {gain_ratio:.2f} times the saved value "
            f"{tolerances.format_limits('max_refresh_drift')}"
        )
    if Estimate(measured_conditions.zero_v - zero_v, saved_calibration.slow_noise_v.value).exceeds(
        tolerances.max_refresh_dark_change * abs(measured_conditions.swing_v)
    ):
        raise CalibrationError(
            f"the detector's zero or its polarity has changed: zero_v is {measured_conditions.zero_v:.3g} V instead of "
            f"{zero_v:.3g} V {tolerances.format_limits('max_refresh_dark_change')}"
        )


def _has_noise_changed(
    saved_calibration: Calibration, drift: DriftMeasurement, power_mw: float, tolerances: Tolerances
) -> bool:
    transmitted_mw = power_mw * drift.model.solve_equilibrium_light(drift.record.conditions)
    expected_v = math.sqrt(
        saved_calibration.noise_v.value**2
        + saved_calibration.shot_noise_v_per_root_mw.value**2 * max(transmitted_mw, 0)
    )
    # The term in swing_v allows for the loop's own noise near the threshold, and for an expected noise of zero.
    tolerance_v = tolerances.max_refresh_noise_change * expected_v + 0.002 * abs(drift.record.conditions.swing_v)
    return Estimate(drift.noise_v.value - expected_v, drift.noise_v.error).exceeds(tolerance_v)
