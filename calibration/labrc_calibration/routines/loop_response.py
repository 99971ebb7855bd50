"""The result of a loop measurement, and the measurement steps that do not require a switch."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labrc_calibration.acquisition.folding import FoldedRecord
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.acquisition.time_scale import MIN_DELAY_SLOTS, TIME_CONSTANTS_PER_SLOT
from labrc_calibration.estimates import Estimate, UnmeasurableError
from labrc_calibration.modulator import identification
from labrc_calibration.modulator.averaged_record import AveragedRecord
from labrc_calibration.modulator.identification import IdentificationResult
from labrc_calibration.modulator.model import Conditions, RigModel
from labrc_calibration.modulator.pilots import fit_pilot
from labrc_calibration.modulator.response import Response
from labrc_calibration.modulator.small_signal import (
    SmallSignalEstimate,
    build_small_signal_frame,
    estimate_small_signal,
)
from labrc_calibration.routines.timing import estimate_direct_response_s
from labrc_calibration.tolerances import Tolerances

TARGET_KAPPA = 0.8  # The loop is measured most accurately at this gain.
ACCEPTED_KAPPA_RANGE = (0.5, 1.3)
MAX_RESCALE_COUNT = 4
REFERENCE_NOISE = 0.08  # This is the noise of one sample, as a fraction of the swing.
MAX_AVERAGING_FACTOR = 12
_MIN_MEASURABLE_DELAY_SLOTS = 4
_SMALL_SIGNAL_SLOTS = 48_000
# κ must rise by this fraction per unit of compression for the same echo at half light.
_GAIN_PER_COMPRESSION = 0.2
_NOISE_STEP_MISFIT = 0.004  # Noise alone gives a first-order loop this step residual.


@dataclass(frozen=True)
class DirectResponse:
    """The measured path from the generator to the digitiser, which is the whole result for a rig without a loop."""

    model: RigModel
    recorder: Recorder  # Its probe slot duration matches the rig's response time.
    swing_v: Estimate  # `swing_v` applies at the laser power with which the routine started.
    # Without a loop, `response_s` only sets the default θ, and is the longest T that settles in a probe slot.
    response_s: Estimate
    rf_rad_per_v: Estimate
    generator_highpass_hz: Estimate
    monitor_highpass_hz: Estimate
    misfit: Estimate  # `misfit` is the model's RMS residual, as a fraction of the swing.

    def plot(self, axes: Any) -> None:
        _plot_step_response(axes, "generator", self.model.generator)
        _plot_step_response(axes, "monitor", self.model.monitor)
        axes.set(title="Step responses", xlabel="time (µs)")


@dataclass(frozen=True)
class LoopResponse(DirectResponse):
    """The measured loop. `delay_s` and `response_s` belong to the first-order loop with the closest step response."""

    loop_rad_per_v: Estimate
    delay_s: Estimate
    highpass_hz: Estimate
    compression_per_rad2: Estimate
    # `leakage` is the open-switch gain divided by the closed-switch gain, or None if the loop was never open.
    leakage: Estimate | None = None

    def plot(self, axes: Any) -> None:
        super().plot(axes)
        _plot_step_response(axes, "loop", self.model.loop, start_s=self.delay_s.value)
        axes.set(title=f"Step responses; the loop's after {1e6 * self.delay_s.value:.6g} µs")


def _plot_step_response(axes: Any, label: str, response: Response, start_s: float = 0.0) -> None:
    times_s = np.append(response.first_s - response.interval_s, response.times_s) + response.interval_s / 2
    axes.plot(1e6 * (times_s - start_s), np.append(0, response.step), ".-", linewidth=1, label=label)
    axes.legend(loc="lower right")


def build_initial_responses(recorder: Recorder, folded_record: FoldedRecord) -> tuple[Response, Response, Response]:
    """Return initial generator, loop and monitor responses for a fit."""
    response_s = recorder.setup.direct_response_s
    generator_response, monitor_response = (
        Response.create_first_order(0, fraction * response_s, folded_record.bin_s) for fraction in (0.3, 0.7)
    )
    delay_s = recorder.setup.delay_s or MIN_DELAY_SLOTS * recorder.probe_slot_s
    return generator_response, Response((1.0,), delay_s, folded_record.bin_s), monitor_response


def trim_port_taps(result: IdentificationResult) -> IdentificationResult:
    model = result.model
    return replace(
        result, model=replace(model, generator=model.generator.trim_taps(), monitor=model.monitor.trim_taps())
    )


def choose_time_scale(recorder: Recorder, loop: Response) -> Recorder | None:
    """Return a recorder with slots of about four time constants, or None if that would change the slot duration little."""
    delay_s, response_s, _ = loop.fit_first_order()
    slot_s = recorder.probe_slot_s
    target_slot_s = TIME_CONSTANTS_PER_SLOT * max(response_s, recorder.setup.direct_response_s)
    rescaled_recorder = recorder.copy_with_probe_slot(max(min(target_slot_s, delay_s / MIN_DELAY_SLOTS), slot_s / 8))
    return (
        None
        if 0.65 < rescaled_recorder.probe_slot_s / slot_s < 1.5
        else rescaled_recorder.knowing(delay_s=delay_s + response_s)
    )


def remeasure_direct_response(recorder: Recorder) -> Recorder:
    return recorder.knowing(direct_response_s=estimate_direct_response_s(recorder.acquire(recorder.frame(np.empty(0)))))


def check_delay_resolved(loop: Response, recorder: Recorder) -> None:
    if loop.first_s < _MIN_MEASURABLE_DELAY_SLOTS * recorder.probe_slot_s:
        raise UnmeasurableError(
            f"its delay of about {loop.first_s:.2g} s is under {_MIN_MEASURABLE_DELAY_SLOTS} slots of "
            f"{recorder.probe_slot_s:.2g} s. It needs a longer fibre, or a faster generator and digitiser"
        )


def measure_small_signal(recorder: Recorder, model: RigModel, conditions: Conditions) -> SmallSignalEstimate:
    aligned_record = recorder.acquire(build_small_signal_frame(recorder, model, _SMALL_SIGNAL_SLOTS))
    pilot_measurement = fit_pilot(aligned_record, 0, model, conditions, aligned_record.estimate_idle_noise_v().value)
    return estimate_small_signal(aligned_record, model, pilot_measurement.conditions)


def estimate_leakage(open_record: AveragedRecord, model: RigModel, closed_rad_per_v: float) -> Estimate:
    leakage_result = identification.fit_records(
        model, [open_record], identification.build_loop_gain_parameter(open_record), identification.keep_model
    )
    leakage = leakage_result.fit.get_estimate("loop").scaled(1 / (closed_rad_per_v * open_record.conditions.swing_v))
    return Estimate(max(leakage.value, 0.0), leakage.error)


def validate_misfit(result: IdentificationResult, tolerances: Tolerances) -> float:
    record = result.records[0]
    misfit = record.compute_misfit_v(result.model) / abs(record.conditions.swing_v)
    if misfit > tolerances.max_misfit:
        raise UnmeasurableError(
            f"the model of a fringe in a loop of linear filters leaves {misfit:.0%} of the swing unexplained "
            f"{tolerances.format_limits('max_misfit')}, so κ cannot be determined. "
            "If its node is not a modulator, set node = "
            '"other" in the rig file\'s [loop] table'
        )
    return misfit


def build_direct_response(recorder: Recorder, direct_result: IdentificationResult) -> DirectResponse:
    model = direct_result.model
    response_s = recorder.setup.probe.settled_response_s
    return DirectResponse(
        model,
        recorder.knowing(response_s=response_s),
        swing_v=Estimate(1.0, direct_result.fit.get_estimate("swing").error).scaled(
            direct_result.records[0].conditions.swing_v
        ),
        response_s=Estimate(response_s, 0.0),
        rf_rad_per_v=Estimate(1.0, direct_result.fit.get_estimate("rf").error).scaled(model.rf_rad_per_v),
        generator_highpass_hz=identification.get_corner_estimate_hz(direct_result, "generator"),
        monitor_highpass_hz=identification.get_corner_estimate_hz(direct_result, "monitor"),
        misfit=Estimate(1.0, 0.2).scaled(validate_misfit(direct_result, recorder.tolerances)),
    )


def build_closed_loop_response(
    recorder: Recorder,
    direct_result: IdentificationResult,
    loop: IdentificationResult,
    compression: Estimate,
    small_signal_gain: Estimate | None,
) -> LoopResponse:
    """Return the result for a closed loop, without leakage. `small_signal_gain` is the small signal's relative excess
    gain.
    """
    model = replace(loop.model, loop=loop.model.loop.trim_taps())
    conditions = loop.records[0].conditions
    misfit = validate_misfit(loop, recorder.tolerances)
    direct_response = build_direct_response(recorder, direct_result)
    relative_gain = Estimate(1.0, loop.fit.get_estimate("loop").error / abs(conditions.loop_rad)).add_uncertainty(
        misfit
    )
    if small_signal_gain:
        if small_signal_gain.exceeds(recorder.tolerances.max_gain_disagreement):
            raise UnmeasurableError(
                f"the large-signal and small-signal loop gains differ by {small_signal_gain.value:.1%} "
                f"{recorder.tolerances.format_limits('max_gain_disagreement')}"
            )
        disagreement = math.sqrt(max(small_signal_gain.value**2 - small_signal_gain.error**2, 0))
        relative_gain = relative_gain.average_with(
            Estimate(1 + small_signal_gain.value, small_signal_gain.error)
        ).add_uncertainty(disagreement / 2)
    relative_gain = relative_gain.add_uncertainty(
        direct_response.rf_rad_per_v.error / direct_response.rf_rad_per_v.value,
        _estimate_compression_error(compression, misfit),
    )
    delay_s, response_s, step_misfit = model.loop.fit_first_order()
    time_error_s = _estimate_time_error_s(response_s, step_misfit, model.interval_s)
    return LoopResponse(
        swing_v=direct_response.swing_v,
        rf_rad_per_v=direct_response.rf_rad_per_v,
        generator_highpass_hz=direct_response.generator_highpass_hz,
        monitor_highpass_hz=direct_response.monitor_highpass_hz,
        model=model,
        recorder=recorder.knowing(delay_s=delay_s, response_s=response_s),
        loop_rad_per_v=relative_gain.scaled(conditions.loop_rad_per_v),
        delay_s=Estimate(delay_s, time_error_s),
        response_s=Estimate(response_s, time_error_s),
        highpass_hz=identification.get_corner_estimate_hz(loop, "loop"),
        compression_per_rad2=compression,
        misfit=Estimate(misfit, 0.2 * misfit),
    )


def _estimate_compression_error(compression: Estimate, misfit: float) -> float:
    """Return the relative error of κ due to compression, from which model error at slot edges is indistinguishable."""
    return _GAIN_PER_COMPRESSION * min(compression.value, 15 * misfit)


def _estimate_time_error_s(response_s: float, step_misfit: float, interval_s: float) -> float:
    """Return the error of τ and of T. A second pole appears as delay, and changes the step's shape only to second order."""
    unresolved_pole_s = response_s * min(2.4 * math.sqrt(max(step_misfit - _NOISE_STEP_MISFIT, 0)), 0.5)
    return math.hypot(unresolved_pole_s, 0.03 * interval_s * max(2 * interval_s / response_s, 1))
