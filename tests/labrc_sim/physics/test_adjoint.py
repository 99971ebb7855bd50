"""The adjoint solver, compared with finite differences and with the forward solver."""

from dataclasses import replace

import numpy as np
import pytest

from labrc_sim import Loop, LoopSolver, Response
from labrc_sim.physics.adjoint import LoopAdjoint, Tape

BASIC_LOOP = Loop(0.8, 0.5, 1.0, 11.37, 0.3)

FAST_MONITOR = Response(poles_s=(0.05,))

LOOPS = {
    "Eq. 5": replace(BASIC_LOOP, response_slots=0.0),
    "Eq. 7": BASIC_LOOP,
    "open loop": replace(BASIC_LOOP, beta=0.0, monitor=FAST_MONITOR),
    "fast monitor": replace(BASIC_LOOP, monitor=FAST_MONITOR),
    "all terms": replace(
        BASIC_LOOP,
        coupling_slots=20.0,
        saturation=1.5,
        harmonics=((0.02, 0.4), (0.01, 2.0)),
        generator=Response(poles_s=(0.2,), reflections=((0.1, 0.9),), highpass_hz=0.002),
        loop_filter=Response(poles_s=(0.15,)),
        monitor=Response(poles_s=(0.1, 0.3), highpass_hz=0.01),
    ),
}

RNG = np.random.default_rng(0)

DRIVE = 0.4 * RNG.normal(size=9000)  # spans several solver blocks

WEIGHTS = np.append(np.zeros(2000), RNG.normal(size=7000))

POWER = 1 + 0.1 * np.sin(np.arange(9000) / 50)

SAMPLES = np.array([0.31, 0.62, 0.9999]), np.array([0.2, 0.3, 0.5])


def create_solver(loop):
    return LoopAdjoint(loop, 8 if loop.response_slots else 1, *SAMPLES, Tape())


@pytest.mark.parametrize("name", LOOPS)
def test_compute_derivatives_each_loop_type_matches_finite_differences(name):
    loop = LOOPS[name]
    adjoint = create_solver(loop)
    derivatives = adjoint.compute_derivatives(2 * WEIGHTS * adjoint.run_forward(DRIVE, POWER))
    direction = np.random.default_rng(1).normal(size=DRIVE.size)

    def compute_loss(step, parameter):
        perturbed_loop = loop if parameter == "drive" else replace(loop, **{parameter: getattr(loop, parameter) + step})
        return (
            WEIGHTS
            @ create_solver(perturbed_loop).run_forward(
                DRIVE + (step * direction if parameter == "drive" else 0), POWER
            )
            ** 2
        )

    for parameter in ("drive", "kappa", "phi", "delay_slots"):
        derivative = derivatives.drive @ direction if parameter == "drive" else getattr(derivatives, parameter)
        assert derivative == pytest.approx(
            (compute_loss(5e-4, parameter) - compute_loss(-5e-4, parameter)) / 1e-3, rel=3e-3, abs=0.02
        ), parameter


@pytest.mark.parametrize("name", LOOPS)
def test_run_forward_each_loop_type_matches_loop_solver(name):
    loop = LOOPS[name]
    steps_per_slot = 8 if loop.response_slots else 1
    reference_solver = LoopSolver(loop, steps_per_slot)
    adjoint = create_solver(loop)
    reference_solver.advance_block(np.pad(DRIVE[:500], (adjoint._padding_slots, 0)))
    samples = np.empty((3, 500))
    for sample_slot, sample_buffer in zip(SAMPLES[0], samples, strict=True):
        reference_solver.sample_monitor(adjoint._padding_slots + sample_slot, 1.0, sample_buffer)
    np.testing.assert_allclose(adjoint.run_forward(DRIVE[:500]), SAMPLES[1] @ samples, atol=1e-6)
