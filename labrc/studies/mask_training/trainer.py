"""Training a mask by Adam on a loop model, and keeping the mask with the lowest validation loss."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labrc.backends.base import TunableBackend
from labrc.backends.factory import use_backend
from labrc.backends.loop_model import LoopModel
from labrc.core.errors import InputError
from labrc.core.options import SearchSpace
from labrc.core.progress import ProgressCallback
from labrc.storage.checkpoint import Checkpoint
from labrc.studies.mask_training.batches import BatchSampler
from labrc.studies.mask_training.gradient import compute_gradient, measure_initial_state_dependence
from labrc.studies.mask_training.parameters import MaskParameters, ParameterSpace
from labrc.studies.trials.trial import Candidate, Trial
from labrc_sim.physics.adjoint import Tape

_ROUND_COUNT = 16  # rounds in a stage; each ends with a validation
_SOLVER_STEP_BUDGET = 4.5e9  # sets the default number of Adam steps, so that training takes a roughly constant time
_READOUT_COST = 6  # the readout's cost for each state, in solver steps
_MIN_STEP_COUNT = 128
_MAX_STEP_COUNT = 3200
_EARLY_STOPPING_ROUND_COUNT = 6  # a stage ends after this many rounds without a lower validation loss
_BETA_1 = 0.9  # Adam's decay rate for the first moment
_BETA_2 = 0.99  # Adam's decay rate for the second moment
_WARM_UP_STEP_COUNT = 10
_FINAL_RATE_FRACTION = 0.03
_GRADIENT_CLIP_RATIO = 2.0  # a gradient is clipped at this multiple of its running RMS
_MAX_INITIAL_STATE_DEPENDENCE = 0.12
_RATE_BACKOFF_FACTOR = 0.6
_KAPPA_LIMIT_INCREMENT = 0.015
_DRIVE_FRACTION = 0.97  # of the drive limit: a drive that is folded around the fringe differs slightly from the model's
_UNFOLDED_DRIVE_FRACTION = 0.85  # if the drive cannot be folded, a test input beyond the training range is refused


@dataclass(frozen=True)
class Stage:
    """A period of training in which the learning rate decays from `rate` to almost zero."""

    name: str
    step_count: int
    rate: float = 1.0
    max_kappa: float = math.inf
    max_drive_rad: float = math.pi


class MaskTrainer:
    """Trains the mask of `start` on `surrogate`. `evaluate_candidate` returns a validation trial on that surrogate."""

    def __init__(
        self,
        start: Candidate,
        evaluate_candidate: Callable[[Candidate], Trial],
        surrogate: TunableBackend,
        search_space: SearchSpace,
        progress: ProgressCallback,
    ) -> None:
        self._start = start
        self._evaluate_candidate = evaluate_candidate
        self._surrogate = surrogate
        self._progress = progress
        settings = start.experiment.settings
        self._seed = settings.seed
        self._batches = BatchSampler(start.experiment)
        self._tape = Tape()
        model = self._build_loop_model(start)
        if not model.is_delay_fine:
            search_space = {name: search_range for name, search_range in search_space.items() if name != "mismatch"}
        self.space = ParameterSpace(settings, self._batches.inputs, search_space)
        state_count = len(self._batches.draw(np.random.default_rng(0)).inputs) * settings.nodes
        step_cost = state_count * (_READOUT_COST + (model.steps_per_slot or _READOUT_COST))
        self.default_step_count = min(max(round(_SOLVER_STEP_BUDGET / step_cost), _MIN_STEP_COUNT), _MAX_STEP_COUNT)

    def build_candidate(self, parameter_vector: np.ndarray) -> Candidate:
        return self._start.with_options(self.space.to_options(self.space.unpack_vector(parameter_vector)))

    def train(self, start_vector: np.ndarray, stage: Stage, checkpoint_path: Path | None) -> Checkpoint:
        """Run `stage`. With a `checkpoint_path`, resume from that file if it exists, and save it after each round."""
        if checkpoint_path and checkpoint_path.exists():
            checkpoint = Checkpoint.load(checkpoint_path)
        else:
            checkpoint = self._initialize_state(start_vector, stage)
        round_boundaries = np.unique(np.linspace(0, stage.step_count, _ROUND_COUNT + 1).round().astype(int))
        for first_step, stop_step in zip(
            round_boundaries[len(checkpoint.curve) - 1 :], round_boundaries[len(checkpoint.curve) :], strict=False
        ):
            if _should_stop_early(validation_losses=checkpoint.curve[:, 2]):
                break
            training_loss = self._run_steps(checkpoint, range(first_step, stop_step), stage)
            checkpoint.curve = np.vstack(
                [checkpoint.curve, [stop_step, training_loss, self._validate_round(checkpoint, stage)]]
            )
            if checkpoint_path:
                checkpoint.save(checkpoint_path)
        return checkpoint

    def _initialize_state(self, start_vector: np.ndarray, stage: Stage) -> Checkpoint:
        max_drive_rad = _compute_max_drive_rad(self._build_loop_model(self._start), stage)
        parameter_vector = self.space.constrain_vector(start_vector, max_drive_rad, stage.max_kappa)
        loss = self._evaluate_candidate(self.build_candidate(parameter_vector)).loss
        curve = np.array([[0, np.nan, loss]])
        first_moment, second_moment = np.zeros((2, parameter_vector.size))
        return Checkpoint(
            parameter_vector, first_moment, second_moment, parameter_vector.copy(), loss, curve, stage.max_kappa
        )

    def _run_steps(self, state: Checkpoint, steps: range, stage: Stage) -> float:
        """Update `state` by one Adam step for each of `steps`, and return the mean training loss."""
        model = self._build_loop_model(self.build_candidate(state.vector))
        max_drive_rad = _compute_max_drive_rad(model, stage)
        model_mismatch = self.space.unpack_vector(state.vector).mismatch
        training_losses = []
        for step_index in steps:
            self._progress(stage.name, step_index, stage.step_count)
            rng = np.random.default_rng([self._seed, stage.step_count, step_index])
            parameters = self.space.unpack_vector(state.vector)
            batch = self._batches.draw(rng)
            delay_offset_slots = parameters.mismatch - model_mismatch
            gradient = compute_gradient(
                model, batch, parameters.weights, parameters.kappa, parameters.phi, delay_offset_slots, self._tape, rng
            )
            derivatives = MaskParameters(gradient.weights, gradient.kappa, gradient.phi, gradient.delay_slots)
            log_loss_gradient = derivatives.to_vector() / max(gradient.loss, 1e-30)
            if np.isfinite(log_loss_gradient).all():  # the gradient of a chaotic loop overflows
                cosine = math.cos(math.pi * step_index / stage.step_count)
                decay_factor = _FINAL_RATE_FRACTION + (1 - _FINAL_RATE_FRACTION) * (1 + cosine) / 2
                learning_rate = (
                    stage.rate * state.caution * decay_factor * min((step_index + 1) / _WARM_UP_STEP_COUNT, 1)
                )
                update = (
                    learning_rate * self.space.rates * _compute_adam_direction(state, log_loss_gradient, step_index)
                )
                state.vector = self.space.constrain_vector(state.vector - update, max_drive_rad, state.highest_kappa)
            training_losses.append(gradient.loss)
        return float(np.mean(training_losses))

    def _validate_round(self, state: Checkpoint, stage: Stage) -> float:
        """Return the validation loss, or NaN if the loop is infeasible or depends on its initial state.

        A failure restores the best vector, and lowers the learning rate and the κ limit. An improvement raises both
        again, because a better mask tolerates a higher gain.
        """
        trial = self._evaluate_candidate(self.build_candidate(state.vector))
        if trial.error or not self._has_fading_memory(state):
            best_parameters, current_parameters = (
                self.space.unpack_vector(state.best),
                self.space.unpack_vector(state.vector),
            )
            state.highest_kappa = min(state.highest_kappa, (best_parameters.kappa + current_parameters.kappa) / 2)
            state.caution *= _RATE_BACKOFF_FACTOR
            state.vector = state.best.copy()
            state.mean[:] = 0
            return math.nan
        if trial.loss < state.best_loss:
            state.best = state.vector.copy()
            state.best_loss = trial.loss
            state.highest_kappa = min(state.highest_kappa + _KAPPA_LIMIT_INCREMENT, stage.max_kappa)
            state.caution = min(state.caution / math.sqrt(_RATE_BACKOFF_FACTOR), 1.0)
        return trial.loss

    def _has_fading_memory(self, state: Checkpoint) -> bool:
        initial_state_dependence = self._measure_dependence(state.vector)
        return (
            initial_state_dependence < _MAX_INITIAL_STATE_DEPENDENCE
            or initial_state_dependence < self._measure_dependence(state.best)
        )

    def _measure_dependence(self, parameter_vector: np.ndarray) -> float:
        model = self._build_loop_model(self.build_candidate(parameter_vector))
        parameters = self.space.unpack_vector(parameter_vector)
        return measure_initial_state_dependence(
            model, self._batches.inputs, parameters.weights, parameters.kappa, parameters.phi, self._tape
        )

    def _build_loop_model(self, candidate: Candidate) -> LoopModel:
        with use_backend(self._surrogate, candidate.experiment.settings):
            model = self._surrogate.build_loop_model()
        if model is None:
            raise InputError(f"the {self._surrogate.name} backend has no model to train a mask on")
        return model


def _should_stop_early(validation_losses: np.ndarray) -> bool:
    rounds_since_best = len(validation_losses) - 1 - int(np.nanargmin(validation_losses))
    return rounds_since_best >= _EARLY_STOPPING_ROUND_COUNT and not np.isnan(validation_losses[-1])


def _compute_max_drive_rad(model: LoopModel, stage: Stage) -> float:
    drive_fraction = _DRIVE_FRACTION if model.max_drive_rad > math.pi / 2 else _UNFOLDED_DRIVE_FRACTION
    return min(drive_fraction * model.max_drive_rad, stage.max_drive_rad)


def _compute_adam_direction(state: Checkpoint, gradient: np.ndarray, step: int) -> np.ndarray:
    """Update the moments in `state` with the clipped `gradient`, and return the bias-corrected direction."""
    if step >= _WARM_UP_STEP_COUNT // 2:
        second_moment = state.mean_square / (1 - _BETA_2**step) + 1e-30
        gradient = gradient / max(1, math.sqrt(np.mean(gradient**2 / second_moment)) / _GRADIENT_CLIP_RATIO)
    state.mean += (1 - _BETA_1) * (gradient - state.mean)
    state.mean_square += (1 - _BETA_2) * (gradient**2 - state.mean_square)
    first_moment = state.mean / (1 - _BETA_1 ** (step + 1))
    return first_moment / (np.sqrt(state.mean_square / (1 - _BETA_2 ** (step + 1))) + 1e-12)
