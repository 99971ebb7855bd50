"""Fitting of a user-supplied bias sweep of unknown unit and quality."""

import math
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from labrc_calibration.estimates import CalibrationError
from labrc_calibration.modulator.transfer_curve import TransferCurve, fit_sin2
from labrc_drivers import InputError

_MAX_SPAN_DB = 200
# A signal is assumed to be in decibels if that scales the RMS residual by less than this.
_DECIBEL_RESIDUAL_RATIO = 0.5


def fit_transfer_curve(
    bias_v: ArrayLike, signal: ArrayLike, rising: ArrayLike | None = None, *, unit: str | None = None
) -> TransferCurve:
    """Fit a modulator's sin² curve to your own sweep, which needs most of a period (2 Vπ).

    Residuals in excess of the noise increase the errors. Above 1 % of the swing they also cause a warning.

    Parameters
    ----------
    bias_v
        Shaped (points,), in any order.
    signal
        The signal at each bias. It must increase with the optical power.
    rising
        For each point, whether the bias was rising. With both directions, hysteresis is fitted too.
    unit
        "linear" for units such as watts or volts, or "dBm", which gives a curve in mW. By default it is dBm if that is
        in the name of a pandas column, and otherwise a signal that fits better as decibels is rejected.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> bias_v = np.linspace(-5, 5, 41)
    >>> curve = labrc.fit_transfer_curve(bias_v, np.sin(np.pi / 2 * (bias_v - 1) / 4) ** 2)
    >>> round(curve.v_pi_v, 3), round(curve.null_v, 3)
    (4.0, 1.0)
    """
    if unit is None and "dbm" in str(getattr(signal, "name", "")).lower():
        unit = "dBm"
    if unit is not None and unit.lower() not in ("linear", "dbm", "db"):
        raise InputError(f'unit must be "linear" or "dBm", not {unit!r}')
    is_logarithmic = unit is not None and unit.lower() != "linear"
    curve = _add_misfit(fit_sin2(bias_v, _convert_from_decibels(signal) if is_logarithmic else signal, rising))
    if not curve.is_poor:
        return curve
    if unit is None and np.ptp(curve.signal) < _MAX_SPAN_DB:
        with suppress(CalibrationError):
            decibel_curve = fit_sin2(bias_v, _convert_from_decibels(signal), rising)
            if _compute_residuals(decibel_curve).std() < _DECIBEL_RESIDUAL_RATIO * _compute_residuals(curve).std():
                raise InputError('the signal fits much better as decibels: pass unit="dBm" or unit="linear"')
    warnings.warn(
        f"the fit is poor: the sweep departs from sin² by {curve.misfit:.1%} of its swing, in excess of its noise. "
        "The bias may have drifted, or the detector may be saturated",
        stacklevel=2,
    )
    return curve


def _convert_from_decibels(decibels: ArrayLike) -> np.ndarray:
    try:
        return 10 ** (np.array(decibels, dtype=float) / 10)
    except (TypeError, ValueError) as error:
        raise InputError(f"the signal must be numbers: {error}") from None


def _compute_residuals(curve: TransferCurve) -> np.ndarray:
    """Return the residuals as fractions of the swing, sorted by sweep direction and then by bias."""
    sort_indices = np.lexsort((curve.bias_v, curve.rising))
    return ((curve.signal - curve.predict(curve.bias_v, curve.rising)) / curve.swing)[sort_indices]


def _add_misfit(curve: TransferCurve) -> TransferCurve:
    """Return `curve` with its `misfit` and correspondingly larger errors.

    Noise is independent between adjacent points. Model error is correlated, and does not average out over the points.
    """
    residuals = _compute_residuals(curve)
    total_variance = float(np.mean(residuals**2))
    noise_variance = float(np.mean(np.diff(residuals) ** 2)) / 2
    if total_variance <= noise_variance * (1 + 6 / math.sqrt(residuals.size)):
        return curve
    error_factor = math.sqrt((noise_variance + residuals.size * (total_variance - noise_variance)) / total_variance)
    errors = {name: error_factor * error for name, error in curve.errors.items()}
    errors["floor"] = max(curve.errors["floor"], math.sqrt(total_variance - noise_variance) * curve.swing)
    return replace(curve, errors=errors, misfit=math.sqrt(total_variance - noise_variance))
