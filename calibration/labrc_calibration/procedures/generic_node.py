"""Calibration of a node that is not a modulator. Only timing and noise are measured, and signals stay in volts."""

import numpy as np

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.control.setpoints import apply_setpoints
from labrc_calibration.procedures.measurement_log import MeasurementLog
from labrc_calibration.results.builder import build_node_calibration
from labrc_calibration.results.node_calibration import NodeCalibration
from labrc_calibration.routines.detector import find_current_range
from labrc_calibration.routines.echo_shape import measure_echo_shape
from labrc_calibration.routines.loop_search import find_loop
from labrc_calibration.routines.timing import measure_timing
from labrc_drivers import Rig


def calibrate_generic_node(rig: Rig, measurement_log: MeasurementLog) -> NodeCalibration:
    """Calibrate at the current power and bias. If the light is off, apply the default setpoints first."""
    if not rig.light.is_commanded_on:
        apply_setpoints(rig, None, None)
    recorder = Recorder(rig)
    measurement_log.announce_step("range")
    recorder = recorder.knowing(range_v=find_current_range(recorder))
    measurement_log.announce_step("echo")
    recorder, switch_states = find_loop(recorder)
    timing = measurement_log.run_routine("timing", lambda: measure_timing(recorder))
    recorder = timing.configure_recorder(recorder)
    noise_v = recorder.acquire(recorder.frame(np.empty(0))).estimate_idle_noise_v()
    echo_shape = None
    if switch_states:
        measurement_log.measurements["echo"] = switch_states
        if "switch" in rig.instruments:
            rig.switch.move_to(switch_states.closed_state)
        echo_shape = measurement_log.run_routine("loop", lambda: measure_echo_shape(recorder))
    return build_node_calibration(recorder, timing, switch_states, echo_shape, noise_v)
