"""The stages of mask training. For a bench: train on its twin, fit the twin to that mask's states, and train again."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labrc.backends.factory import use_backend
from labrc.core.options import SearchSpace
from labrc.core.progress import ProgressCallback
from labrc.storage.checkpoint import Checkpoint
from labrc.studies.mask_training.learning_curve import CurvePoint
from labrc.studies.mask_training.trainer import MaskTrainer, Stage
from labrc.studies.trials.evaluation import TrialEvaluator
from labrc.studies.trials.trial import REJECTED_LOSS, Candidate, Trial

_REFIT_STEP_FRACTION = 0.35  # steps after the twin's fit, as a fraction of the first stage's steps
_REFIT_RATE = 0.3
_MIN_MULTISTART_STEP_COUNT = 1000
_MULTISTART_STEP_DIVISOR = 16  # each start gets the step count divided by this
_EXTRA_START_MISMATCHES = (3.0, 7.0)
_SAFE_KAPPA = 0.97
_SAFE_DRIVE_RAD = 1.0


@dataclass(frozen=True)
class TrainedMask:
    trial: Trial  # measured on the reservoir itself, and not on its twin
    learning_curve: list[CurvePoint]


def train_mask(
    evaluator: TrialEvaluator,
    start: Candidate,
    space: SearchSpace,
    step_count: int | None,
    checkpoint_prefix: Path | None,
    progress: ProgressCallback,
) -> TrainedMask:
    """Train a mask from `start`, the best settings for a random mask.

    Each stage saves a checkpoint whose path begins with `checkpoint_prefix`.
    """
    trainer = MaskTrainer(start, evaluator.evaluate_on_surrogate, evaluator.surrogate, space, progress)
    step_count = step_count or trainer.default_step_count
    learning_curve: list[CurvePoint] = []

    def train_stage(start_vector: np.ndarray, stage: Stage) -> Checkpoint:
        file_suffix = f"-{step_count}-{stage.name.replace(' ', '-')}.npz"
        checkpoint_path = checkpoint_prefix and checkpoint_prefix.with_name(checkpoint_prefix.name + file_suffix)
        return trainer.train(start_vector, stage, checkpoint_path)

    def train_and_evaluate(start_vector: np.ndarray, stage: Stage) -> tuple[Checkpoint, Trial]:
        state = train_stage(start_vector, stage)
        learning_curve.extend(
            _build_curve(state, stage, learning_curve[-1]["step"] if learning_curve else 0, evaluator.metric)
        )
        candidate = trainer.build_candidate(state.best)
        if not evaluator.has_twin:
            return state, evaluator.evaluate_on_surrogate(candidate)
        progress("playing the trained mask", 0, 0)
        return state, evaluator.evaluate_on_bench(candidate)

    initial_vector = trainer.space.initial.to_vector()
    start_vector = initial_vector
    start_vectors = trainer.space.build_start_vectors(_EXTRA_START_MISMATCHES)
    if start_vectors and step_count >= _MIN_MULTISTART_STEP_COUNT:
        # Gradient descent cannot move the mismatch past a whole node, and a trained mask may have another optimum.
        start_step_count = step_count // _MULTISTART_STEP_DIVISOR
        stages = [
            Stage(f"trying start {start_index + 1}", start_step_count) for start_index in range(len(start_vectors))
        ]
        start_vector = min(map(train_stage, start_vectors, stages, strict=True), key=lambda state: state.best_loss).best
    state, first_trial = train_and_evaluate(start_vector, Stage("training the mask", step_count))
    if not evaluator.has_twin:
        return TrainedMask(first_trial, learning_curve)
    if first_trial.validation is None:
        # The bench rejected what the twin accepted. A lower gain and drive reduce the effect of model errors.
        stage = Stage("training with a lower gain", step_count, max_kappa=_SAFE_KAPPA, max_drive_rad=_SAFE_DRIVE_RAD)
        return TrainedMask(train_and_evaluate(initial_vector, stage)[1], learning_curve)
    progress("fitting the twin", 0, 0)
    with use_backend(evaluator.surrogate, first_trial.candidate.experiment.settings):
        evaluator.surrogate.fit_to_states(first_trial.validation.inputs, first_trial.validation.states)
    stage = Stage("training on the fitted twin", math.ceil(_REFIT_STEP_FRACTION * step_count), _REFIT_RATE)
    _, second_trial = train_and_evaluate(state.best, stage)
    return TrainedMask(min(first_trial, second_trial, key=lambda trial: trial.loss), learning_curve)


def _build_curve(state: Checkpoint, stage: Stage, step_offset: int, metric: str) -> list[CurvePoint]:
    sign = -1 if metric == "capacity" else 1
    return [
        {
            "stage": stage.name,
            "step": step_offset + int(step),
            "training": None if math.isnan(training_loss) else training_loss,
            "validation": math.exp(sign * validation_loss) if validation_loss < REJECTED_LOSS else None,
        }
        for step, training_loss, validation_loss in state.curve.tolist()
    ]
