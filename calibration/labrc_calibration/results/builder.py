"""Construction of a calibration from the routines' results, in which None means that a value was not measured."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import Estimate
from labrc_calibration.modulator.model import RigModel
from labrc_calibration.results.base import PLACEHOLDER, Mode
from labrc_calibration.results.calibration import Calibration, Responses
from labrc_calibration.results.node_calibration import NodeCalibration
from labrc_calibration.routines.detector import DarkMeasurement
from labrc_calibration.routines.echo_shape import EchoShape
from labrc_calibration.routines.loop_response import DirectResponse, LoopResponse
from labrc_calibration.routines.loop_search import SwitchStates
from labrc_calibration.routines.timing import Timing
from labrc_drivers import Rig

_UNKNOWN_EXTINCTION_DB = Estimate(60.0, 30.0)
_POWER_FIELDS = ("kappa_per_mw", "tap_v_per_mw", "laser_offset_mw", "dark_v", "extinction_db", "flicker_v")
_LOOP_FIELDS = ("kappa_per_mw", "delay_s", "response_s", "loop_rad_per_v", "highpass_hz", "compression_per_rad2")


class BiasPort(NamedTuple):
    v_pi_v: Estimate
    null_v: Estimate
    hysteresis_v: Estimate


class OpticalNoise(NamedTuple):
    intensity_noise: Estimate
    loop_noise_rad: Estimate
    shot_noise_v_per_root_mw: Estimate


@dataclass(frozen=True, kw_only=True)
class ModulatorMeasurements:
    """The results of a procedure for a modulator rig. A field is None if the rig cannot measure it."""

    timing: Timing
    states: SwitchStates | None
    response: DirectResponse  # This is a LoopResponse if the rig has a loop.
    dark: DarkMeasurement | None
    bias_port: BiasPort | None
    view_v: tuple[float, float]
    dark_v: Estimate
    noise_v: Estimate
    slow_noise_v: float
    hum_v: tuple[float, ...]
    tap_v_per_mw: Estimate
    laser_offset_mw: Estimate | None
    extinction_db: Estimate | None
    loop_rad_per_v: Estimate  # Without a loop, this is a nominal value that defines κ.
    is_rf_given: bool = False
    optical_noise: OpticalNoise | None = None
    phase_wander_rad: Estimate | None = None
    power_wander: Estimate | None = None


def build_calibration(rig: Rig, measurements: ModulatorMeasurements) -> Calibration:
    """Return the calibration for `measurements`, with a placeholder for each value that is None."""
    response, dark_measurement = measurements.response, measurements.dark
    loop_response = response if isinstance(response, LoopResponse) else None
    model = response.model
    rf_rad_per_v = response.rf_rad_per_v
    rf_relative_error = 0.0 if measurements.is_rf_given else rf_rad_per_v.error / abs(rf_rad_per_v.value)
    optional_estimates = {
        **dict.fromkeys(BiasPort._fields + OpticalNoise._fields),
        **(measurements.bias_port._asdict() if measurements.bias_port else {}),
        **(measurements.optical_noise._asdict() if measurements.optical_noise else {}),
        "delay_s": loop_response.delay_s if loop_response else None,
        "highpass_hz": loop_response.highpass_hz if loop_response else None,
        "compression_per_rad2": loop_response.compression_per_rad2 if loop_response else None,
        "leakage": loop_response.leakage if loop_response else None,
        "flicker_v": dark_measurement.flicker_v if dark_measurement else None,
        "laser_offset_mw": measurements.laser_offset_mw,
        "phase_wander_rad": measurements.phase_wander_rad,
        "power_wander": measurements.power_wander,
    }
    calibration_fields = _build_common_fields(rig, measurements.timing, measurements.states, response.recorder)
    calibration_fields |= {name: estimate or PLACEHOLDER for name, estimate in optional_estimates.items()}
    if dark_measurement:
        calibration_fields["mains_hz"] = dark_measurement.mains_hz
    return Calibration(
        **calibration_fields,
        unmeasured=_list_unmeasured_fields(rig, measurements),
        given=("rf_v_pi_v",) if measurements.is_rf_given else (),
        view_v=measurements.view_v,
        dark_v=measurements.dark_v,
        noise_v=measurements.noise_v,
        slow_noise_v=Estimate(1.0, 0.2).scaled(measurements.slow_noise_v),
        hum_v=measurements.hum_v,
        tap_v_per_mw=measurements.tap_v_per_mw,
        extinction_db=measurements.extinction_db or _UNKNOWN_EXTINCTION_DB,
        loop_rad_per_v=measurements.loop_rad_per_v,
        rf_polarity=1 if rf_rad_per_v.value > 0 else -1,
        rf_v_pi_v=Estimate(1.0, rf_relative_error).scaled(math.pi / 2 / abs(rf_rad_per_v.value)),
        fringe_harmonics=model.harmonics,
        responses=Responses(generator=model.generator, loop=model.loop, monitor=model.monitor),
        response_s=response.response_s,
        direct_response_s=Estimate(response.recorder.setup.direct_response_s, measurements.timing.response_s.error),
        generator_highpass_hz=response.generator_highpass_hz,
        monitor_highpass_hz=response.monitor_highpass_hz,
        misfit=response.misfit,
    )


def build_node_calibration(
    recorder: Recorder, timing: Timing, states: SwitchStates | None, echo: EchoShape | None, noise_v: Estimate
) -> NodeCalibration:
    """Return the calibration of a generic node. `states` and `echo` are None if the rig has no loop."""
    response_s = echo.response_s if echo else Estimate(recorder.setup.probe.settled_response_s, 0.0)
    return NodeCalibration(
        **_build_common_fields(recorder.rig, timing, states, recorder),
        unmeasured=() if echo else ("delay_s", "response_s", "echo_gain"),
        view_v=recorder.setup.range_v,
        noise_v=noise_v,
        delay_s=echo.delay_s if echo else PLACEHOLDER,
        echo_gain=echo.gain if echo else PLACEHOLDER,
        # A node's slot must be longer than both response times.
        response_s=max(response_s, timing.response_s),
        direct_response_s=timing.response_s,
        pilot_v=tuple(recorder.get_pilot_levels().volts.tolist()),
    )


def compute_vertical_range(
    model: RigModel, dark_v: float, full_swing_v: float, noise_v: float, slow_noise_v: float
) -> tuple[float, float]:
    """Return the voltage range from no light to `full_swing_v`, with headroom for noise and the monitor's overshoot."""
    headroom_fraction = 0.08 + 1.5 * max(float(model.monitor.step.max()) - 1, 0)
    light_limits = (-1.0 if model.monitor.highpass_hz else 0.0) - headroom_fraction, 1 + model.floor + headroom_fraction
    low_v, high_v = sorted(dark_v + full_swing_v * light for light in light_limits)
    margin_v = 7 * noise_v + 3 * slow_noise_v
    return low_v - margin_v, high_v + margin_v


def _build_common_fields(rig: Rig, timing: Timing, states: SwitchStates | None, recorder: Recorder) -> dict[str, Any]:
    return {
        "time": datetime.now(UTC),
        "identities": rig.identities,
        "closed_state": states.closed_state if states else 1,
        "modes": _get_supported_modes(rig, has_loop=states is not None),
        "latency_s": timing.latency_s,
        "clock_error_ppm": timing.clock_error_ppm,
        "probe": recorder.setup.probe,
    }


def _get_supported_modes(rig: Rig, has_loop: bool) -> tuple[Mode, ...]:
    if "switch" in rig.instruments:
        return "esn", "elm"
    return ("esn",) if has_loop else ("elm",)


def _list_unmeasured_fields(rig: Rig, measurements: ModulatorMeasurements) -> tuple[str, ...]:
    field_names: list[str] = []
    field_names += () if measurements.optical_noise else OpticalNoise._fields
    field_names += () if measurements.bias_port else BiasPort._fields
    field_names += () if measurements.laser_offset_mw else _POWER_FIELDS
    field_names += () if measurements.states else _LOOP_FIELDS
    # A partial rig with a switch measures its leakage last, using the calibration that is built here.
    field_names += () if rig.controls_role("switch") else ["leakage"]
    return tuple(dict.fromkeys(field_names))
