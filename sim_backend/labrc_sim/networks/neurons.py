"""Neuron models and their shared integration step. Time is in ms.

A model defines the time derivatives of up to four variables, and optionally a reset. A spike occurs when the first
variable rises through a threshold. Numba's disk cache is not invalidated by a change to this file, so update the
modification time of spiking.py after editing it.
"""

import math
from dataclasses import dataclass

from numba import njit

State = tuple[float, float, float, float]
compile_inline = njit(inline="always", fastmath={"contract"}, error_model="numpy")


@dataclass(frozen=True)
class Neuron:
    resting_state: State
    threshold: float
    unit_current: float  # approximately the minimum current for sustained firing
    step_ms: float  # the integration step, which keeps firing rates within 2 %


NEURONS = {
    "lif": Neuron((0, 0, 0, 0), 1, 1, 0.2),
    "izhikevich": Neuron((-70, -14, 0, 0), 30, 4, 0.1),
    "resonate-and-fire": Neuron((0, 0, 0, 0), 1, 0.11, 0.2),
    "fitzhugh-nagumo": Neuron((-1.1994, -0.6243, 0, 0), 1, 0.34, 0.2),
    "morris-lecar": Neuron((-59.474, 0.00027, 0, 0), 0, 40, 0.25),
    "hodgkin-huxley": Neuron((-65, 0.0529, 0.5961, 0.3177), 0, 6.5, 0.025),
}


@compile_inline
def _compute_lif_derivatives(v: float, refractory_ms: float, current: float) -> State:
    return (0.0 if refractory_ms > 1e-9 else (current - v) * (1 / 20)), -1.0, 0.0, 0.0


@compile_inline
def _compute_izhikevich_derivatives(v: float, u: float, current: float) -> State:
    """Return the derivatives of the Izhikevich model with its regular-spiking parameters."""
    return 0.04 * v * v + 5 * v + 140 - u + current, 0.02 * (0.2 * v - u), 0.0, 0.0


@compile_inline
def _compute_resonate_and_fire_derivatives(v: float, x: float, current: float) -> State:
    return 0.1 * x - 0.05 * v, current - 0.05 * x - 0.1 * v, 0.0, 0.0


@compile_inline
def _compute_fitzhugh_nagumo_derivatives(v: float, w: float, current: float) -> State:
    return v - v * v * v * (1 / 3) - w + current, 0.08 * (v + 0.7 - 0.8 * w), 0.0, 0.0


@compile_inline
def _compute_morris_lecar_derivatives(v: float, w: float, current: float) -> State:
    """Return the derivatives of the Morris-Lecar model with class I parameters (Rinzel and Ermentrout)."""
    calcium_activation = 1 / (1 + math.exp(-(v + 1.2) / 9))
    gating_exponential = math.exp((v - 12) / 34.8)
    ionic_current = 2 * (v + 60) + 4 * calcium_activation * (v - 120) + 8 * w * (v + 84)
    return (
        (current - ionic_current) / 20,
        0.067 * (1 / (1 + gating_exponential**-4) - w) * (gating_exponential + 1 / gating_exponential) / 2,
        0.0,
        0.0,
    )


@compile_inline
def _compute_hodgkin_huxley_derivatives(v: float, m: float, h: float, n: float, current: float) -> State:
    # All rates except beta_m are derived from these two exponentials.
    exp_v_over_10 = math.exp(-(v + 40) / 10)
    exp_v_over_80 = math.exp(-(v + 65) / 80)
    alpha_m = 0.1 * (v + 40) / (1 - exp_v_over_10) if abs(v + 40) > 1e-6 else 1.0
    alpha_n = 0.01 * (v + 55) / (1 - exp_v_over_10 * math.exp(-1.5)) if abs(v + 55) > 1e-6 else 0.1
    return (
        current - 120 * m**3 * h * (v - 50) - 36 * n**4 * (v + 77) - 0.3 * (v + 54.387),
        alpha_m * (1 - m) - 4 * math.exp(-(v + 65) / 18) * m,
        0.07 * exp_v_over_80**4 * (1 - h) - h / (1 + exp_v_over_10 * math.exp(0.5)),
        alpha_n * (1 - n) - 0.125 * exp_v_over_80 * n,
    )


@compile_inline
def _compute_derivatives(
    model_index: int, v: float, state_1: float, state_2: float, state_3: float, current: float
) -> State:
    if model_index == 0:
        return _compute_lif_derivatives(v, state_1, current)
    if model_index == 1:
        return _compute_izhikevich_derivatives(v, state_1, current)
    if model_index == 2:
        return _compute_resonate_and_fire_derivatives(v, state_1, current)
    if model_index == 3:
        return _compute_fitzhugh_nagumo_derivatives(v, state_1, current)
    if model_index == 4:
        return _compute_morris_lecar_derivatives(v, state_1, current)
    return _compute_hodgkin_huxley_derivatives(v, state_1, state_2, state_3, current)


@compile_inline
def reset_after_spike(model_index: int, v: float, state_1: float) -> tuple[float, float]:
    """Return the values of the first two variables after a spike."""
    if model_index == 0:
        return 0.0, 2.0
    if model_index == 1:
        return -65.0, state_1 + 8
    if model_index == 2:
        return 0.0, 0.0
    return v, state_1


@compile_inline
def integrate_step(
    model_index: int, v: float, state_1: float, state_2: float, state_3: float, current: float, step_ms: float
) -> State:
    """Return the state after one step of `step_ms`, by the midpoint rule."""
    dv, derivative_1, derivative_2, derivative_3 = _compute_derivatives(
        model_index, v, state_1, state_2, state_3, current
    )
    half_step_ms = step_ms / 2
    dv, derivative_1, derivative_2, derivative_3 = _compute_derivatives(
        model_index,
        v + half_step_ms * dv,
        state_1 + half_step_ms * derivative_1,
        state_2 + half_step_ms * derivative_2,
        state_3 + half_step_ms * derivative_3,
        current,
    )
    return (
        v + step_ms * dv,
        state_1 + step_ms * derivative_1,
        state_2 + step_ms * derivative_2,
        state_3 + step_ms * derivative_3,
    )
