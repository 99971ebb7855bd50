"""Pilot levels for a modulator, and estimation of its phase and optical power from a pilot."""

import math
from dataclasses import dataclass, replace

import numpy as np

from labrc_calibration.acquisition.frames import PILOT_SYMBOLS, PilotLevels
from labrc_calibration.acquisition.recorder import AlignedRecord
from labrc_calibration.acquisition.slot_means import compute_slot_means
from labrc_calibration.compiling import compile_cached
from labrc_calibration.estimates import Estimate
from labrc_calibration.fitting import FitParameter, ParameterValues, fit_parameters
from labrc_calibration.modulator.model import Conditions, RigModel

_MAX_PILOT_LENGTH_FACTOR = 8
_MAX_BINS_PER_SLOT = 32
_HISTORY_ROUND_TRIPS = 3
_COUPLING_TIME_CONSTANTS = 7
_EDGE_UNCERTAINTY_BINS = 0.3  # The position of an edge may be wrong by this fraction of a bin.
_OSCILLATION_GAIN = 0.98
# Other phases are scanned if the residual at the expected phase exceeds this fraction of the signal variance.
_PHASE_SCAN_THRESHOLD = 0.25
_SCAN_PHASE_COUNT = 12


def build_pilot_levels(rf_rad_per_v: float, limit_v: float) -> PilotLevels:
    """Return three levels a third of a fringe period apart, which have the same contrast at every bias.

    If `limit_v` does not allow that spacing, the pilots are lengthened.
    """
    amplitude_rad = min(math.pi / 3, limit_v * abs(rf_rad_per_v))
    volts = min(amplitude_rad / abs(rf_rad_per_v), limit_v) * np.array([-1, 0, 1])
    length_factor = min(math.ceil((1 - math.cos(2 * amplitude_rad)) ** -2), _MAX_PILOT_LENGTH_FACTOR)
    return PilotLevels(volts, np.exp(2j * (volts * rf_rad_per_v)), length_factor * PILOT_SYMBOLS)


@dataclass(frozen=True)
class PilotMeasurement:
    conditions: Conditions  # `conditions` is fitted to the pilot.
    phase_error_rad: float
    swing_error: float  # `swing_error` is a relative error.
    offset_samples: Estimate  # `offset_samples` is the pilot's delay relative to the alignment.
    # `extra_loop_rad` is the fitted loop gain minus the calibrated gain at the fitted swing.
    extra_loop_rad: Estimate
    misfit: Estimate  # `misfit` is the residual variance in excess of white noise, in swing².
    explained_variance: float  # The unit is swing².


def fit_pilot(
    aligned_record: AlignedRecord, pilot_index: int, model: RigModel, expected: Conditions, noise_v: float
) -> PilotMeasurement:
    """Fit `model` to the first (`pilot_index` 0) or second (1) pilot. Over a pilot, mains hum acts as an offset or as
    noise.
    """
    pilot_segment = _PilotSegment(aligned_record, pilot_index, model, expected)
    initial_conditions = pilot_segment.estimate_initial_conditions()
    weights = pilot_segment.compute_weights(initial_conditions, noise_v)

    def build_conditions(values: ParameterValues) -> Conditions:
        swing_v = expected.swing_v * float(values["light"][0])
        zero_v = initial_conditions.zero_v + expected.swing_v * float(values["zero"][0])
        extra_rad_per_v = float(values["loop"][0]) / swing_v if "loop" in values else 0.0
        return Conditions(float(values["phase"][0]), swing_v, zero_v, expected.loop_rad_per_v + extra_rad_per_v)

    def compute_residuals(values: ParameterValues) -> np.ndarray:
        return weights * pilot_segment.compute_residuals(build_conditions(values), *values["edges"].tolist())

    parameters = {
        "phase": FitParameter(initial_conditions.phase_rad, 2e-3),
        "light": FitParameter(initial_conditions.swing_v / expected.swing_v, 2e-3),
        "zero": FitParameter(0.0, 2e-3),
        # Fit a time shift and a smoothing, so that the swing is determined by the settled samples.
        "edges": FitParameter(
            [0.0, 0.0],
            0.05,
            prior_std=[0.2 * pilot_segment.bins_per_slot * aligned_record.frame.layout.slots_per_symbol, 1.0],
        ),
    }
    fit_result = fit_parameters(compute_residuals, parameters, noise_floor=1e-4)
    parameters = {name: replace(parameter, initial=fit_result.values[name]) for name, parameter in parameters.items()}
    loop_fit = fit_parameters(
        compute_residuals, parameters | {"loop": FitParameter(0.0, 5e-3, prior_std=1.0)}, 1e-4, max_iteration_count=1
    )

    fitted_conditions = build_conditions(fit_result.values)
    residuals = fit_result.residuals / weights
    light_estimate = fit_result.get_estimate("light")
    signal_variance = float(pilot_segment.volts.var()) / expected.swing_v**2
    # Quantisation error does not average out, because a pilot has only three levels.
    quantization_error = (
        aligned_record.estimate_quantization_error_v() / max(float(pilot_segment.volts.std()), 1e-12) / 2
    )
    # White noise cancels in the mean product of adjacent samples, but model error does not.
    misfit = Estimate(
        float(np.mean(residuals[1:] * residuals[:-1])), float(residuals.var()) / math.sqrt(residuals.size)
    )
    return PilotMeasurement(
        fitted_conditions,
        math.hypot(fit_result.get_estimate("phase").error, quantization_error / 2),
        math.hypot(light_estimate.error / max(abs(light_estimate.value), 1e-9), quantization_error),
        fit_result.get_estimate("edges").scaled(
            aligned_record.alignment.samples_per_slot / pilot_segment.bins_per_slot
        ),
        loop_fit.get_estimate("loop").add_uncertainty(quantization_error * abs(fitted_conditions.loop_rad)),
        misfit,
        max(signal_variance - float(residuals.var()), 0.0),
    )


def may_oscillate(model: RigModel, conditions: Conditions) -> bool:
    return abs(conditions.loop_rad) * model.loop.peak_gain > _OSCILLATION_GAIN


def _compute_highpass_states(
    aligned_record: AlignedRecord, slot: int, model: RigModel, expected: Conditions
) -> np.ndarray | None:
    """Return the high-pass states at `slot` of the frame. AC coupling has a much longer memory than the loop."""
    if not (slot and model.coupling_s):
        return None
    layout = aligned_record.frame.layout
    first_slot = max(slot - math.ceil(_COUPLING_TIME_CONSTANTS * model.coupling_s / layout.slot_s), 0)
    measured_v = compute_slot_means(aligned_record, first_slot - layout.body_start, slot - first_slot)
    bins_per_slot = model.choose_coarse_bin_count(layout.slot_s)
    return model.predict(
        expected, aligned_record.frame.volts[first_slot:slot], layout.slot_s, bins_per_slot, measured_v, True
    ).highpass_states


class _PilotSegment:
    """The samples of one pilot, and the drive and signal of the preceding round trips."""

    def __init__(self, aligned_record: AlignedRecord, pilot_index: int, model: RigModel, expected: Conditions) -> None:
        frame = aligned_record.frame
        layout = frame.layout
        alignment = aligned_record.alignment
        self._model = model
        self._expected = expected
        self._slot_s = layout.slot_s
        self.bins_per_slot = min(max(round(layout.slot_s / model.interval_s), 1), _MAX_BINS_PER_SLOT)
        pilot_start = frame.pilot_starts[pilot_index]
        first_slot = max(
            pilot_start
            - math.ceil(_HISTORY_ROUND_TRIPS * model.delay_s / layout.slot_s)
            - 16 * layout.slots_per_symbol,
            0,
        )
        self._highpass_states = _compute_highpass_states(aligned_record, first_slot, model, expected)
        self._drive_v = frame.volts[first_slot : pilot_start + layout.pilot_slots]
        measured_slot_count = self._drive_v.size if may_oscillate(model, expected) else pilot_start - first_slot
        self._measured_v = compute_slot_means(aligned_record, first_slot - layout.body_start, measured_slot_count)
        start_index = math.ceil(
            alignment.get_sample_position(pilot_start - layout.body_start + 2 * layout.slots_per_symbol)
        )
        stop_index = math.floor(
            alignment.get_sample_position(
                pilot_start - layout.body_start + layout.pilot_slots - 2 * layout.slots_per_symbol
            )
        )
        self.volts = aligned_record.record.volts(start_index, stop_index)
        origin_sample = alignment.get_sample_position(first_slot - layout.body_start)
        self._bin_positions = (np.arange(start_index, stop_index) - origin_sample) * (
            self.bins_per_slot / alignment.samples_per_slot
        ) - 0.5
        self._cached_prediction: tuple[Conditions, np.ndarray] | None = None

    def compute_residuals(self, conditions: Conditions, shift_bins: float, smoothing: float) -> np.ndarray:
        """Return the residuals in units of the swing."""
        return (self.volts - self._predict_volts(conditions, shift_bins, smoothing)) / self._expected.swing_v

    def estimate_initial_conditions(self) -> Conditions:
        """Return the expected phase or, if it fits poorly, the best phase on a grid, with the fitted swing and zero."""
        residual_variance, best_conditions = self._fit_scale(self._expected)
        if residual_variance > _PHASE_SCAN_THRESHOLD * self.volts.var():
            phases = self._expected.phase_rad + np.pi * np.arange(1, _SCAN_PHASE_COUNT) / _SCAN_PHASE_COUNT
            candidates = [self._fit_scale(replace(self._expected, phase_rad=float(phase))) for phase in phases]
            residual_variance, best_conditions = min(
                [(residual_variance, best_conditions), *candidates], key=lambda candidate: candidate[0]
            )
        return best_conditions

    def compute_weights(self, conditions: Conditions, noise_v: float) -> np.ndarray:
        """Return sample weights that are lower on edges, where the model is least accurate."""
        edge_uncertainty_v = self._predict_volts(conditions, _EDGE_UNCERTAINTY_BINS) - self._predict_volts(
            conditions, -_EDGE_UNCERTAINTY_BINS
        )
        noise_v = max(noise_v, 0.01 * abs(conditions.swing_v))
        return noise_v / np.hypot(noise_v, edge_uncertainty_v)

    def _fit_scale(self, conditions: Conditions) -> tuple[float, Conditions]:
        predicted_v = self._predict_volts(conditions, 0.0) - conditions.zero_v
        centred_v = predicted_v - predicted_v.mean()
        swing_scale = max(float(centred_v @ self.volts / (centred_v @ centred_v + 1e-30)), 0.01)
        residuals_v = self.volts - swing_scale * predicted_v
        return float(residuals_v.var()), replace(
            conditions, swing_v=swing_scale * conditions.swing_v, zero_v=float(residuals_v.mean())
        )

    def _predict_volts(self, conditions: Conditions, shift_bins: float, smoothing: float = 0.0) -> np.ndarray:
        if self._cached_prediction is None or self._cached_prediction[0] != conditions:
            volts = self._model.predict(
                conditions,
                self._drive_v,
                self._slot_s,
                self.bins_per_slot,
                self._measured_v,
                initial_highpass_states=self._highpass_states,
            ).volts
            self._cached_prediction = conditions, volts
        volts = self._cached_prediction[1]
        return _interpolate_bins(volts, self._bin_positions, shift_bins, smoothing)


@compile_cached(nogil=True, fastmath=True)
def _interpolate_bins(volts: np.ndarray, positions: np.ndarray, shift_bins: float, smoothing: float) -> np.ndarray:
    """Interpolate `volts` linearly at `positions` - `shift_bins`, after adding `smoothing` times the second difference."""
    interpolated_v = np.empty(positions.size)
    for sample_index in range(positions.size):
        position = min(max(positions[sample_index] - shift_bins, 1.0), volts.size - 3.0)
        bin_index = int(position)
        lower_v = volts[bin_index] + smoothing * (volts[bin_index - 1] - 2 * volts[bin_index] + volts[bin_index + 1])
        upper_v = volts[bin_index + 1] + smoothing * (
            volts[bin_index] - 2 * volts[bin_index + 1] + volts[bin_index + 2]
        )
        interpolated_v[sample_index] = lower_v + (position - bin_index) * (upper_v - lower_v)
    return interpolated_v
