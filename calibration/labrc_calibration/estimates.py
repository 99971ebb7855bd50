"""Measured values with their uncertainty."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from labrc_drivers import LabrcError


class CalibrationError(LabrcError):
    """A measurement is invalid or inconsistent. The message names the likely cause.

    Examples
    --------
    >>> import labrc
    >>> labrc.fit_transfer_curve(range(10), [1.0] * 10)
    Traceback (most recent call last):
    labrc_calibration.estimates.CalibrationError: the signal is constant at every bias_v, so it shows no sin² fringe
    """


class UnmeasurableError(CalibrationError):
    """The rig shows no fault, but is outside the range that labrc can measure."""

    def __init__(self, cause: str) -> None:
        prefix = "labrc cannot measure this rig, although it may have no fault: "
        super().__init__(cause if cause.startswith(prefix) else prefix + cause)


class Estimate(NamedTuple):
    """A measured value and its standard deviation.

    Examples
    --------
    >>> Estimate(2.0, 0.1).scaled(-3).value
    -6.0
    """

    value: float
    error: float  # `error` is one standard deviation.

    def add_uncertainty(self, *errors: float) -> Estimate:
        return Estimate(self.value, math.hypot(self.error, *errors))

    def scaled(self, factor: float) -> Estimate:
        return Estimate(self.value * factor, self.error * abs(factor))

    def average_with(self, other: Estimate) -> Estimate:
        """Return the inverse-variance weighted mean with `other`, an independent measurement of the same quantity."""
        other_weight = self.error**2 / (self.error**2 + other.error**2)
        return Estimate(self.value + other_weight * (other.value - self.value), other.error * math.sqrt(other_weight))

    def exceeds(self, limit: float) -> bool:
        """Return whether the magnitude of `value` exceeds both `limit` and four standard deviations."""
        return abs(self.value) > max(limit, 4 * self.error)

    def compute_sqrt(self) -> Estimate:
        """Return the square root of this variance estimate, or zero if `value` does not exceed `error`."""
        square_root = math.sqrt(self.value) if self.value > self.error else 0.0
        return Estimate(square_root, math.sqrt(square_root**2 + self.error) - square_root)


def estimate_parameters(
    values: Sequence[float] | np.ndarray, jacobian: np.ndarray, residuals: np.ndarray
) -> list[Estimate]:
    """Return the least-squares solution `values` with standard errors. The noise is estimated from `residuals`."""
    column_norms = np.linalg.norm(jacobian, axis=0) + 1e-300
    scaled_jacobian = jacobian / column_norms
    residual_variance = residuals @ residuals / max(residuals.size - len(values), 1)
    standard_errors = (
        np.sqrt(
            np.abs(np.diag(np.linalg.inv(scaled_jacobian.T @ scaled_jacobian + 1e-14 * np.eye(len(values)))))
            * residual_variance
        )
        / column_norms
    )
    return [Estimate(float(value), float(error)) for value, error in zip(values, standard_errors, strict=True)]


def fit_curve(
    residuals: Callable[[np.ndarray], np.ndarray], initial_values: Sequence[float], tolerance: float = 1e-7
) -> list[Estimate]:
    """Minimise `residuals` by nonlinear least squares. Scale the parameters so that a step of 1e-6 is small."""
    from scipy.optimize import least_squares

    solution = least_squares(
        residuals, initial_values, method="lm", x_scale="jac", ftol=tolerance, xtol=1e-10, max_nfev=400
    )
    return estimate_parameters(solution.x, solution.jac, solution.fun)


def fit_polynomial(x: np.ndarray, y: np.ndarray, degree: int) -> list[Estimate]:
    """Return the least-squares polynomial coefficients, lowest power first."""
    design_matrix = np.vander(x, degree + 1, increasing=True)
    coefficients = np.linalg.lstsq(design_matrix, y)[0]
    return estimate_parameters(coefficients, design_matrix, y - design_matrix @ coefficients)


def fit_root(x: np.ndarray, y: np.ndarray) -> tuple[Estimate, Estimate]:
    """Fit a straight line, and return its slope and its x-intercept."""
    x_mean = float(x.mean())
    intercept, slope = fit_polynomial(x - x_mean, y, 1)
    root_offset = -intercept.value / slope.value
    return slope, Estimate(
        x_mean + root_offset, math.hypot(intercept.error, root_offset * slope.error) / abs(slope.value)
    )


def wrap_phase(phase: Any) -> Any:
    """Return `phase` wrapped to [-π/2, π/2), which is one period of sin²."""
    return (phase + math.pi / 2) % math.pi - math.pi / 2
