"""A sin² fit from a generator sweep alone, without bias or switch. Feedback reduces the contrast but not the period."""

import math
from dataclasses import dataclass

import numpy as np

from labrc_calibration.estimates import UnmeasurableError
from labrc_calibration.modulator.model import Conditions
from labrc_calibration.modulator.surface import AMPLITUDE_GRID_RAD
from labrc_calibration.tolerances import Tolerances

_MIN_AMPLITUDE_RAD = 0.75  # A sweep of smaller amplitude does not constrain Vπ.
_OTHER_NODE_HINT = 'If its node is not a modulator, set node = "other" in the rig file\'s [loop] table'


@dataclass(frozen=True)
class InitialEstimate:
    rf_rad_per_v: float
    conditions: Conditions  # These conditions assume no feedback.
    is_ac_coupled: bool
    is_rf_given: bool


def estimate_initial_fringe(
    levels_v: np.ndarray, volts: np.ndarray, dark_v: float, rf_v_pi_v: float | None, tolerances: Tolerances
) -> InitialEstimate:
    """Fit a sin² to `volts` against `levels_v`. The extremum nearer to `dark_v` is assumed to be the null."""
    amplitude_v = float(np.abs(levels_v).max())
    amplitudes_rad = np.geomspace(AMPLITUDE_GRID_RAD[0], AMPLITUDE_GRID_RAD[-1], 1500)
    rf_rad_per_v = min(
        (amplitudes_rad / amplitude_v).tolist(), key=lambda rad_per_v: _fit_sinusoid(levels_v, volts, rad_per_v)[0]
    )
    is_range_limited = rf_rad_per_v * amplitude_v < _MIN_AMPLITUDE_RAD
    if is_range_limited:
        if rf_v_pi_v is None:
            raise UnmeasurableError(
                f"within ±{amplitude_v:.2g} V the generator covers too little of a fringe to determine RF Vπ. "
                f"Raise max_v, or give the exact rf_v_pi_v in the rig file's [loop] table. {_OTHER_NODE_HINT}"
            )
        rf_rad_per_v = math.pi / 2 / rf_v_pi_v
    residual_variance, (offset_v, cosine_v, sine_v) = _fit_sinusoid(levels_v, volts, rf_rad_per_v)
    if residual_variance > tolerances.max_rf_sweep_residual * volts.var():
        raise UnmeasurableError(
            f"the light follows no sin² fringe as the generator is swept. {_OTHER_NODE_HINT} "
            f"{tolerances.format_limits('max_rf_sweep_residual')}"
        )
    is_ac_coupled = abs(volts.mean() - dark_v) < 0.15 * np.ptp(volts) and min(
        dark_v - volts.min(), volts.max() - dark_v
    ) > 0.2 * np.ptp(volts)
    polarity = 1 if is_ac_coupled or offset_v > dark_v else -1
    swing_v = polarity * 2 * math.hypot(cosine_v, sine_v)
    phase_rad = math.atan2(polarity * sine_v, -polarity * cosine_v) / 2
    zero_v = float(volts.mean()) if is_ac_coupled else offset_v - swing_v / 2
    return InitialEstimate(
        rf_rad_per_v, Conditions(phase_rad, swing_v, zero_v, 0.0), bool(is_ac_coupled), is_range_limited
    )


def _fit_sinusoid(levels_v: np.ndarray, volts: np.ndarray, rad_per_v: float) -> tuple[float, list[float]]:
    """Return the residual variance and the fitted weights of 1, cos 2φ and sin 2φ."""
    angles = 2 * rad_per_v * levels_v
    design_matrix = np.column_stack([np.ones(angles.size), np.cos(angles), np.sin(angles)])
    weights = np.linalg.lstsq(design_matrix, volts)[0]
    return float(np.var(volts - design_matrix @ weights)), weights.tolist()
