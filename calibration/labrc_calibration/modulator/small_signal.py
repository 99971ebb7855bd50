"""Measurement of loop gain and phase from the response to a small random probe, independently of the pilots.

The echo of a small signal is that signal times the round-trip gain. Both come from the same generator and pass through
the same monitor, so their ratio depends on neither.
"""

import math
from dataclasses import dataclass

import numpy as np

from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.acquisition.slot_means import compute_slot_means
from labrc_calibration.estimates import Estimate, wrap_phase
from labrc_calibration.modulator.model import Conditions, RigModel

_PROBE_RAD = 0.25
_WINDOW_SLOTS = 6  # A response is summed over this many slots.
_SETTLING_ROUND_TRIPS = 3
_BINS_PER_SLOT = 8


@dataclass(frozen=True)
class SmallSignalEstimate:
    """The probe's measurements minus the model's predictions. `loop_gain` is undetermined where the fringe has no slope."""

    loop_gain: Estimate  # `loop_gain` is a relative difference.
    light: Estimate  # `light` is a relative difference.
    phase_rad: Estimate


def build_small_signal_frame(recorder: Recorder, model: RigModel, slot_count: int) -> Frame:
    """Return a probe frame with `slot_count` slots after settling, or as many as the instruments' memories hold."""
    slot_count += math.ceil(_SETTLING_ROUND_TRIPS * model.delay_s / recorder.probe_slot_s)
    amplitude_v = min(_PROBE_RAD / abs(model.rf_rad_per_v), recorder.rig.awg.config.max_v)
    return recorder.frame(
        amplitude_v
        * np.sin(np.random.default_rng(3).uniform(0, 2 * np.pi, min(slot_count, recorder.compute_max_body_slots())))
    )


def estimate_small_signal(
    aligned_record: AlignedRecord, model: RigModel, conditions: Conditions
) -> SmallSignalEstimate:
    """Apply the same regression to the record and to the prediction, so that probe amplitude and window cause no bias."""
    frame = aligned_record.frame
    layout = frame.layout
    body_slice = slice(layout.body_start, layout.body_start + frame.body_slots)
    drive_rad = frame.volts[body_slice] * model.rf_rad_per_v
    echo_slot = math.floor(model.loop.times_s[np.argmax(model.loop.step > 0.2)] / layout.slot_s)
    measured_v = compute_slot_means(aligned_record, -layout.body_start, frame.volts.size)
    regression = _Regression(drive_rad, measured_v[body_slice], echo_slot)
    # Feed the model with the measured light, because near the oscillation threshold the loop amplifies any model error.
    expected_v = model.predict(conditions, frame.volts, layout.slot_s, _BINS_PER_SLOT, measured_v, by_slot=True).volts[
        body_slice
    ]
    expected_slope, expected_curvature, expected_echo = (
        estimate.value for estimate in regression.estimate_coefficients(expected_v)
    )
    slope, curvature, echo = regression.estimate_coefficients(measured_v[body_slice])
    quantization_error_v = aligned_record.estimate_quantization_error_v()
    slope = slope.add_uncertainty(quantization_error_v / drive_rad.std())
    curvature = curvature.add_uncertainty(quantization_error_v / np.std(drive_rad**2))

    # The slope of the light is the swing times sin 2φ, and its curvature term is the swing times cos 2φ.
    phasor = complex(curvature.value, slope.value)
    phasor_ratio = phasor / complex(expected_curvature, expected_slope)
    radial_error = math.hypot(curvature.error * phasor.real, slope.error * phasor.imag) / abs(phasor) ** 2
    tangential_error = math.hypot(curvature.error * phasor.imag, slope.error * phasor.real) / abs(phasor) ** 2
    bias_per_equilibrium_rad = 1 - expected_echo if model.monitor.highpass_hz and not model.loop.highpass_hz else 1.0
    loop_gain = (echo.value / slope.value) / (expected_echo / expected_slope + 1e-30)
    loop_error = math.hypot(echo.error / (abs(expected_echo) + 1e-30), slope.error / slope.value)
    return SmallSignalEstimate(
        Estimate(loop_gain - 1, loop_error * max(abs(loop_gain), 1)),
        Estimate(abs(phasor_ratio) - 1, radial_error),
        Estimate(wrap_phase(math.atan2(phasor_ratio.imag, phasor_ratio.real) / 2), tangential_error / 2).scaled(
            bias_per_equilibrium_rad
        ),
    )


class _Regression:
    """A regression of each slot on the drive, on the squared drive, and on the signal one delay earlier.

    The delayed signal is noisy, so the equally delayed drive is its instrumental variable.
    """

    def __init__(self, drive_rad: np.ndarray, measured_v: np.ndarray, echo_slot: int) -> None:
        self._first_slot = _SETTLING_ROUND_TRIPS * (echo_slot + _WINDOW_SLOTS)
        echo_lags = range(echo_slot - 1, echo_slot + _WINDOW_SLOTS - 1)
        direct_lags = range(-1, min(_WINDOW_SLOTS - 1, echo_slot - 1))
        centred_squares = drive_rad**2 - np.mean(drive_rad**2)
        direct_terms = [
            *self._build_lagged_rows(drive_rad, direct_lags),
            *self._build_lagged_rows(centred_squares, range(3)),
        ]
        self._instrumental_variables = np.array([*direct_terms, *self._build_lagged_rows(drive_rad, echo_lags)])
        self._regressors = np.array(
            [*direct_terms, *self._build_lagged_rows(self._subtract_mean(measured_v), echo_lags)]
        )
        self._inverse = np.linalg.pinv(self._instrumental_variables @ self._regressors.T)
        self._groups = np.repeat(np.eye(3), [len(direct_lags), 3, len(echo_lags)], axis=1)

    def estimate_coefficients(self, signal_v: np.ndarray) -> list[Estimate]:
        """Return the slope in V/rad, the curvature in V/rad², and the round-trip gain."""
        (target_v,) = self._build_lagged_rows(self._subtract_mean(signal_v), range(1))
        weights = self._inverse @ (self._instrumental_variables @ target_v)
        sensitivities = self._groups @ self._inverse @ self._instrumental_variables
        standard_errors = (target_v - weights @ self._regressors).std() * np.linalg.norm(sensitivities, axis=1)
        return [
            Estimate(*value_and_error)
            for value_and_error in zip((self._groups @ weights).tolist(), standard_errors.tolist(), strict=True)
        ]

    def _subtract_mean(self, signal_v: np.ndarray) -> np.ndarray:
        return signal_v - signal_v[self._first_slot :].mean(dtype=float)

    def _build_lagged_rows(self, values: np.ndarray, lags: range) -> list[np.ndarray]:
        return [values[self._first_slot - lag : values.size - 1 - lag] for lag in lags]
