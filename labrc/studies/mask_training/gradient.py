"""The loss of one batch on a loop model, and its gradient with respect to the mask, κ, φ and the mismatch."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import issparse

from labrc.backends.loop_model import LoopModel
from labrc.learning.readouts.ridge_loss import compute_ridge_loss
from labrc.studies.mask_training.batches import Batch
from labrc_sim.optics.disturbances import draw_unit_noise
from labrc_sim.physics.adjoint import LoopAdjoint, Tape

_KNOT_SPACING = 300  # inputs between the interpolation knots of a slow drift
_WASHOUT_INPUT_COUNT = 400  # the longest warm-up that a bench plays
_COMPARED_INPUT_COUNT = 30
# the last perturbation is random for each node, and the others are equal for all nodes
_PERTURBATIONS_RAD = (0.0, -0.5, 0.5, 1.5)
_DIFFERENCE_STEP = 1e-3
_MIN_STATE_NOISE = 1e-5  # the tape has single precision


@dataclass(frozen=True)
class Gradient:
    loss: float
    weights: np.ndarray
    kappa: float
    phi: float
    delay_slots: float


def compute_gradient(
    model: LoopModel,
    batch: Batch,
    weights: np.ndarray,
    kappa: float,
    phi: float,
    delay_offset_slots: float,
    tape: Tape,
    rng: np.random.Generator,
) -> Gradient:
    """Return the loss of `batch` and its derivatives. `weights` are in radians, shaped (inputs + 1, nodes)."""
    loop = model.build_loop(kappa, phi)
    solver = LoopAdjoint(
        replace(loop, delay_slots=loop.delay_slots + delay_offset_slots),
        model.steps_per_slot,
        model.sample_slots,
        model.sample_weights,
        tape,
    )
    inputs = model.drive_scale * np.column_stack([batch.inputs, np.ones(len(batch.inputs))])
    drive = inputs @ weights
    power_disturbance = _draw_disturbance(drive.shape, model.gain_error, model.intensity_noise, rng)
    phase_disturbance = _draw_disturbance(drive.shape, model.phase_error_rad, model.loop_noise_rad, rng)
    power_disturbance += 1
    states = solver.run_forward(drive.reshape(-1), power_disturbance, phase_disturbance).reshape(drive.shape)
    if model.common_noise:
        states = states + model.common_noise * rng.standard_normal((len(states), 1))
    noise_variance = max(model.state_noise, _MIN_STATE_NOISE) ** 2
    if model.relative_state_noise:
        noise_variance += model.relative_state_noise**2 * float(np.mean(states**2))
    loss, state_gradient = _compute_loss(states, batch, noise_variance)
    derivatives = solver.compute_derivatives(state_gradient.reshape(-1))
    # With AC coupling or saturation, the solver's bias is not φ itself.
    dphi_dkappa = (model.build_loop(kappa + _DIFFERENCE_STEP, phi).phi - loop.phi) / _DIFFERENCE_STEP
    dphi_dphi = (model.build_loop(kappa, phi + _DIFFERENCE_STEP).phi - loop.phi) / _DIFFERENCE_STEP
    return Gradient(
        loss,
        inputs.T @ np.ascontiguousarray(derivatives.drive).reshape(drive.shape),
        derivatives.kappa * loop.kappa / kappa + derivatives.phi * dphi_dkappa,
        derivatives.phi * dphi_dphi,
        derivatives.delay_slots,
    )


def measure_initial_state_dependence(
    model: LoopModel, inputs: np.ndarray, weights: np.ndarray, kappa: float, phi: float, tape: Tape
) -> float:
    """Return the RMS state difference after initial perturbations, relative to the states' standard deviation.

    A bench's pilots cause such perturbations. Above κ = 1, training could otherwise find bistable nodes, which work
    only from the model's initial state.
    """
    loop = model.build_loop(kappa, phi)
    rng = np.random.default_rng(0)
    node_count = weights.shape[1]
    row_indices = np.resize(np.arange(len(inputs)), _WASHOUT_INPUT_COUNT)
    drive = model.drive_scale * (inputs[row_indices] @ weights[:-1] + weights[-1])
    final_states = []
    for amplitude_rad in _PERTURBATIONS_RAD:
        perturbation = amplitude_rad * (
            rng.uniform(-1, 1, (4, node_count)) if amplitude_rad > 1 else np.ones((4, node_count))
        )
        solver = LoopAdjoint(loop, model.steps_per_slot, model.sample_slots, model.sample_weights, tape)
        final_states.append(
            solver.run_forward(np.vstack([perturbation, drive]).reshape(-1)).reshape(-1, node_count)[
                -_COMPARED_INPUT_COUNT:
            ]
        )
    state_std = math.sqrt(final_states[0].var(axis=0).mean())
    return max(math.sqrt(np.mean((states - final_states[0]) ** 2)) for states in final_states[1:]) / max(
        state_std, 1e-12
    )


def _compute_loss(states: np.ndarray, batch: Batch, noise_variance: float) -> tuple[float, np.ndarray]:
    if issparse(batch.state_selector):
        pooled_states = (batch.state_selector @ states).reshape(len(batch.targets), -1)
        noise_gain = float(np.square(batch.state_selector.data).sum()) / batch.state_selector.shape[0]
        loss, pooled_gradient = compute_ridge_loss(pooled_states, batch.targets, noise_gain * noise_variance)
        return loss, batch.state_selector.T @ pooled_gradient.reshape(-1, states.shape[1])
    state_gradient = np.zeros(states.shape)
    loss, state_gradient[batch.state_selector] = compute_ridge_loss(
        np.ascontiguousarray(states[batch.state_selector]), batch.targets, noise_variance
    )
    return loss, state_gradient


def _draw_disturbance(
    shape: tuple[int, ...], drift_std: float, noise_std: float, rng: np.random.Generator
) -> np.ndarray:
    """Return drift plus white noise for each slot, or an empty array if both standard deviations are zero."""
    if not (drift_std or noise_std):
        return np.empty(0)
    row_count, node_count = shape
    knots = drift_std * math.sqrt(1.5) * rng.standard_normal(row_count // _KNOT_SPACING + 2)
    disturbance = np.interp(np.arange(row_count) / _KNOT_SPACING, np.arange(knots.size), knots).repeat(node_count)
    if noise_std:
        disturbance += noise_std * draw_unit_noise(disturbance.size, rng)
    return disturbance
