"""The fast solvers, compared with the general solver."""

import numpy as np
import pytest

import labrc
from labrc_sim import Loop, LoopSolver
from labrc_sim.physics.fast_solvers import ParallelSlotSolver, create_fastest_solver


@pytest.mark.parametrize(("delay_slots", "response_slots"), [(16, 0.24), (51.3, 0.05), (247, 0.24), (1500.9, 9)])
def test_parallel_slot_solver_split_drive_matches_loop_solver(delay_slots, response_slots):
    loop = Loop(0.9, 0.7, 1, delay_slots, response_slots, floor=0.01)
    drive = np.random.default_rng(0).uniform(-1, 1, 9000)
    expected_states, actual_states = np.empty((2, drive.size))
    LoopSolver(loop).compute_states(drive, expected_states)
    solver = ParallelSlotSolver(loop)
    for segment in (slice(7), slice(7, None)):
        solver.compute_states(drive[segment], actual_states[segment])
    assert ParallelSlotSolver.supports_loop(loop) and np.abs(actual_states - expected_states).max() < 1e-11


@pytest.mark.parametrize("delay_slots", [1, 7.25, 247, 40_000])
def test_in_place_solver_split_drive_matches_loop_solver(delay_slots):
    loop = Loop(0.9, 0.7, 1, delay_slots, floor=0.01)
    drive = np.random.default_rng(0).uniform(-1, 1, 90_000)
    expected_states = np.empty(drive.size)
    LoopSolver(loop).compute_states(drive, expected_states)
    solver = create_fastest_solver(loop)
    for block in np.split(drive, [3, 50_000]):
        solver.compute_states(block, block)
    np.testing.assert_allclose(drive, expected_states, rtol=0, atol=1e-14)


def test_fastest_solver_small_input_at_fringe_maximum_matches_loop_solver_score(monkeypatch):
    options = {"phi": 0.67, "gamma": 0.01, "nodes": 50, "train": 1500, "validation": 500, "test": 500}
    fast_score = labrc.run_task("memory", "continuous", **options).score
    monkeypatch.setattr("labrc.backends.software.delay_loop.create_fastest_solver", LoopSolver)
    assert fast_score == pytest.approx(labrc.run_task("memory", "continuous", **options).score, rel=0.01)
