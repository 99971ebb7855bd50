"""Verification that the optical power and the phase were stable throughout a record, with diagnosis of any change."""

import math
from dataclasses import replace

import numpy as np

from labrc_calibration.acquisition.recorder import AlignedRecord
from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.acquisition.slot_means import compute_slot_means
from labrc_calibration.estimates import Estimate, wrap_phase
from labrc_calibration.modulator.model import Conditions, Prediction, RigModel
from labrc_calibration.modulator.noise_model import NoiseModel
from labrc_calibration.modulator.pilots import PilotMeasurement
from labrc_calibration.tolerances import Tolerances
from labrc_calibration.validation.change_detection import (
    NOISE_SUM_LENGTH,
    ChangePoint,
    ResidualTolerance,
    find_change_point,
)

_MIN_PERSISTENT_CHANGE = 0.005  # This is in radians or a fraction of the power. It is used only to name the cause.
_FITTED_SLOTS = 8192  # This many slots of the body are fitted in addition to both pilots.
_DIFFERENCE_LAG_SLOTS = 37
_NOISE_BLOCK_SLOTS = 256
_MAX_NOISE_BLOCK_COUNT = 128
# This fraction of the model's RMS error may appear as a bias when the input statistics change.
_MODEL_BIAS_FRACTION = 0.25
_MAX_ACCURATE_DRIVE_RAD = 0.7  # This is an RMS value. A larger drive crosses whole fringes within a slot edge.
_MODEL_ERROR_PER_RAD = 0.04  # This is a fraction of the swing per radian above _MAX_ACCURATE_DRIVE_RAD.
_QUANTIZATION_SIGMAS = 3.5  # This equals one ADC code.


def check_stability(
    aligned_record: AlignedRecord,
    model: RigModel,
    pilots: tuple[PilotMeasurement, PilotMeasurement],
    noise_model: NoiseModel,
    tolerances: Tolerances,
) -> Rejection | None:
    """Return a rejection that names the cause if the record has a step, a dropout or excessive drift."""
    layout = aligned_record.frame.layout
    # One of the pilots may be corrupted.
    conditions = min(pilots, key=lambda pilot: pilot.misfit.value).conditions
    swing_v = conditions.swing_v
    drive_v = aligned_record.frame.volts[:-1]
    measured_v = compute_slot_means(aligned_record, -layout.body_start, drive_v.size)
    bins_per_slot = model.choose_coarse_bin_count(layout.slot_s)
    prediction = model.predict(conditions, drive_v, layout.slot_s, bins_per_slot, measured_v, by_slot=True)

    residuals = _compute_residuals(measured_v, prediction, layout.lead_slots, layout.pilot_slots)
    residuals /= swing_v
    slopes = prediction.slopes[layout.lead_slots : -1]
    allowance = _build_allowance(aligned_record, model, conditions, noise_model, residuals, slopes)
    excess_rad = max(abs(model.rf_rad_per_v) * float(drive_v.std()) - _MAX_ACCURATE_DRIVE_RAD, 0)
    allowance = replace(allowance, model_error=allowance.model_error + _MODEL_ERROR_PER_RAD * min(excess_rad, 1))
    change_point = find_change_point(residuals, slopes, allowance, tolerances)

    phase_change_rad, power_change = _compute_pilot_change(*pilots, noise_model)
    exceeded_keys = []
    if change_point:
        exceeded_keys += ["max_level_step", "max_step_sigmas", "max_block_step_sigmas", "max_fluctuation"]
    if phase_change_rad.exceeds(tolerances.max_phase_drift_rad):
        exceeded_keys.append("max_phase_drift_rad")
    if power_change.exceeds(tolerances.max_power_drift):
        exceeded_keys.append("max_power_drift")
    if exceeded_keys:
        cause = _describe_cause(change_point, phase_change_rad, power_change, layout.slot_s)
        if excess_rad:
            cause += (
                ". If those have no fault, lower γ: labrc's model of this rig may be inaccurate for a drive of "
                "this amplitude"
            )
        return Rejection(f"{cause} {tolerances.format_limits(*exceeded_keys)}", may_be_noise=True)
    return None


def _build_allowance(
    aligned_record: AlignedRecord,
    model: RigModel,
    conditions: Conditions,
    noise_model: NoiseModel,
    residuals: np.ndarray,
    slopes: np.ndarray,
) -> ResidualTolerance:
    layout = aligned_record.frame.layout
    swing_v = abs(conditions.swing_v)
    median_noise_std, upper_noise_std = _estimate_noise(residuals, layout.pilot_slots)
    detector_noise = noise_model.noise_v / swing_v / math.sqrt(aligned_record.alignment.samples_per_slot)
    model_error = _MODEL_BIAS_FRACTION * math.sqrt(max(median_noise_std**2 - detector_noise**2, 0))
    model_error += _QUANTIZATION_SIGMAS * aligned_record.estimate_quantization_error_v() / swing_v
    # A model fed with the measured light treats the noise and mains hum in it as feedback.
    feedback_factor = max(float(np.abs(1 - conditions.loop_rad * _sample_blocks(slopes).mean(axis=1)).max()), 1)
    residual_sums = _sample_blocks(residuals).reshape(-1, NOISE_SUM_LENGTH).sum(axis=1).reshape(-1, 2)
    block_noise = float(np.quantile(np.abs(np.diff(residual_sums)), 0.68)) / math.sqrt(2 * NOISE_SUM_LENGTH)
    return ResidualTolerance(
        upper_noise_std,
        min(max(1.15 * block_noise, detector_noise), upper_noise_std),
        model_error,
        feedback_lag=model.loop.first_s / layout.slot_s,
        feedback_factor=feedback_factor,
        max_fluctuation=lambda slot_count: noise_model.compute_max_change(
            slot_count * layout.slot_s, swing_v / feedback_factor
        ),
    )


def _sample_blocks(values: np.ndarray) -> np.ndarray:
    """Return blocks of `values` that are evenly spaced over the whole record."""
    blocks = values[: values.size // _NOISE_BLOCK_SLOTS * _NOISE_BLOCK_SLOTS].reshape(-1, _NOISE_BLOCK_SLOTS)
    return blocks[:: len(blocks) // _MAX_NOISE_BLOCK_COUNT + 1]


def _describe_cause(
    change_point: ChangePoint | None, phase_change_rad: Estimate, power_change: Estimate, slot_s: float
) -> str:
    """Return the error message. A persistent change appears between the pilots, which separate power from phase for any
    input.
    """
    time_text = (
        f"about {1e3 * change_point.index * slot_s:.3g} ms into the record" if change_point else "during the record"
    )
    if power_change.exceeds(_MIN_PERSISTENT_CHANGE) and abs(power_change.value) > 2 * abs(phase_change_rad.value):
        direction = "fell" if power_change.value < 0 else "rose"
        return (
            f"the light {direction} by {abs(power_change.value):.1%} {time_text}: check the fibres, the "
            "polarisation and the laser"
        )
    if phase_change_rad.exceeds(_MIN_PERSISTENT_CHANGE):
        return (
            f"the modulator's phase stepped by {abs(phase_change_rad.value):.3f} rad {time_text}: check its bias "
            "and temperature"
        )
    event_text = (
        "there was a dropout of the light"
        if change_point and change_point.residual < 0
        else "the light or the phase jumped briefly"
    )
    return f"{event_text} {time_text}: check the connectors, the laser and the cables"


def _compute_pilot_change(
    first_pilot: PilotMeasurement, second_pilot: PilotMeasurement, noise_model: NoiseModel
) -> tuple[Estimate, Estimate]:
    """Return the phase change in radians and the relative power change from `first_pilot` to `second_pilot`."""
    phase_change_rad = Estimate(
        wrap_phase(second_pilot.conditions.phase_rad - first_pilot.conditions.phase_rad), first_pilot.phase_error_rad
    )
    swing_ratio = second_pilot.conditions.swing_v / first_pilot.conditions.swing_v
    power_change = Estimate(
        swing_ratio - 1, swing_ratio * math.hypot(first_pilot.swing_error, second_pilot.swing_error)
    )
    return (
        phase_change_rad.add_uncertainty(second_pilot.phase_error_rad, math.sqrt(2) * noise_model.phase_wander_rad),
        power_change.add_uncertainty(math.sqrt(2) * noise_model.power_wander),
    )


def _compute_residuals(measured_v: np.ndarray, prediction: Prediction, lead_slots: int, pilot_slots: int) -> np.ndarray:
    """Return the residuals of one linear fit to the whole record, which removes any constant calibration error.

    Terms for the adjacent slots absorb the error caused by the model's coarse bins.
    """
    light_v = measured_v[lead_slots:-1]
    predicted_v = prediction.volts
    regressors = [
        predicted_v[lead_slots:-1],
        prediction.slopes[lead_slots:-1],
        predicted_v[lead_slots - 1 : -2],
        predicted_v[lead_slots + 1 :],
    ]
    difference_count = light_v.size - _DIFFERENCE_LAG_SLOTS
    random_indices = np.random.default_rng(0).integers(difference_count, size=min(_FITTED_SLOTS, difference_count))
    fit_indices = np.concatenate(
        [np.arange(pilot_slots), random_indices, np.arange(difference_count - pilot_slots, difference_count)]
    )
    # Fit differences, because mains hum would bias the fit wherever the input level changes.
    differences = np.array(
        [
            regressor[fit_indices + _DIFFERENCE_LAG_SLOTS] - regressor[fit_indices]
            for regressor in (*regressors, light_v)
        ],
        dtype=float,
    )
    moments = np.einsum("in,jn", differences[:-1], differences)
    residuals = light_v.copy()
    for coefficient, regressor in zip(
        np.linalg.lstsq(moments[:, :-1], moments[:, -1])[0].tolist(), regressors, strict=True
    ):
        residuals -= coefficient * regressor
    residuals -= residuals[fit_indices].mean()
    return residuals


def _estimate_noise(residuals: np.ndarray, pilot_slots: int) -> tuple[float, float]:
    """Return the residual standard deviation of a typical block and of a noisy block. Model error depends on the input.

    The pilots have full amplitude, so the model error is rarely larger elsewhere. One pilot may be corrupted, but not
    both.
    """
    pilot_std = float(min(residuals[:pilot_slots].std(), residuals[-pilot_slots:].std()))
    median_std, upper_quantile_std = np.quantile(_sample_blocks(residuals).std(axis=1), [0.5, 0.85]).tolist()
    return max(pilot_std, median_std), max(pilot_std, upper_quantile_std)
