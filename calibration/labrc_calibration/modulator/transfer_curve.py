"""Fitting of a modulator's sin² transfer curve to a sweep."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labrc_calibration.estimates import CalibrationError, Estimate, fit_curve
from labrc_drivers import InputError

_MAX_GOOD_MISFIT = 0.01
_MIN_POINT_COUNT = 8
_MAX_SCAN_POINT_COUNT = 2000
_PERIOD_COUNT_RANGE = (0.3, 60.0)  # These are the minimum and maximum number of periods in a sweep.


@dataclass(frozen=True)
class TransferCurve:
    """The curve signal = floor + swing × sin²(π/2 × (bias - null_v) / v_pi_v), for a rising bias.

    For a falling bias, the null is `hysteresis_v` lower. `null_v` is the null nearest 0 V. `errors` has the standard
    deviation of each of the five parameters. `misfit` is the RMS residual of a user-supplied sweep in excess of its
    noise, as a fraction of the swing. `is_poor` is true if `misfit` exceeds 1 %.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> bias_v = np.linspace(-5, 5, 41)
    >>> curve = labrc.fit_transfer_curve(bias_v, np.sin(np.pi / 2 * (bias_v - 1) / 4) ** 2)
    >>> round(float(curve.predict(3.0)), 3)
    0.5
    """

    v_pi_v: float
    null_v: float
    hysteresis_v: float
    floor: float
    swing: float
    errors: dict[str, float]
    bias_v: np.ndarray
    signal: np.ndarray
    rising: np.ndarray
    # `detector_polarity` is -1 if `signal` was inverted because light lowers the detector voltage.
    detector_polarity: int = 1
    misfit: float = 0.0

    @property
    def is_poor(self) -> bool:
        return self.misfit > _MAX_GOOD_MISFIT

    def get_estimate(self, name: str) -> Estimate:
        return Estimate(getattr(self, name), self.errors[name])

    @property
    def extinction_db(self) -> float:
        """The peak-to-floor ratio, for a signal that is zero without light. It is a lower bound if the floor is below
        the noise.
        """
        return 10 * math.log10(1 + self.swing / max(self.floor, self.errors["floor"], 1e-9 * self.swing))

    def phase(self, bias_v: Any, rising: Any = True) -> Any:
        return np.pi / 2 * (bias_v - self.null_v + self.hysteresis_v * np.logical_not(rising)) / self.v_pi_v

    def predict(self, bias_v: Any, rising: Any = True) -> Any:
        return self.floor + self.swing * np.sin(self.phase(bias_v, rising)) ** 2

    def plot(self, axes: Any, title: str = "Transfer curve", xlabel: str = "bias (V)") -> None:
        grid_v = np.linspace(self.bias_v.min(), self.bias_v.max(), 400)
        for rising in np.unique(self.rising)[::-1]:
            is_selected = self.rising == rising
            (marker_line,) = axes.plot(
                self.bias_v[is_selected], self.signal[is_selected], ".", label="rising" if rising else "falling"
            )
            axes.plot(grid_v, self.predict(grid_v, rising), color=marker_line.get_color(), linewidth=1)
        if not self.rising.all():
            axes.legend(loc="upper right")
        axes.set(title=title, xlabel=xlabel, ylabel="signal")


def fit_sin2(bias_v: ArrayLike, signal: ArrayLike, rising: ArrayLike | None = None) -> TransferCurve:
    """Fit a sin² to `signal`, which is proportional to the optical power. The errors treat the residuals as noise."""
    bias_values, signal_values, is_rising = _validate_sweep(bias_v, signal, rising)
    is_bidirectional = bool(is_rising.any() and not is_rising.all())
    is_rising = is_rising if is_bidirectional else np.ones(bias_values.size, bool)
    centre_v = (bias_values.max() + bias_values.min()) / 2
    range_v = float(np.ptp(bias_values))
    signal_range = float(np.ptp(signal_values))
    normalized_bias = (bias_values - centre_v) / range_v
    normalized_signal = (signal_values - signal_values.min()) / signal_range

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        hysteresis_shift = parameters[4] * ~is_rising if is_bidirectional else 0
        return (
            parameters[2]
            + parameters[3] * np.sin(np.pi * parameters[0] * (normalized_bias - parameters[1] + hysteresis_shift)) ** 2
            - normalized_signal
        )

    period_count, null_position, swing = _search_period_grid(normalized_bias, normalized_signal)
    zero_position = -centre_v / range_v
    null_position += round((zero_position - null_position) * period_count) / period_count
    initial_values = [period_count, null_position, normalized_signal.mean() - swing / 2, swing]
    if is_bidirectional:
        initial_values.append(1e-3)  # This is the initial hysteresis.
    fitted_estimates = fit_curve(compute_residuals, initial_values)
    fitted_period_count, _, floor, amplitude = fitted_estimates[:4]
    residuals = compute_residuals(np.array([estimate.value for estimate in fitted_estimates]))
    if not amplitude.value > 6 * amplitude.error or residuals.var() > 0.7 * normalized_signal.var():
        raise CalibrationError(
            "the signal shows no sin² fringe over this sweep, or the fringe amplitude is too small relative to "
            "the noise"
        )
    if fitted_period_count.value < 0.4 or fitted_period_count.error > 0.05 * fitted_period_count.value:
        raise CalibrationError(
            f"a sweep of {range_v:.3g} V covers too little of a period to determine Vπ: widen the sweep"
        )
    v_pi_v = range_v / fitted_period_count.value / 2
    curve_estimates = {
        "v_pi_v": Estimate(v_pi_v, v_pi_v * fitted_period_count.error / fitted_period_count.value),
        "null_v": Estimate(centre_v + fitted_estimates[1].value * range_v, fitted_estimates[1].error * range_v),
        "hysteresis_v": fitted_estimates[4].scaled(range_v) if is_bidirectional else Estimate(0.0, 0.0),
        "floor": Estimate(signal_values.min() + floor.value * signal_range, floor.error * signal_range),
        "swing": amplitude.scaled(signal_range),
    }
    null_v = float(curve_estimates["null_v"].value)
    return TransferCurve(
        v_pi_v=float(v_pi_v),
        null_v=null_v - 2 * v_pi_v * round(null_v / (2 * v_pi_v)),
        hysteresis_v=float(curve_estimates["hysteresis_v"].value),
        floor=float(curve_estimates["floor"].value),
        swing=float(curve_estimates["swing"].value),
        errors={name: curve_estimate.error for name, curve_estimate in curve_estimates.items()},
        bias_v=bias_values,
        signal=signal_values,
        rising=is_rising,
    )


def _validate_sweep(bias_v: ArrayLike, signal: ArrayLike, rising: ArrayLike | None) -> tuple[np.ndarray, ...]:
    try:
        x = np.array(bias_v, dtype=float)
        y = np.array(signal, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"bias and signal must be numbers: {error}") from None
    is_rising = np.ones(x.shape, bool) if rising is None else np.array(rising, dtype=bool)
    if x.ndim != 1 or not x.shape == y.shape == is_rising.shape:
        raise InputError(
            f"bias, signal and rising must be 1-D and of equal length, not {x.shape}, {y.shape} and {is_rising.shape}"
        )
    is_finite = np.isfinite(x) & np.isfinite(y)
    if not is_finite.all():
        raise InputError(f"point {is_finite.argmin()} of the sweep is not a finite number")
    distinct_count = np.unique(x).size
    if distinct_count < _MIN_POINT_COUNT:
        raise InputError(f"a sweep needs at least {_MIN_POINT_COUNT} different voltages, not {distinct_count}")
    if not np.ptp(y):
        raise CalibrationError("the signal is constant at every bias_v, so it shows no sin² fringe")
    return x, y, is_rising


def _search_period_grid(normalized_bias: np.ndarray, level: np.ndarray) -> tuple[float, float, float]:
    """Return the best period count, null and swing on a grid. The nonlinear fit must start within the correct fringe."""
    subsample_indices = np.argsort(normalized_bias)[:: -(-normalized_bias.size // _MAX_SCAN_POINT_COUNT)]
    normalized_bias = normalized_bias[subsample_indices]
    level = level[subsample_indices]
    # The two sweep directions may have almost equal voltages, which count as one point in the aliasing limit.
    bias_steps = np.diff(normalized_bias)
    period_counts = np.arange(
        _PERIOD_COUNT_RANGE[0],
        min(0.4 / np.average(bias_steps, weights=bias_steps), _PERIOD_COUNT_RANGE[1]) + 0.4,
        0.05,
    )
    angles = 2 * np.pi * np.outer(period_counts, normalized_bias)
    design_matrix = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=1)
    projections = design_matrix @ level
    coefficients = (np.linalg.pinv(design_matrix @ design_matrix.transpose(0, 2, 1)) @ projections[..., None])[..., 0]
    best_index = int(np.argmax((coefficients * projections).sum(axis=1)))
    _, cosine, sine = coefficients[best_index]
    return (
        float(period_counts[best_index]),
        math.atan2(-sine, -cosine) / (2 * np.pi * period_counts[best_index]),
        2 * math.hypot(cosine, sine),
    )
