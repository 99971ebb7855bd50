"""A simulated operator, for a rig whose laser or bias is adjusted manually."""

import math

import numpy as np

from labrc_sim.optics.plant import Plant

_READINGS_PER_ADJUSTMENT = 2
_ADJUSTMENT_GAIN_RANGE = (0.5, 1.15)  # the fraction of the required correction that one adjustment applies


class SimulatedOperator:
    """An operator who sees only the live reading, adjusts imprecisely, and learns the sign of the bias by trial."""

    def __init__(self, plant: Plant) -> None:
        self._plant = plant
        self._rng = np.random.default_rng(plant.bench.seed)
        self._reading_count = 0
        self._bias_direction = 1
        self._previous_phase_error_rad = 0.0

    def adjust_controls(self, power_ratio: float, phase_error_rad: float) -> None:
        """Respond to one reading.

        `power_ratio` is measured / target power, and `phase_error_rad` is measured - target.
        """
        self._reading_count += 1
        if self._reading_count % _READINGS_PER_ADJUSTMENT:
            return
        plant = self._plant
        with plant.lock:
            if power_ratio != 1:
                plant.set_laser(
                    plant.power_mw * min(max(power_ratio, 0.5), 2) ** -self._rng.uniform(*_ADJUSTMENT_GAIN_RANGE)
                )
            if (
                phase_error_rad * self._previous_phase_error_rad > 0
                and abs(phase_error_rad) > abs(self._previous_phase_error_rad) + 0.01
            ):
                self._bias_direction = -self._bias_direction
            self._previous_phase_error_rad = phase_error_rad
            step_rad = (
                -self._bias_direction
                * min(max(phase_error_rad, -0.3), 0.3)
                * self._rng.uniform(*_ADJUSTMENT_GAIN_RANGE)
            )
            plant.set_bias(plant.bias_v + step_rad * 2 / math.pi * plant.bench.v_pi_v)
