"""The operating point, which consists of κ, φ and the mode."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class OperatingPoint:
    """The gain, phase and mode at which a loop runs.

    Parameters
    ----------
    kappa
        The loop's gain.
    phi
        The modulator's phase, in radians.
    closed
        True for an ESN, and False for an ELM.

    Examples
    --------
    >>> import math
    >>> round(OperatingPoint(kappa=0.9, phi=0.4 * math.pi, closed=True).rest(), 2)
    0.74
    """

    kappa: float
    phi: float
    closed: bool

    def rest(self) -> float:
        """Return the feedback at equilibrium with no input, which is the lowest solution of z = κ sin²(z + φ)."""
        if not self.closed:
            return 0.0
        z = np.linspace(0, self.kappa, 20001)
        fixed_point_residuals = z - self.kappa * np.sin(z + self.phi) ** 2
        crossing_index = int(np.argmax(fixed_point_residuals >= 0))
        bracket = slice(max(crossing_index - 1, 0), crossing_index + 1)
        # Interpolate, because mask training differentiates this value.
        return float(np.interp(0, fixed_point_residuals[bracket], z[bracket]))

    def compute_equilibrium_phase(self) -> float:
        """Return the modulator's total phase at equilibrium with no input."""
        return self.phi + self.rest()
