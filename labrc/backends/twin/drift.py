"""Estimation of a rig's drift rates from its saved calibrations."""

import math
from collections.abc import Sequence

import numpy as np

from labrc_calibration import Calibration, Estimate
from labrc_calibration.estimates import fit_polynomial

_MAX_AGE_H = 7 * 24  # An older calibration may reflect a different season or a rebuilt rig.
_MIN_SPAN_H = 0.25
_MAX_CALIBRATION_COUNT = 20


def estimate_drift_rates(calibrations: Sequence[Calibration]) -> dict[str, object]:
    """Return the bench file's drift rates at the time of `calibrations[0]`.

    A rate within three errors of zero is omitted.
    """
    newest_calibration = calibrations[0]
    calibrations_by_hour = {
        (calibration.time - newest_calibration.time).total_seconds() / 3600: calibration for calibration in calibrations
    }
    hours = np.array(
        sorted(hour for hour in calibrations_by_hour if -_MAX_AGE_H <= hour <= 0)[-_MAX_CALIBRATION_COUNT:]
    )
    if np.ptp(hours) < _MIN_SPAN_H:
        return {}
    selected_calibrations = [calibrations_by_hour[hour] for hour in hours]
    phases = [
        calibration.null_v.scaled(-math.pi / 2 / calibration.v_pi_v.value) for calibration in selected_calibrations
    ]
    log_gains = [
        Estimate(
            math.log(calibration.kappa_per_mw.value), calibration.kappa_per_mw.error / calibration.kappa_per_mw.value
        )
        for calibration in selected_calibrations
    ]
    drift_rates = {
        "drift_rad_per_h": _fit_rate(hours, np.unwrap([phase.value for phase in phases], period=math.pi), phases),
        "power_drift_per_h": _fit_rate(hours, np.array([gain.value for gain in log_gains]), log_gains),
    }
    return {name: rate.value for name, rate in drift_rates.items() if abs(rate.value) > 3 * rate.error}


def _fit_rate(hours: np.ndarray, values: np.ndarray, estimates: list[Estimate]) -> Estimate:
    rate = fit_polynomial(hours - hours.mean(), values, 1)[1]
    min_error = max(estimate.error for estimate in estimates) / float(np.linalg.norm(hours - hours.mean()))
    return Estimate(rate.value, max(rate.error, min_error))
