"""Full calibration of a rig with settable power, bias and switch. It runs the routines in dependency order."""

import math

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import Estimate, UnmeasurableError
from labrc_calibration.modulator.surface import FringeFit, RfPortPlot
from labrc_calibration.procedures.measurement_log import MeasurementLog
from labrc_calibration.results.builder import (
    BiasPort,
    ModulatorMeasurements,
    OpticalNoise,
    build_calibration,
    compute_vertical_range,
)
from labrc_calibration.results.calibration import Calibration
from labrc_calibration.routines.detector import DarkMeasurement, find_range, measure_dark, select_responsive_bias
from labrc_calibration.routines.loop import InvertedMonitorError, measure_loop
from labrc_calibration.routines.loop_response import LoopResponse
from labrc_calibration.routines.loop_search import find_switch_states
from labrc_calibration.routines.power import measure_fluctuation, measure_power_line
from labrc_calibration.routines.timing import measure_timing
from labrc_calibration.routines.transfer import measure_stable_sweep
from labrc_drivers import Rig

PROBE_POWER_FRACTION = 0.6  # This is a fraction of the laser's maximum power.


def calibrate_full_rig(rig: Rig, measurement_log: MeasurementLog) -> Calibration:
    min_mw, max_mw = rig.light.get_power_range_mw()
    probe_mw = max(min_mw, PROBE_POWER_FRACTION * max_mw)
    recorder = Recorder(rig)
    measurement_log.announce_step("range")
    recorder = recorder.knowing(range_v=find_range(recorder, probe_mw))
    switch_states = measurement_log.run_routine("switch", lambda: find_switch_states(recorder))
    recorder = switch_states.configure_recorder(recorder)
    if switch_states.is_weak_when_open:
        select_responsive_bias(recorder)
    timing = measurement_log.run_routine("timing", lambda: measure_timing(recorder))
    recorder = timing.configure_recorder(recorder)
    dark_measurement = measurement_log.run_routine("dark level", lambda: measure_dark(recorder))
    dark_v = dark_measurement.dark_v.value
    rig.light.ramp_to(probe_mw)

    measurement_log.announce_step("transfer curve")
    sweep = measure_stable_sweep(recorder, dark_v)
    curve = sweep.fit(dark_v)
    power_line = measurement_log.run_routine(
        "laser power", lambda: measure_power_line(recorder, dark_measurement, curve)
    )
    # The cause is not detector saturation, for which measure_power_line would have raised an error.
    if max(map(abs, curve.harmonics)) > recorder.tolerances.max_fringe_harmonic:
        raise UnmeasurableError(
            f"its fringe deviates from a sin² by more than {recorder.tolerances.max_fringe_harmonic:.1%} of the swing "
            f"{recorder.tolerances.format_limits('max_fringe_harmonic')}. If its node is not a "
            'modulator, set node = "other" in the rig file\'s [loop] table'
        )
    rig.light.ramp_to(probe_mw)
    try:
        loop_response = measurement_log.run_routine(
            "loop", lambda: measure_loop(recorder, dark_v, switch_states.closed_state, curve, switch_states)
        )
    except InvertedMonitorError:
        curve = sweep.fit(dark_v, polarity=-1)
        rig.light.ramp_to(probe_mw)
        loop_response = measurement_log.run_routine(
            "loop", lambda: measure_loop(recorder, dark_v, switch_states.closed_state, curve, switch_states)
        )
    measurement_log.measurements |= {"transfer curve": curve, "RF port": RfPortPlot(curve)}
    fluctuation = measure_fluctuation(loop_response.recorder, dark_measurement, curve, loop_response.swing_v.value)

    net_power_mw = probe_mw - power_line.offset_mw.value
    tap_v_per_mw = loop_response.swing_v.scaled(1 / net_power_mw)
    slow_noise_v = max(dark_measurement.slow_noise_v, curve.slow_noise_v)
    max_swing_v = tap_v_per_mw.value * (max_mw - power_line.offset_mw.value)
    modulator_measurements = ModulatorMeasurements(
        timing=timing,
        states=switch_states,
        response=loop_response,
        dark=dark_measurement,
        bias_port=BiasPort(
            curve.get_estimate("v_pi_v"),
            _correct_null_for_leakage(curve, loop_response),
            curve.get_estimate("hysteresis_v"),
        ),
        view_v=compute_vertical_range(
            loop_response.model, dark_v, max_swing_v, dark_measurement.noise_v.value, dark_measurement.slow_noise_v
        ),
        dark_v=Estimate(curve.zero_v, curve.errors["floor"]) if curve.is_ac_coupled else dark_measurement.dark_v,
        noise_v=dark_measurement.noise_v,
        slow_noise_v=slow_noise_v,
        hum_v=dark_measurement.hum_v if dark_measurement.is_hum_resolved else (math.sqrt(2) * slow_noise_v,),
        tap_v_per_mw=tap_v_per_mw.add_uncertainty(tap_v_per_mw.value * power_line.offset_mw.error / net_power_mw),
        laser_offset_mw=power_line.offset_mw,
        extinction_db=_estimate_extinction_db(curve, dark_measurement),
        loop_rad_per_v=loop_response.loop_rad_per_v,
        optical_noise=OpticalNoise(
            fluctuation.intensity_noise, fluctuation.loop_noise_rad, fluctuation.shot_noise_v.scaled(net_power_mw**-0.5)
        ),
        phase_wander_rad=curve.phase_wander_rad,
        power_wander=curve.power_wander,
    )
    return build_calibration(rig, modulator_measurements)


def _correct_null_for_leakage(curve: FringeFit, loop: LoopResponse) -> Estimate:
    """Return the null voltage, corrected for the feedback that leaked through the open switch during the sweep."""
    assert loop.leakage, "measure_loop always measures the leakage"
    leaked_rad = loop.leakage.value * float(
        loop.model.compute_steady_feedback(0.5, loop.loop_rad_per_v.value * curve.swing_v)
    )
    shift_v = leaked_rad * 2 / math.pi * curve.v_pi_v
    return Estimate(curve.null_v + shift_v, curve.errors["null_v"]).add_uncertainty(shift_v / 2)


def _estimate_extinction_db(curve: FringeFit, dark: DarkMeasurement) -> Estimate | None:
    if curve.is_ac_coupled:
        return None
    floor = Estimate(max(curve.floor, curve.errors["floor"]), curve.errors["floor"]).add_uncertainty(dark.dark_v.error)
    return Estimate(curve.extinction_db, 10 / math.log(10) * floor.error / max(floor.value, 1e-12))
