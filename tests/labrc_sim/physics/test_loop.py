"""The loop solver, compared with reference implementations, with itself at finer steps, and with JiTCDDE."""

import math
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import labrc
from labrc_sim import Loop, LoopSolver

PAPER_LOOP = Loop(kappa=0.9, phi=0.4 * math.pi, beta=1, delay_slots=247, response_slots=0.24 / 1.0008)


def solve_loop(loop, drive, steps=None):
    states = np.empty(drive.size)
    LoopSolver(loop, steps).compute_states(drive, states)
    return states


def find_reference_steady_state(kappa, phi, beta):
    z = 0.0
    for _ in range(3000):
        z += 0.3 * (kappa * math.sin(beta * z + phi) ** 2 - z)
    return z


def integrate_reference_eq5(drive, kappa, phi, beta, delay):
    whole_slots, fraction = int(delay), delay % 1
    z = [find_reference_steady_state(kappa, phi, beta)] * (whole_slots + 1)
    for drive_value in drive:
        z.append(
            kappa
            * math.sin(beta * ((1 - fraction) * z[-whole_slots] + fraction * z[-whole_slots - 1]) + drive_value + phi)
            ** 2
        )
    return np.array(z[whole_slots + 1 :])


def integrate_reference_eq7(drive, kappa, phi, delay, response, steps):
    """Integrate Eq. 7 by Heun's method. `delay` × `steps` must be an integer."""
    lag_steps, step_size = round(delay * steps), 1 / (steps * response)
    z = [find_reference_steady_state(kappa, phi, 1)] * (lag_steps + 1)
    for drive_value in np.repeat(drive, steps):
        start_slope = kappa * math.sin(z[-lag_steps - 1] + drive_value + phi) ** 2 - z[-1]
        end_slope = kappa * math.sin(z[-lag_steps] + drive_value + phi) ** 2 - (z[-1] + step_size * start_slope)
        z.append(z[-1] + step_size * (start_slope + end_slope) / 2)
    return np.array(z[lag_steps + steps :: steps])


@given(
    nodes=st.integers(1, 40),
    mismatch=st.sampled_from([0, 1, 2.25, 7, 50.5]),
    kappa=st.floats(0.1, 0.95),
    phi=st.floats(0, 3.2),
    mode=st.sampled_from(["esn", "elm"]),
)
def test_ideal_backend_random_settings_matches_reference_eq_5(nodes, mismatch, kappa, phi, mode):
    input_series = np.random.default_rng(0).uniform(-1, 1, (30, 2))
    reservoir = labrc.open_reservoir("ideal", nodes=nodes, mismatch=mismatch, kappa=kappa, phi=phi, mode=mode)
    drive = 0.3 * np.column_stack([input_series, np.ones(30)]) @ reservoir.mask(2).T
    expected = integrate_reference_eq5(drive.ravel(), kappa, phi, mode == "esn", nodes + mismatch)
    np.testing.assert_allclose(reservoir.run(input_series).ravel(), expected, atol=1e-11)


def test_loop_solver_several_blocks_matches_reference_eq_5():
    drive = np.random.default_rng(1).uniform(-0.5, 0.5, 80_000)
    np.testing.assert_allclose(
        solve_loop(Loop(0.9, 1.2, 1, 247), drive), integrate_reference_eq5(drive, 0.9, 1.2, 1, 247), atol=1e-12
    )


@pytest.mark.parametrize("delay_nodes", [21, 20.37, 45.5])
def test_continuous_backend_any_delay_matches_reference_eq_7(delay_nodes):
    settings = {"nodes": 20, "theta": 1e-6, "tau": delay_nodes * 1e-6, "response_time": 0.3e-6, "phi": 0.5}
    reservoir = labrc.open_reservoir("continuous", **settings)
    input_series = np.random.default_rng(2).uniform(-1, 1, 25)
    expected = integrate_reference_eq7(reservoir.drive(input_series).ravel(), 0.9, 0.5, delay_nodes, 0.3, steps=200)
    np.testing.assert_allclose(reservoir.run(input_series).ravel(), expected, atol=3e-3)


def test_loop_solver_halved_step_converges_at_second_order():
    drive = np.random.default_rng(3).uniform(-0.6, 0.6, 10_000)
    converged_states = solve_loop(PAPER_LOOP, drive, 512)
    errors = [
        np.abs(solve_loop(PAPER_LOOP, drive, steps_per_slot) - converged_states).max() for steps_per_slot in (8, 16, 32)
    ]
    assert all(coarse_error / fine_error > 3.3 for coarse_error, fine_error in pairwise(errors))
    assert np.abs(solve_loop(PAPER_LOOP, drive) - converged_states).max() < 3e-3


def test_loop_solver_short_response_time_approaches_eq_5():
    drive = np.random.default_rng(4).uniform(-0.6, 0.6, 500)
    np.testing.assert_allclose(
        solve_loop(Loop(0.9, 1.2, 1, 21, 0.005), drive), solve_loop(Loop(0.9, 1.2, 1, 21), drive), atol=1e-6
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.long
def test_loop_solver_fractional_delay_matches_jitcdde():
    pytest.importorskip("jitcdde")
    import symengine
    from jitcdde import jitcdde, t, y

    loop = Loop(0.9, 0.4 * math.pi, 1, delay_slots=6.4, response_slots=0.24)
    drive = np.random.default_rng(5).uniform(-0.6, 0.6, 40)
    drive_symbol = symengine.Symbol("held")
    equation = (-y(0) + loop.kappa * symengine.sin(y(0, t - loop.delay_slots) + drive_symbol + loop.phi) ** 2) / 0.24
    solver = jitcdde([equation], control_pars=[drive_symbol], verbose=False)
    solver.constant_past([find_reference_steady_state(loop.kappa, loop.phi, 1)])
    solver.generate_lambdas(simplify=False)  # avoids the need for a C compiler
    solver.initial_discontinuities_handled = True
    expected = []
    for slot, drive_value in enumerate(drive):
        solver.set_parameters(drive_value)
        solver.adjust_diff()
        expected.append(solver.integrate_blindly(slot + 1.0, step=0.01)[0])
    np.testing.assert_allclose(solve_loop(loop, drive), expected, atol=2e-3)
    np.testing.assert_allclose(solve_loop(loop, drive, steps=200), expected, atol=3e-4)
