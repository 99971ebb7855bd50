"""One gradient of NARMA10's loss with a mask of 246 nodes, in labrc and in JAX:  python -m benchmarks.gradient_step

Both solve Eq. 7 in 6 steps a node for 2600 inputs, read a fast monitor through a slot filter, fit the readout and
backpropagate.
JAX computes a whole round trip per scan step, in single precision, and may use every core.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_limits

from labrc.backends.loop_model import LoopModel
from labrc.config.experiment import Experiment
from labrc.studies.mask_training.batches import BatchSampler
from labrc.studies.mask_training.gradient import compute_gradient
from labrc_sim import Loop, Response
from labrc_sim.physics.adjoint import Tape

from benchmarks.measuring import measure_best_time_s, print_heading, print_row

NODES, STEPS, KAPPA, PHI, NOISE, WASHOUT = 246, 6, 0.9, 1.7, 0.016, 100
DELAY_SLOTS, RESPONSE_SLOTS = 247.3, 0.24
SLOT_FILTER = np.array([0.02, 0.1, 0.16, 0.21, 0.25, 0.26])

DECAY = math.exp(-1 / (STEPS * RESPONSE_SLOTS))
LAG, LAG_FRACTION = divmod(DELAY_SLOTS * STEPS + STEPS * RESPONSE_SLOTS - DECAY / (1 - DECAY), 1)
LAG = int(LAG)


def create_loop(kappa, phi):
    return Loop(kappa, phi, 1.0, DELAY_SLOTS, RESPONSE_SLOTS, monitor=Response(poles_s=(1e-3,)))


def filter_by_scan(light, last_output):
    def combine_segments(left_segment, right_segment):
        return left_segment[0] * right_segment[0], right_segment[0] * left_segment[1] + right_segment[1]

    decays, partial_sums = jax.lax.associative_scan(combine_segments, (jnp.full(LAG, DECAY), (1 - DECAY) * light))
    return partial_sums + decays * last_output


def filter_by_doubling(light, last_output):
    """Apply the low-pass filter. Its impulse response is below single precision after 32 steps."""
    z = (1 - DECAY) * light
    for shift in (1, 2, 4, 8, 16):
        z = z + DECAY**shift * jnp.pad(z, (shift, 0))[:LAG]
    return z + DECAY ** jnp.arange(1, LAG + 1) * last_output


def compile_jax_step(low_pass):
    def compute_loss(weights, kappa, phi, lag_fraction, inputs, targets):
        drive = jnp.repeat((inputs @ weights[:-1] + weights[-1]).ravel(), STEPS)
        round_trips = jnp.pad(drive, (0, -drive.size % LAG)).reshape(-1, LAG)

        def advance_round_trip(z, drive):
            light = kappa * jnp.sin(drive + phi + (1 - lag_fraction) * z[1:] + lag_fraction * z[:-1]) ** 2
            return jnp.concatenate([z[-1:], low_pass(light, z[-1])]), light

        light = jax.lax.scan(
            advance_round_trip, jnp.full(LAG + 1, create_loop(KAPPA, PHI).find_steady_state(), jnp.float32), round_trips
        )[1]
        states = (light.ravel()[: drive.size].reshape(-1, STEPS) @ SLOT_FILTER).reshape(-1, NODES)[WASHOUT:]
        x = states - states.mean(axis=0)
        y = (targets - targets.mean()) / targets.std()
        ridge = len(x) * NOISE**2
        readout = jax.lax.stop_gradient(jnp.linalg.solve(x.T @ x + ridge * jnp.eye(NODES), x.T @ y))
        return (jnp.sum((x @ readout - y) ** 2) + ridge * jnp.sum(readout**2)) / len(x)

    return jax.jit(jax.value_and_grad(compute_loss, argnums=(0, 1, 2, 3)))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    batch = BatchSampler(Experiment.parse("narma10", "ideal", {})).draw(rng)
    weights = 0.2 * rng.uniform(-1, 1, (2, NODES))
    model = LoopModel(create_loop, STEPS, (np.arange(STEPS) + 0.9) / STEPS, SLOT_FILTER, state_noise=NOISE)
    tape = Tape()
    labrc_gradient = compute_gradient(model, batch, weights, KAPPA, PHI, 0.0, tape, rng)
    with threadpool_limits(1):  # `labrc.tune` also uses one thread.
        labrc_s = measure_best_time_s(lambda: compute_gradient(model, batch, weights, KAPPA, PHI, 0.0, tape, rng), 10)
    print_heading("JAX's filter", "labrc", "JAX", "Ratio", "Relative gradient difference")
    for low_pass in (filter_by_scan, filter_by_doubling):
        step = compile_jax_step(low_pass)
        arguments = weights, KAPPA, PHI, LAG_FRACTION, batch.inputs, batch.targets
        difference = np.linalg.norm(step(*arguments)[1][0] - labrc_gradient.weights) / np.linalg.norm(
            labrc_gradient.weights
        )
        jax_s = measure_best_time_s(lambda step=step, arguments=arguments: jax.block_until_ready(step(*arguments)), 10)
        print_row(
            low_pass.__name__,
            f"{1e3 * labrc_s:.1f} ms",
            f"{1e3 * jax_s:.1f} ms",
            f"{jax_s / labrc_s:.1f}",
            f"{difference:.1e}",
        )
