"""Conversion of a modulator phase to a bias voltage."""

import math

import numpy as np

from labrc_calibration.estimates import Estimate
from labrc_drivers import BiasSource, LimitError


class BiasTuner:
    """Sets the modulator's phase on the fringe nearest 0 V. Because of hysteresis, the final ramp is always upward.

    Parameters
    ----------
    bias
        The rig's bias source.
    v_pi_v, null_v, hysteresis_v
        The calibrated parameters of the bias port.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     tuner = BiasTuner(rig.bias, Estimate(4.0, 0), Estimate(1.0, 0), Estimate(0.0, 0))
    ...     tuner.voltage_for(math.pi / 4)
    3.0
    """

    def __init__(self, bias: BiasSource, v_pi_v: Estimate, null_v: Estimate, hysteresis_v: Estimate) -> None:
        self.bias = bias
        self.v_pi_v = v_pi_v.value
        self.null_v = null_v.value
        self._backlash_v = max(hysteresis_v.value, 0.0)
        # Below this voltage, hysteresis keeps the phase from following a rising bias.
        self.lowest_v = bias.config.min_v + self._backlash_v
        self._undershoot_v = 1.2 * abs(hysteresis_v.value) + 0.02 * self.v_pi_v
        self._last_bias_v: float | None = None

    def voltage_for(self, phase: float) -> float:
        candidate_voltages = self._list_voltages(phase)
        if not candidate_voltages:
            bias_config = self.bias.config
            shortfall_v = self._compute_shortfall_v(phase)
            raise LimitError(
                f"no bias from {bias_config.min_v:.3g} to {bias_config.max_v:.3g} V (min_v and max_v in the rig file) gives "
                f"this phase: it is {shortfall_v:.2g} V, or {math.pi / 2 * shortfall_v / self.v_pi_v:.2g} rad, "
                "outside the range. Choose another φ; every φ needs a range of "
                f"{2 * self.v_pi_v + self._backlash_v:.3g} V"
            )
        return min(candidate_voltages, key=abs)

    def can_reach(self, phase: float) -> bool:
        return bool(self._list_voltages(phase))

    def find_nearest_reachable_phase(self, phase: float) -> float:
        """Return `phase` if the bias range allows it, and otherwise the nearest phase that it allows."""
        phase_offsets = np.linspace(-math.pi / 2, math.pi / 2, 315)
        return next(
            phase + phase_offset
            for phase_offset in sorted(phase_offsets.tolist(), key=abs)
            if self.can_reach(phase + phase_offset)
        )

    def find_steepest_reachable_phase(self) -> float:
        """Return the quadrature point on the rising slope or, if that is out of range, the steepest reachable phase."""
        quadrature_phases = [self.find_nearest_reachable_phase(phase) for phase in (math.pi / 4, 3 * math.pi / 4)]
        return max(quadrature_phases, key=lambda phase: round(abs(math.sin(2 * phase)), 6))

    def _list_voltages(self, phase: float) -> list[float]:
        period_v = 2 * self.v_pi_v
        base_v = self.null_v + phase / math.pi * period_v
        fringe_indices = range(
            math.ceil((self.lowest_v - base_v) / period_v), math.floor((self.bias.config.max_v - base_v) / period_v) + 1
        )
        return [base_v + fringe_index * period_v for fringe_index in fringe_indices]

    def _compute_shortfall_v(self, phase: float) -> float:
        period_v = 2 * self.v_pi_v
        bias_v = self.null_v + phase / math.pi * period_v
        bias_config = self.bias.config
        return min((bias_v - bias_config.max_v) % period_v, (self.lowest_v - bias_v) % period_v)

    def set_phase(self, phase: float) -> None:
        self.ramp_from_below(self.voltage_for(phase))

    def ramp_from_below(self, bias_v: float) -> None:
        last_bias_v = self._last_bias_v
        self._last_bias_v = None
        if last_bias_v is None or bias_v < last_bias_v or abs(self.bias.setpoint_v() - last_bias_v) > 2e-3:
            self.bias.ramp_to(max(bias_v - self._undershoot_v, self.bias.config.min_v))
        self.bias.ramp_to(bias_v)
        self._last_bias_v = bias_v
