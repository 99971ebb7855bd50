import numpy as np
import pytest

import labrc
from labrc.tasks.generators import generate_mackey_glass, generate_narma10


def test_lorenz_series_matches_ode_solver():
    from scipy.integrate import solve_ivp

    series = labrc.run_task("lorenz", "ideal", nodes=5).targets

    def compute_derivatives(_, s):
        return 10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]

    np.testing.assert_allclose(
        solve_ivp(compute_derivatives, (0, 0.5), series[0], rtol=1e-10).y[:, -1], series[5], atol=1e-3
    )


def test_mackey_glass_series_satisfies_its_equation():
    from scipy.interpolate import CubicSpline

    spline, sample_times = CubicSpline(3 * np.arange(500), generate_mackey_glass(500)), np.arange(50, 1400.0)
    assert (
        np.std(
            spline(sample_times, 1)
            - (0.2 * spline(sample_times - 17) / (1 + spline(sample_times - 17) ** 10) - 0.1 * spline(sample_times))
        )
        < 0.03 * spline(sample_times, 1).std()
    )


def test_narma10_long_series_satisfies_its_equation_and_is_bounded():
    u, next_outputs = generate_narma10(1_000_000, np.random.default_rng(0))
    y, time_indices = np.append(0, next_outputs), np.arange(9, u.size)
    window_sums = np.convolve(y, np.ones(10))[time_indices]
    np.testing.assert_allclose(
        y[time_indices + 1],
        0.3 * y[time_indices]
        + 0.05 * y[time_indices] * window_sums
        + 1.5 * u[time_indices] * u[time_indices - 9]
        + 0.1,
        atol=1e-12,
    )
    assert y.max() < 1.5
    assert labrc.run_task("narma10", "ideal", nodes=5).baseline == pytest.approx(0.148, abs=0.03)
