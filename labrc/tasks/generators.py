"""Generators of the benchmark series. Tasks import this module lazily, because it needs numba."""

import math

import numpy as np

from labrc.tasks.task import create_data_rng
from labrc_sim.compiling import compile_cached

_STEPS_PER_UNIT = 10
_TRANSIENT_SAMPLES = 500
_MAX_LORENZ_STEP = 0.005
_LORENZ_TRANSIENT = 50.0
_DIVERGENCE_LIMIT = 1.5  # a series that stays bounded peaks a little above 1
_REDRAWN_INPUT_COUNT = 60  # the inputs redrawn before a divergence; this exceeds the system's memory


@compile_cached()
def _integrate_mackey_glass(history: np.ndarray, step_count: int, steps_per_sample: int, step: float) -> np.ndarray:
    """Integrate dz/dt = 0.2 z(t - 17) / (1 + z(t - 17)¹⁰) - 0.1 z by the trapezoid rule. `history` spans the delay."""
    forcing_buffer = 0.2 * history / (1 + history**10)
    z = history[-1]
    series = np.empty(step_count // steps_per_sample)
    for step_index in range(step_count):
        forcing = (
            forcing_buffer[step_index % forcing_buffer.size] + forcing_buffer[(step_index + 1) % forcing_buffer.size]
        ) / 2
        z = (z * (1 - 0.05 * step) + step * forcing) / (1 + 0.05 * step)
        forcing_buffer[step_index % forcing_buffer.size] = 0.2 * z / (1 + z**10)
        series[step_index // steps_per_sample] = z
    return series


def generate_mackey_glass(length: int, seed: int = 0) -> np.ndarray:
    """Return `length` samples of the Mackey-Glass series on its attractor, 3 time units apart."""
    history = np.full(17 * _STEPS_PER_UNIT + 1, create_data_rng(seed).uniform(0.2, 0.9))
    steps_per_sample = 3 * _STEPS_PER_UNIT
    return _integrate_mackey_glass(
        history, (length + _TRANSIENT_SAMPLES) * steps_per_sample, steps_per_sample, 1 / _STEPS_PER_UNIT
    )[_TRANSIENT_SAMPLES:]


@compile_cached()
def _iterate_narma10(u: np.ndarray, y: np.ndarray, start: int) -> int:
    """Fill `y` from index `start`. Return the index at which it diverged, or 0."""
    for n in range(start, u.size):
        y[n + 1] = 0.3 * y[n] + 0.05 * y[n] * y[n - 9 : n + 1].sum() + 1.5 * u[n] * u[n - 9] + 0.1
        if y[n + 1] > _DIVERGENCE_LIMIT:
            return n
    return 0


def generate_narma10(length: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return u(n) and y(n + 1). Any long series diverges, so the inputs before each divergence are redrawn."""
    u = rng.uniform(0, 0.5, length)
    y = np.zeros(length + 1)
    start_index = 9
    while divergence_index := _iterate_narma10(u, y, start_index):
        start_index = max(divergence_index - _REDRAWN_INPUT_COUNT, 9)
        u[start_index : divergence_index + 1] = rng.uniform(0, 0.5, divergence_index + 1 - start_index)
    return u, y[1:]


@compile_cached()
def _compute_lorenz_derivatives(x: float, y: float, z: float) -> tuple[float, float, float]:
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


@compile_cached()
def _integrate_lorenz(start: np.ndarray, sample_count: int, steps_per_sample: int, step: float) -> np.ndarray:
    """Integrate the Lorenz system from `start` by the classical Runge-Kutta method."""
    x, y, z = start
    series = np.empty((sample_count, 3))
    for sample_index in range(sample_count):
        for _ in range(steps_per_sample):
            ax, ay, az = _compute_lorenz_derivatives(x, y, z)
            bx, by, bz = _compute_lorenz_derivatives(x + step / 2 * ax, y + step / 2 * ay, z + step / 2 * az)
            cx, cy, cz = _compute_lorenz_derivatives(x + step / 2 * bx, y + step / 2 * by, z + step / 2 * bz)
            dx, dy, dz = _compute_lorenz_derivatives(x + step * cx, y + step * cy, z + step * cz)
            x += step / 6 * (ax + 2 * bx + 2 * cx + dx)
            y += step / 6 * (ay + 2 * by + 2 * cy + dy)
            z += step / 6 * (az + 2 * bz + 2 * cz + dz)
        series[sample_index] = x, y, z
    return series


def generate_lorenz(length: int, time_step: float, seed: int = 0) -> np.ndarray:
    """Return `length` samples of x, y and z on the attractor, with σ = 10, ρ = 28 and β = 8/3."""
    steps_per_sample = math.ceil(time_step / _MAX_LORENZ_STEP)
    transient_sample_count = math.ceil(_LORENZ_TRANSIENT / time_step)
    initial_state = create_data_rng(seed).uniform(-10, 10, 3) + np.array([0, 0, 25])
    return _integrate_lorenz(
        initial_state, transient_sample_count + length, steps_per_sample, time_step / steps_per_sample
    )[transient_sample_count:]
