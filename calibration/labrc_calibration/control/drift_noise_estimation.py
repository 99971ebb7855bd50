"""Measurement of hum and wander at the operating point. They may occur only in the closed loop, or start after
calibration.
"""

import math
from collections.abc import Sequence

import numpy as np

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import Estimate, wrap_phase
from labrc_calibration.modulator.model import Conditions
from labrc_calibration.modulator.pilots import fit_pilot
from labrc_calibration.results.calibration import Calibration

_RECORD_COUNT = 12
_BODY_SLOTS = 4000
_MIN_INCREASE_FACTOR = 2.0  # The measured noise must exceed the calibrated noise by this factor.
# `_DIFFERENCE_QUARTILE_SIGMAS` is the lower quartile of the absolute difference of two standard normal values.
_DIFFERENCE_QUARTILE_SIGMAS = 0.45


def remeasure_drift_noise(calibration: Calibration, recorder: Recorder, expected: Conditions) -> Calibration | None:
    """Return `calibration` with the noise of several short records' first pilots, or None if it already covers that
    noise.
    """
    frame = recorder.frame(np.zeros(_BODY_SLOTS))
    aligned_records = filter(None, (recorder.try_acquire(frame) for _ in range(_RECORD_COUNT)))
    pilot_measurements = [
        fit_pilot(aligned_record, 0, calibration.model, expected, calibration.noise_v.value)
        for aligned_record in aligned_records
    ]
    if len(pilot_measurements) < _RECORD_COUNT:
        return None
    pilot_conditions = [pilot.conditions for pilot in pilot_measurements]
    swing_v = abs(expected.swing_v)
    noise_model = calibration.noise_model
    phases_rad = [wrap_phase(conditions.phase_rad - pilot_conditions[0].phase_rad) for conditions in pilot_conditions]
    phase_error_rad = float(np.median([pilot.phase_error_rad for pilot in pilot_measurements]))
    swing_error = float(np.median([pilot.swing_error for pilot in pilot_measurements]))
    excess_stds = {
        "phase_wander_rad": _estimate_excess_std(phases_rad, noise_model.phase_wander_rad + phase_error_rad),
        "power_wander": _estimate_excess_std(
            [conditions.swing_v / swing_v for conditions in pilot_conditions], noise_model.power_wander + swing_error
        ),
        "slow_noise_v": _estimate_excess_std(
            [conditions.zero_v / swing_v for conditions in pilot_conditions],
            noise_model.slow_noise_v / swing_v + swing_error,
        ),
    }
    if not 0 < max(excess_stds.values()) < recorder.tolerances.max_wander:
        return None
    excess_stds["slow_noise_v"] *= swing_v
    field_updates: dict[str, object] = {
        name: Estimate(1.0, 0.3).scaled(excess_std) for name, excess_std in excess_stds.items() if excess_std
    }
    if excess_stds["slow_noise_v"]:
        field_updates["hum_v"] = (math.sqrt(2) * excess_stds["slow_noise_v"],)
    return calibration.model_copy(update=field_updates)


def _estimate_excess_std(values: Sequence[float], expected_std: float) -> float:
    """Return the standard deviation of `values` if most vary by more than `expected_std` allows, and otherwise zero.

    A drift, a step or a dropout therefore gives zero.
    """
    differences = np.diff(values)
    robust_std = float(np.quantile(np.abs(differences - np.median(differences)), 0.3)) / _DIFFERENCE_QUARTILE_SIGMAS
    sample_std = float(differences.std()) / math.sqrt(2)
    return (
        sample_std
        if min(robust_std, sample_std) > _MIN_INCREASE_FACTOR * expected_std and sample_std < 3 * robust_std
        else 0.0
    )
