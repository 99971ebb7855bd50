"""Identification of the generator, loop and monitor responses from folded records. Each is a free list of taps.

With the loop open, the nonlinearity of the fringe between generator and monitor separates their responses. With both
known, the remaining closed-loop response is attributed to the loop.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from labrc_calibration.acquisition.folding import BINS_PER_SLOT
from labrc_calibration.acquisition.staircase import SETTLED_SYMBOLS
from labrc_calibration.estimates import Estimate
from labrc_calibration.fitting import FitParameter, FitResult, ParameterValues, fit_parameters
from labrc_calibration.modulator.averaged_record import AveragedRecord
from labrc_calibration.modulator.model import RigModel
from labrc_calibration.modulator.response import Response
from labrc_calibration.modulator.surface import HARMONIC_PRIOR_STDS

_NOISE_FLOOR = 5e-4  # This is a fraction of the swing, per bin.
_CORNERS_RAD_PER_PERIOD = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_MIN_CORNER_RAD_PER_PERIOD = 0.04
_DC_PARAMETER_NAMES = ("phase", "swing", "loop", "compression")
_SCAN_PHASE_COUNT = 16
_FIXED_CORNER_ERROR = 0.03
_COMPRESSION_SIGMAS = 2.0  # Compression below this many standard deviations is set to zero.

ModelUpdate = Callable[[RigModel, ParameterValues], RigModel]


@dataclass(frozen=True)
class _TapGroups:
    """A grouping of taps. Each is fitted alone where the response changes quickly, and in growing groups along its tail."""

    widths: tuple[int, ...]
    precursor_count: int  # `precursor_count` is the number of taps before the expected start of the response.
    # `smoothing_kernel` smooths each change, because the data cannot resolve alternation between adjacent taps.
    smoothing_kernel: tuple[float, ...] = (1.0,)

    def build_parameter(self) -> FitParameter:
        prior_stds = np.where(np.array(self.widths) == 1, 0.15, 0.02)
        return FitParameter(np.zeros(len(self.widths)), 4e-3, prior_stds, allows_approximation=True)

    def apply_changes(self, initial: Response, changes: np.ndarray) -> Response:
        taps = np.convolve(np.repeat(changes / self.widths, self.widths), self.smoothing_kernel, "same")
        initial_taps = initial.taps[: taps.size - self.precursor_count]
        taps[self.precursor_count : self.precursor_count + len(initial_taps)] += initial_taps
        first_s = initial.first_s - self.precursor_count * initial.interval_s
        return replace(initial, taps=tuple((taps / taps.sum()).tolist()), first_s=first_s)


_DIRECT_TAPS = _TapGroups((2, *[1] * 17, 2, 2, 2, 4, 4, 8, 12), precursor_count=5, smoothing_kernel=(0.15, 0.7, 0.15))
_LOOP_TAPS = _TapGroups((3, *[1] * 19, 2, 2, 2, 4, 4, 8, 12), precursor_count=8, smoothing_kernel=(0.25, 0.5, 0.25))


@dataclass(frozen=True)
class IdentificationResult:
    model: RigModel
    records: tuple[AveragedRecord, ...]
    fit: FitResult


def fit_records(
    model: RigModel,
    records: Sequence[AveragedRecord],
    parameters: dict[str, FitParameter],
    update_model: ModelUpdate,
    is_approximate: bool = False,
) -> IdentificationResult:
    """Fit `parameters`, which `update_model` applies to `model`, and each record's phase, swing, zero and timing.

    The parameter "loop" is the loop gain in radians at the first record's swing. The fitted phase is the mean phase
    including feedback, because a record constrains that best.
    """
    reference_swing_v = records[0].conditions.swing_v
    mean_lights, mean_phases = zip(*(_solve_mean_light_and_phase(model, record) for record in records), strict=True)

    def apply_values(values: ParameterValues) -> tuple[RigModel, list[AveragedRecord]]:
        updated_model = update_model(model, values)
        updated_records = []
        for record_index, record in enumerate(records):
            prior_conditions = record.conditions
            swing_v = prior_conditions.swing_v * float(values["swing"][record_index])
            rad_per_v = (
                float(values["loop"][0]) / reference_swing_v if "loop" in values else prior_conditions.loop_rad_per_v
            )
            phase_rad = float(
                values["phase"][record_index]
                - updated_model.compute_steady_feedback(mean_lights[record_index], rad_per_v * swing_v)
            )
            zero_v = prior_conditions.zero_v + reference_swing_v * float(values["zero"][record_index])
            time_offset_s = (
                record.time_offset_s + record.folded.bin_s * float(values["time_offset"][record_index])
                if "time_offset" in values
                else record.time_offset_s
            )
            conditions = replace(
                prior_conditions, phase_rad=phase_rad, swing_v=swing_v, zero_v=zero_v, loop_rad_per_v=rad_per_v
            )
            updated_records.append(replace(record, conditions=conditions, time_offset_s=time_offset_s))
        return updated_model, updated_records

    def compute_residuals(values: ParameterValues, is_approximate: bool = is_approximate) -> np.ndarray:
        updated_model, updated_records = apply_values(values)
        return (
            np.concatenate([record.compute_residuals_v(updated_model, is_approximate) for record in updated_records])
            / reference_swing_v
        )

    parameters = {
        "phase": FitParameter(mean_phases, 4e-3, allows_approximation=True),
        "swing": FitParameter(np.ones(len(records)), 4e-3, allows_approximation=True),
        "zero": FitParameter(np.zeros(len(records)), 4e-3, allows_approximation=True),
        **parameters,
    }
    if model.coupling_s:  # A slow high-pass filter does not settle in the approximate model.
        parameters |= {
            name: replace(parameters[name], allows_approximation=False)
            for name in _DC_PARAMETER_NAMES
            if name in parameters
        }
    fit_result = fit_parameters(
        compute_residuals, parameters, _NOISE_FLOOR, lambda values: compute_residuals(values, True)
    )
    updated_model, updated_records = apply_values(fit_result.values)
    return IdentificationResult(updated_model, tuple(updated_records), fit_result)


def build_time_offset_parameters(records: Sequence[AveragedRecord]) -> dict[str, FitParameter]:
    return {"time_offset": FitParameter(np.zeros(len(records)), 0.05, prior_std=0.5, allows_approximation=True)}


def build_loop_gain_parameter(record: AveragedRecord, prior_std: float = math.inf) -> dict[str, FitParameter]:
    return {"loop": FitParameter(record.conditions.loop_rad, 4e-3, prior_std, allows_approximation=True)}


def keep_model(model: RigModel, values: ParameterValues) -> RigModel:
    return model


def _solve_mean_light_and_phase(model: RigModel, record: AveragedRecord) -> tuple[float, float]:
    phase_rad = record.conditions.phase_rad
    light = 0.5
    for _ in range(20):
        mean_rad = phase_rad + float(model.compute_steady_feedback(light, record.conditions.loop_rad))
        light += 0.5 * (record.compute_mean_light(model, mean_rad) - light)
    return light, phase_rad + float(model.compute_steady_feedback(light, record.conditions.loop_rad))


def fit_ports(model: RigModel, record: AveragedRecord, rf_error: float) -> IdentificationResult:
    """Fit the generator and monitor responses, starting from `model`. The loop and the generator's corner are fixed."""
    return fit_records(
        model,
        [record],
        _build_port_parameters(rf_error) | _build_corner_parameters(model, "monitor"),
        _apply_port_values,
    )


def _build_port_parameters(rf_error: float) -> dict[str, FitParameter]:
    rf_parameter = FitParameter(1.0, 4e-3, prior_std=rf_error, allows_approximation=True)
    return {"generator": _DIRECT_TAPS.build_parameter(), "monitor": _DIRECT_TAPS.build_parameter(), "rf": rf_parameter}


def _apply_port_values(model: RigModel, values: ParameterValues) -> RigModel:
    model = replace(
        model,
        rf_rad_per_v=model.rf_rad_per_v * float(values["rf"][0]),
        generator=_DIRECT_TAPS.apply_changes(model.generator, values["generator"]),
        monitor=_DIRECT_TAPS.apply_changes(model.monitor, values["monitor"]),
    )
    return _apply_corner_values(model, values)


def fit_direct_path(
    model: RigModel, record: AveragedRecord, rf_error: float, is_ac_coupled: bool
) -> IdentificationResult:
    """Run `fit_ports` on an open-loop record, and also fit the AC coupling of the generator and the monitor."""
    if is_ac_coupled:
        model = select_best_corner(model, record, "monitor")
    fit_result = fit_ports(model, record, rf_error)

    corner_hz = _estimate_generator_corner_hz(fit_result.model, fit_result.records[0])
    if not corner_hz:
        return fit_result
    # Droop in the staircase caused the gain of the RF port to be underestimated.
    droop = math.exp(-2 * math.pi * corner_hz * SETTLED_SYMBOLS * record.folded.periodic_frame.frame.layout.slot_s)
    model = replace(
        model, rf_rad_per_v=model.rf_rad_per_v / droop, generator=replace(model.generator, highpass_hz=corner_hz)
    )
    parameters = {
        name: replace(parameter, initial=fit_result.fit.values[name], prior_mean=parameter.initial)
        for name, parameter in _build_port_parameters(rf_error).items()
    }
    parameters["rf"] = FitParameter(
        1.0, 4e-3, prior_std=math.hypot(rf_error, (1 - droop) / 4), allows_approximation=True
    )
    return fit_records(
        model,
        fit_result.records,
        parameters | _build_corner_parameters(model, "generator", "monitor"),
        _apply_port_values,
    )


def _estimate_generator_corner_hz(model: RigModel, record: AveragedRecord) -> float:
    """Return the generator's high-pass corner, or zero if the record shows no AC coupling before the modulator."""

    def update_model(model: RigModel, values: ParameterValues) -> RigModel:
        corner_hz = max(float(values["rad per period"][0]), -0.05) / (2 * math.pi * record.period_s)
        return _apply_corner_values(replace(model, generator=replace(model.generator, highpass_hz=corner_hz)), values)

    parameters = {
        "rad per period": FitParameter(_MIN_CORNER_RAD_PER_PERIOD / 2, 0.02),
        **_build_corner_parameters(model, "monitor"),
    }
    fit_result = fit_records(
        update_model(model, {"rad per period": np.array([_MIN_CORNER_RAD_PER_PERIOD / 2])}),
        [record],
        parameters,
        update_model,
    )
    corner_estimate = fit_result.fit.get_estimate("rad per period")
    is_coupled = corner_estimate.value > max(_MIN_CORNER_RAD_PER_PERIOD, 5 * corner_estimate.error)
    return fit_result.model.generator.highpass_hz if is_coupled else 0.0


def estimate_initial_loop(
    model: RigModel, record: AveragedRecord, delay_s: float, delay_uncertainty_s: float
) -> IdentificationResult:
    """Fit an initial first-order, DC-coupled loop near `delay_s`. `record.conditions` must not include feedback."""
    record, residuals_v = _fit_without_feedback(model, record)
    bin_s = record.folded.bin_s
    # Feedback changes the light in proportion to the fringe's slope, so weight the correlation by that slope.
    perturbed_v = record.replace_conditions(phase_rad=record.conditions.phase_rad + 0.01).predict(
        model, is_approximate=True
    )
    predicted_v = record.predict(model, is_approximate=True)
    weighted_spectrum = np.fft.rfft(residuals_v * (perturbed_v - predicted_v))
    light = (predicted_v - predicted_v.mean()) / record.conditions.swing_v
    correlations = np.fft.irfft(weighted_spectrum * np.fft.rfft(light).conj(), light.size)
    lags = np.arange(
        max(round((delay_s - delay_uncertainty_s) / bin_s), 2 * BINS_PER_SLOT),
        round((delay_s + delay_uncertainty_s) / bin_s),
    )
    lag = lags[np.abs(correlations.take(lags, mode="wrap")).argmax()]
    feedback_sign = math.copysign(1, correlations[lag % light.size])

    def update_model(model: RigModel, values: ParameterValues) -> RigModel:
        response_s = bin_s * math.exp(min(max(values["response"][0], -3), 3))
        return replace(
            model, loop=Response.create_first_order(bin_s * values["group_delay"][0] - response_s, response_s, bin_s)
        )

    model = update_model(model, {"group_delay": np.array([lag + 0.5]), "response": np.array([0.7])})
    mean_light = record.compute_mean_light(model, record.conditions.phase_rad)
    candidate_records = [
        record.replace_conditions(
            loop_rad_per_v=feedback_sign * kappa / record.conditions.swing_v,
            phase_rad=record.conditions.phase_rad
            - float(model.compute_steady_feedback(mean_light, feedback_sign * kappa)),
        )
        for kappa in (0.1, 0.3, 0.5, 0.8, 1.1, 1.5)
    ]
    record = min(
        candidate_records,
        key=lambda candidate_record: candidate_record.compute_residual_std_v(model, is_approximate=True),
    )
    parameters = {
        "group_delay": FitParameter(lag + 0.5, 0.05, prior_std=4),
        "response": FitParameter(0.7, 0.02, prior_std=1.5),
    }
    return fit_records(
        model, [record], parameters | build_loop_gain_parameter(record), update_model, is_approximate=True
    )


def _fit_without_feedback(model: RigModel, record: AveragedRecord) -> tuple[AveragedRecord, np.ndarray]:
    """Return `record` at its best-fitting mean phase, and the residuals. Feedback lowers the contrast but not the swing."""
    best_candidate = (math.inf, record, np.empty(0))
    for phase_rad in np.pi * np.arange(_SCAN_PHASE_COUNT) / _SCAN_PHASE_COUNT:
        trial_record = record.replace_conditions(phase_rad=float(phase_rad))
        predicted_v = trial_record.predict(model, is_approximate=True)
        centred_v = predicted_v - predicted_v.mean()
        contrast = min(max(float(centred_v @ record.folded.volts / (centred_v @ centred_v)), 0.2), 1.05)
        residuals_v = record.folded.volts - record.folded.volts.mean() - contrast * centred_v
        zero_v = trial_record.conditions.zero_v + float(record.folded.volts.mean() - predicted_v.mean())
        if residuals_v.var() < best_candidate[0]:
            best_candidate = (float(residuals_v.var()), trial_record.replace_conditions(zero_v=zero_v), residuals_v)
    return best_candidate[1], best_candidate[2]


def fit_loop(
    model: RigModel, records: Sequence[AveragedRecord], is_corner_known: bool = False
) -> tuple[IdentificationResult, Estimate]:
    """Fit the loop's taps, gain and high-pass corner. Return the result and the amplifier's compression with its error."""
    # Fit the corner alone first, because its initial value may be inaccurate.
    if model.loop.highpass_hz and not is_corner_known:
        corner_parameters = {"loop corner": FitParameter(0.0, 0.02, prior_std=3.0)}
        fit_result = fit_records(
            model, records, corner_parameters | build_loop_gain_parameter(records[0]), _apply_corner_values
        )
        model, records = fit_result.model, fit_result.records

    def update_model(model: RigModel, values: ParameterValues) -> RigModel:
        compression = max(float(values["compression"][0]), -0.3)
        model = replace(model, loop=_LOOP_TAPS.apply_changes(model.loop, values["taps"]), compression=compression)
        return _apply_corner_values(model, values)

    parameters = {
        "taps": _LOOP_TAPS.build_parameter(),
        **build_time_offset_parameters(records),
        **build_loop_gain_parameter(records[0]),
        **({} if is_corner_known else _build_corner_parameters(model, "loop")),
    }
    parameters["compression"] = FitParameter(
        model.compression, 0.01, prior_std=0.1, prior_mean=0.0, allows_approximation=True
    )
    fit_result = fit_records(model, records, parameters, update_model)
    compression = fit_result.fit.get_estimate("compression")
    if compression.value > _COMPRESSION_SIGMAS * compression.error:
        return fit_result, compression
    # Fix the compression at zero: its noise would dominate the error of κ, and amplifiers rarely expand.
    linear_result = fit_records(
        replace(fit_result.model, compression=0.0),
        fit_result.records,
        build_loop_gain_parameter(fit_result.records[0]),
        keep_model,
    )
    return replace(linear_result, fit=fit_result.fit), Estimate(
        0.0, math.hypot(compression.error, compression.value / 2)
    )


def fit_fringe(model: RigModel, record: AveragedRecord, is_rf_given: bool) -> IdentificationResult:
    """Fit the fringe harmonics, for a rig on which no bias sweep has measured them."""

    def update_model(model: RigModel, values: ParameterValues) -> RigModel:
        cos_4, sin_4, cos_6, sin_6 = values["harmonics"].tolist()
        rf_rad_per_v = model.rf_rad_per_v * float(values["rf"][0])
        return replace(model, harmonics=(cos_4, sin_4, cos_6, sin_6), rf_rad_per_v=rf_rad_per_v)

    # A partial fringe does not constrain the harmonics.
    prior_stds = np.multiply(HARMONIC_PRIOR_STDS, 1e-4 if is_rf_given else 1.0)
    parameters = {
        "harmonics": FitParameter(model.harmonics, 2e-3, prior_stds, prior_mean=0.0, allows_approximation=True),
        "rf": FitParameter(1.0, 4e-3, 1e-5 if is_rf_given else 0.03, allows_approximation=True),
    }
    return fit_records(
        model,
        [record],
        parameters | (build_loop_gain_parameter(record) if record.conditions.loop_rad else {}),
        update_model,
    )


def refit_with_corners(model: RigModel, record: AveragedRecord, coupled_model: RigModel) -> IdentificationResult:
    """Refit with the high-pass corners of `coupled_model`. Phase attributed to DC feedback may belong to the bias."""
    if coupled_model.loop.highpass_hz and not model.loop.highpass_hz:
        record = record.replace_conditions(phase_rad=_solve_mean_light_and_phase(model, record)[1])
    return fit_records(
        coupled_model, [record], build_loop_gain_parameter(record) if record.conditions.loop_rad else {}, keep_model
    )


def select_best_corner(model: RigModel, record: AveragedRecord, port: str) -> RigModel:
    corners_hz = np.array(_CORNERS_RAD_PER_PERIOD) / (2 * math.pi * record.period_s)
    candidate_models = [
        replace(model, **{port: replace(getattr(model, port), highpass_hz=corner_hz)})
        for corner_hz in corners_hz.tolist()
    ]
    return min(candidate_models, key=record.compute_residual_std_v)


def get_corner_estimate_hz(fit_result: IdentificationResult, port: str) -> Estimate:
    corner_hz = getattr(fit_result.model, port).highpass_hz
    is_fitted = f"{port} corner" in fit_result.fit.values
    return Estimate(
        corner_hz,
        corner_hz * (fit_result.fit.get_estimate(f"{port} corner").error if is_fitted else _FIXED_CORNER_ERROR),
    )


def _build_corner_parameters(model: RigModel, *ports: str) -> dict[str, FitParameter]:
    return {
        f"{port} corner": FitParameter(0.0, 0.02, prior_std=1.0) for port in ports if getattr(model, port).highpass_hz
    }


def _apply_corner_values(model: RigModel, values: ParameterValues) -> RigModel:
    for port in ("generator", "loop", "monitor"):
        if f"{port} corner" in values:
            response = getattr(model, port)
            corner_hz = response.highpass_hz * math.exp(min(max(values[f"{port} corner"][0], -3), 3))
            model = replace(model, **{port: replace(response, highpass_hz=corner_hz)})
    return model
