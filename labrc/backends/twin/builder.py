"""Construction of a twin: the configuration of a virtual bench that behaves like a calibrated rig."""

import math

import numpy as np
from pydantic import ValidationError

from labrc.backends.calibration_store import load_saved_calibrations
from labrc.backends.twin.drift import estimate_drift_rates
from labrc_calibration import Calibration, Estimate
from labrc_calibration.modulator.response import Response as MeasuredResponse
from labrc_drivers import Rig
from labrc_drivers.errors import InputError, format_validation_error
from labrc_drivers.registry import BUILT_IN
from labrc_sim import Bench, Response

_COPIED_FIELDS = (
    "v_pi_v", "rf_v_pi_v", "null_v", "extinction_db", "kappa_per_mw", "delay_s", "response_s", "leakage", "highpass_hz",
    "tap_v_per_mw", "dark_v", "noise_v", "intensity_noise", "loop_noise_rad", "clock_error_ppm", "flicker_v",
    "shot_noise_v_per_root_mw", "phase_wander_rad", "power_wander",
)  # fmt: skip
# A step response within this distance of a first-order response is modelled as first order.
_FIRST_ORDER_TOLERANCE = 0.01
_MIN_COMPRESSION = 0.01
_FAST_RESPONSE_S = 20e-9
# These replace the instruments of a fast rig that have no emulator.
_FAST_INSTRUMENTS = {"awg": "awg5200", "digitizer": "mso5"}


def make_twin(calibration: Calibration, rig: Rig | None = None) -> Bench:
    """Return a virtual bench with a rig's measured responses, fringe and noise, for rehearsal and tuning.

    It drifts if the saved calibrations of the same instruments show a drift.

    Parameters
    ----------
    calibration
        A calibration from `labrc.calibrate` or `labrc.load_calibration`.
    rig
        If the open rig is given, the twin also gets its limits, generator and digitiser.

    Returns
    -------
    A value for the setting `bench`. Its `to_toml()` returns a bench file.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     twin = labrc.make_twin(labrc.calibrate(rig, diagnose=False).calibration, rig)
    >>> round(1e6 * twin.delay_s, 1)
    247.2
    """
    if not isinstance(calibration, Calibration):
        raise InputError('a twin needs a model of the node, and labrc has none for node = "other"')
    saved_calibrations = [
        saved_calibration
        for saved_calibration in load_saved_calibrations(calibration.identities)
        if isinstance(saved_calibration, Calibration)
    ]
    can_estimate_drift = {"null_v", "kappa_per_mw"}.isdisjoint(calibration.unmeasured)
    drift_rates = estimate_drift_rates([calibration, *saved_calibrations]) if can_estimate_drift else {}
    rig_limits = _get_rig_limits(calibration, rig) if rig else {}
    return _validate_bench(_convert_calibration(calibration) | drift_rates | rig_limits)


def build_static_twin(calibration: Calibration) -> Bench:
    """Return the twin of `calibration` without drift and without the rig's limits."""
    return _validate_bench(_convert_calibration(calibration))


def _validate_bench(values: dict[str, object]) -> Bench:
    try:
        return Bench.model_validate(values)
    except ValidationError as error:
        raise InputError(f"this rig is beyond what the simulator models: {format_validation_error(error)}") from None


def _convert_calibration(calibration: Calibration) -> dict[str, object]:
    measured_values = {name: value.value for name, value in calibration if isinstance(value, Estimate)}
    measured_values["kappa_per_mw"] = calibration.kappa_per_mw.value
    default_bench = Bench()
    model = calibration.model
    measured_values |= _get_unmeasured_defaults(calibration, default_bench)
    compression = measured_values["compression_per_rad2"]
    cos_4, sin_4, cos_6, sin_6 = calibration.fringe_harmonics
    return {
        **{name: measured_values[name] for name in _COPIED_FIELDS},
        "closed_state": calibration.closed_state,
        "has_loop": "esn" in calibration.modes,
        "rf_polarity": calibration.rf_polarity,
        "amplifier_sign": calibration.amplifier_sign,
        "hysteresis_v": max(measured_values["hysteresis_v"], 0),
        "latency_s": max(measured_values["latency_s"], 0),
        "laser_threshold_a": default_bench.laser_threshold_a
        + max(measured_values["laser_offset_mw"], 0) / default_bench.laser_mw_per_a,
        # This `saturation_rad`, s, gives the simulator's x / √(1 + x²/s²) the measured cubic term.
        "saturation_rad": math.sqrt(1.5 / compression) if compression > _MIN_COMPRESSION else None,
        "fringe_harmonics": [
            (math.hypot(cosine, sine), math.atan2(cosine, sine)) for cosine, sine in ((cos_4, sin_4), (cos_6, sin_6))
        ],
        "adc_nonlinearity": 0.0,  # The measured fringe already includes the ADC's nonlinearity.
        "mains_hz": calibration.mains_hz,
        "hum_v": calibration.hum_v,
        "generator": _convert_port_response(model.generator),
        "monitor": _convert_port_response(model.monitor),
        "loop_filter": _fit_higher_order_taps(model.loop, measured_values["delay_s"], measured_values["response_s"])
        if "esn" in calibration.modes
        else None,
        "loop": {name: measured_values[name] for name in ("delay_s", "response_s") if "esn" in calibration.modes},
        "instruments": _get_absent_instruments(calibration),
    }


def _get_unmeasured_defaults(calibration: Calibration, default: Bench) -> dict[str, float]:
    """Return values for the parameters that the rig could not measure. A twin always has a laser and a bias source."""
    default_values: dict[str, float] = {}
    if "v_pi_v" in calibration.unmeasured:
        default_values |= {"v_pi_v": default.v_pi_v, "null_v": default.null_v}
    if "tap_v_per_mw" in calibration.unmeasured:
        default_values |= {
            "kappa_per_mw": default.kappa_per_mw,
            "tap_v_per_mw": default.kappa_per_mw / calibration.state_per_v,
        }
    if "delay_s" in calibration.unmeasured:
        default_values["delay_s"] = max(calibration.model.delay_s, 1e-7)
    return default_values


def _get_absent_instruments(calibration: Calibration) -> dict[str, str]:
    return {"switch": "none"} if len(calibration.modes) == 1 else {}


def _convert_port_response(measured: MeasuredResponse) -> Response:
    delay_s, response_s, _ = measured.fit_first_order()
    higher_order = _fit_higher_order_taps(measured, delay_s, response_s) or Response()
    first_order = {
        "poles_s": (response_s,),
        "first_tap_s": higher_order.first_tap_s + delay_s,
        "highpass_hz": measured.highpass_hz,
    }
    return Response.model_validate(higher_order.model_dump(exclude_unset=True) | first_order)


def _fit_higher_order_taps(measured_response: MeasuredResponse, delay_s: float, response_s: float) -> Response | None:
    """Return the taps that, after `delay_s` and a pole at `response_s`, reproduce `measured_response`.

    None means no taps are needed.
    """
    if measured_response.fit_first_order()[2] < _FIRST_ORDER_TOLERANCE:
        return None
    decay_factor = math.exp(-measured_response.interval_s / response_s)
    taps = np.convolve(measured_response.taps, [1, -decay_factor]) / (1 - decay_factor)
    # A discrete pole has less delay than the continuous one, so shift the taps to preserve the mean delay.
    delay_deficit_s = response_s - measured_response.interval_s * decay_factor / (1 - decay_factor)
    first_s = measured_response.first_s - delay_s - delay_deficit_s
    return Response(taps=tuple(taps.round(5).tolist()), tap_s=measured_response.interval_s, first_tap_s=first_s)


def _get_rig_limits(calibration: Calibration, rig: Rig) -> dict[str, object]:
    # The digitiser's rate and resolution, and the generator's steps in θ, shape the states.
    drivers = {role: rig.file.tables[role].driver.lower() for role in ("awg", "digitizer")}
    emulated_drivers = {role: name for role, name in drivers.items() if name in BUILT_IN[role]}
    is_fast = calibration.response_s.value < _FAST_RESPONSE_S
    rig_limits: dict[str, object] = {}
    if rig.light.is_settable:
        rig_limits["max_power_mw"] = min(rig.light.get_power_range_mw()[1], 100)
    if rig.controls_role("bias"):
        bias = rig.bias.config
        rig_limits["bias_limit_v"] = (bias.max_v - bias.min_v) / 2
        # Centre the bias range on zero, so that the twin reaches the same phases as the rig.
        rig_limits["null_v"] = calibration.null_v.value - (bias.max_v + bias.min_v) / 2
    return rig_limits | {
        "awg_limit_v": min(rig.awg.config.max_v, 10),
        "load_ohm": 50.0 if rig.awg.config.max_v <= 5 else 1e6,
        "instruments": (_FAST_INSTRUMENTS if is_fast else {}) | emulated_drivers | _get_absent_instruments(calibration),
    }
