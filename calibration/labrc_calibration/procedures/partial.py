"""Calibration of a modulator rig that lacks a switch, a bias source or a settable optical power."""

import math
from dataclasses import replace

from labrc_calibration.acquisition.folding import record_folded
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.control.drift_noise_estimation import remeasure_drift_noise
from labrc_calibration.estimates import Estimate
from labrc_calibration.modulator.averaged_record import AveragedRecord, build_pattern_frame
from labrc_calibration.procedures.full import PROBE_POWER_FRACTION
from labrc_calibration.procedures.measurement_log import MeasurementLog
from labrc_calibration.results.builder import BiasPort, ModulatorMeasurements, build_calibration, compute_vertical_range
from labrc_calibration.results.calibration import Calibration
from labrc_calibration.routines.closed_loop_identification import ClosedLoopResult, identify_closed_loop
from labrc_calibration.routines.detector import (
    DarkMeasurement,
    find_current_range,
    measure_dark,
    select_responsive_bias,
)
from labrc_calibration.routines.loop_response import LoopResponse, estimate_leakage
from labrc_calibration.routines.loop_search import SwitchStates, find_loop
from labrc_calibration.routines.pilot_sweeps import BiasLine, measure_bias_line, measure_power_by_pilots
from labrc_calibration.routines.timing import Timing, measure_timing
from labrc_drivers import Rig

_MAX_MANUAL_KAPPA = 1.5  # The digitiser's range covers a manually set power up to this κ.
# Without a loop, a manually set power is assigned this κ, so the default setting needs no adjustment.
_NOMINAL_MANUAL_KAPPA = 0.9


def is_full_rig(rig: Rig) -> bool:
    return rig.light.is_settable and rig.controls_role("bias") and rig.controls_role("switch")


def calibrate_partial_rig(rig: Rig, measurement_log: MeasurementLog) -> Calibration:
    light_source = rig.light
    recorder = Recorder(rig)
    measurement_log.announce_step("range")
    min_mw, max_mw = light_source.get_power_range_mw()
    light_source.ramp_to(max(min_mw, PROBE_POWER_FRACTION * max_mw))
    if rig.controls_role("bias"):
        select_responsive_bias(recorder)
    recorder = recorder.knowing(range_v=find_current_range(recorder))
    measurement_log.announce_step("echo")
    recorder, switch_states = find_loop(recorder)
    if switch_states:
        measurement_log.measurements["echo"] = switch_states
        if "switch" in rig.instruments:
            rig.switch.move_to(switch_states.closed_state)
        light_source.ramp_to(switch_states.power_mw)
    timing = measurement_log.run_routine("timing", lambda: measure_timing(recorder))
    recorder = timing.configure_recorder(recorder)
    dark_measurement = _measure_dark_and_restore_power(recorder, measurement_log) if light_source.is_settable else None

    measurement_log.announce_step("loop")
    closed_loop_result = identify_closed_loop(recorder, dark_measurement.dark_v.value if dark_measurement else 0.0)
    closed_loop_result = (
        closed_loop_result.mirror_phases() if closed_loop_result.conditions.loop_rad < 0 else closed_loop_result
    )
    closed_loop_result = closed_loop_result.replace_floor(_estimate_floor(closed_loop_result, dark_measurement))
    measurement_log.measurements["loop"] = closed_loop_result.loop
    offset_mw = None
    if light_source.is_settable:
        offset_mw = measurement_log.run_routine(
            "laser power", lambda: measure_power_by_pilots(closed_loop_result)
        ).offset_mw
    bias_line = (
        measurement_log.run_routine("transfer curve", lambda: measure_bias_line(closed_loop_result))
        if rig.controls_role("bias")
        else None
    )
    if bias_line and bias_line.is_mirrored:
        closed_loop_result = closed_loop_result.mirror_phases()

    measurements = _collect_measurements(
        timing, switch_states, closed_loop_result, dark_measurement, offset_mw, bias_line
    )
    calibration = build_calibration(rig, measurements)
    measurement_log.announce_step("wander")
    calibration = (
        remeasure_drift_noise(calibration, closed_loop_result.loop.recorder, closed_loop_result.conditions)
        or calibration
    )
    if rig.controls_role("switch"):
        calibration.set_loop_state(rig, is_closed=False)
        calibration = calibration.model_copy(update={"leakage": _measure_leakage(closed_loop_result)})
    return calibration


def _measure_dark_and_restore_power(recorder: Recorder, measurement_log: MeasurementLog) -> DarkMeasurement:
    power_mw = recorder.rig.light.commanded_mw
    low_v, high_v = recorder.setup.range_v
    dark_measurement = measurement_log.run_routine(
        "dark level", lambda: measure_dark(recorder.knowing(range_v=(min(low_v, -0.3), max(high_v, 0.3))))
    )
    recorder.rig.light.ramp_to(power_mw)
    return dark_measurement


def _estimate_floor(closed_loop_result: ClosedLoopResult, dark: DarkMeasurement | None) -> float:
    if dark is None or closed_loop_result.loop.model.monitor.highpass_hz:
        return 0.0
    return max((closed_loop_result.conditions.zero_v - dark.dark_v.value) / closed_loop_result.conditions.swing_v, 0.0)


def _measure_leakage(closed_loop_result: ClosedLoopResult) -> Estimate:
    """Measure the leakage of the open switch. The phase is estimated again first, because the bias may have changed."""
    recorder, model = closed_loop_result.loop.recorder, closed_loop_result.loop.model
    record = AveragedRecord(
        record_folded(recorder, build_pattern_frame(recorder, model.rf_rad_per_v)),
        replace(closed_loop_result.conditions, loop_rad_per_v=0.0),
    )
    phases_rad = [math.pi * phase_index / 12 for phase_index in range(12)]
    record = min(
        (record.replace_conditions(phase_rad=phase) for phase in phases_rad),
        key=lambda candidate_record: candidate_record.compute_residual_std_v(model, True),
    )
    return estimate_leakage(record, model, closed_loop_result.conditions.loop_rad_per_v)


def _collect_measurements(
    timing: Timing,
    states: SwitchStates | None,
    closed_loop_result: ClosedLoopResult,
    dark: DarkMeasurement | None,
    laser_offset_mw: Estimate | None,
    bias_line: BiasLine | None,
) -> ModulatorMeasurements:
    """Derive the power scale and the dark level from `closed_loop_result`, and return them with the other results."""
    loop = closed_loop_result.loop
    light_source = loop.recorder.rig.light
    offset_mw, offset_error_mw = laser_offset_mw or (0.0, 0.0)
    swing_v = loop.swing_v.value
    net_power_mw = light_source.commanded_mw - offset_mw
    max_swing_v = swing_v * (light_source.get_power_range_mw()[1] - offset_mw) / net_power_mw
    if isinstance(loop, LoopResponse):
        rad_per_v = loop.loop_rad_per_v
    else:  # Without a loop, κ only expresses the optical power, and is 1 at the power limit.
        rad_per_v = Estimate((1.0 if light_source.is_settable else _NOMINAL_MANUAL_KAPPA) / max_swing_v, 0.0)
    if not light_source.is_settable:
        max_swing_v *= max(_MAX_MANUAL_KAPPA / abs(rad_per_v.value * swing_v), 1.0)
    floor = loop.model.floor
    dark_v = closed_loop_result.conditions.zero_v - floor * swing_v
    noise_v = dark.noise_v if dark else closed_loop_result.noise_v
    slow_noise_v = dark.slow_noise_v if dark else 0.0
    return ModulatorMeasurements(
        timing=timing,
        states=states,
        response=loop,
        dark=dark,
        bias_port=BiasPort(bias_line.v_pi_v, bias_line.null_v, bias_line.hysteresis_v) if bias_line else None,
        view_v=compute_vertical_range(loop.model, dark_v, max_swing_v, noise_v.value, slow_noise_v),
        dark_v=Estimate(dark_v, dark.dark_v.error if dark else 0.0),
        noise_v=noise_v,
        slow_noise_v=slow_noise_v,
        hum_v=dark.hum_v if dark else (),
        tap_v_per_mw=loop.swing_v.add_uncertainty(swing_v * offset_error_mw / net_power_mw).scaled(1 / net_power_mw),
        laser_offset_mw=laser_offset_mw,
        extinction_db=Estimate(10 * math.log10(1 + 1 / floor), 4e-3 / floor) if floor > 1e-4 else None,
        loop_rad_per_v=rad_per_v,
        is_rf_given=closed_loop_result.is_rf_given,
    )
