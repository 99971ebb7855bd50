"""The objective that a search minimises. It uses training and validation rows only."""

import math
from dataclasses import dataclass, replace

import numpy as np

from labrc.backends.base import Backend
from labrc.backends.factory import create_surrogate, use_backend
from labrc.config.experiment import Experiment
from labrc.core.errors import InconsistentError
from labrc.core.problem import Problem, SequenceProblem, ShuffledProblem
from labrc.learning.evaluation.fitting import compute_score, train_readout
from labrc.learning.evaluation.series import convert_targets_to_changes
from labrc.learning.features import extract_features

_REPLAY_ROW_COUNT = 500  # the number of inputs that are replayed
_COMPARED_ROW_COUNT = 100  # the last replayed rows, whose states must agree
_MAX_DISAGREEMENT = 0.03  # as a fraction of the state variance
_SIGNIFICANCE_SIGMAS = 2.0  # standard deviations of the logarithm of a mean square
_CLASS_SAMPLE_WEIGHT = 10  # classification errors are bounded, so their mean has a lower variance


@dataclass(frozen=True)
class Validation:
    loss: float  # a lower loss is better
    inputs: np.ndarray
    states: np.ndarray


def compute_validation_loss(experiment: Experiment, reservoir: Backend) -> float:
    return validate_experiment(experiment, replace_folds_with_split(experiment.build_problem()), reservoir).loss


def validate_experiment(experiment: Experiment, problem: Problem, reservoir: Backend) -> Validation:
    """Return the loss on validation data. Test rows are never run.

    The last validation rows are replayed after a different history, and InconsistentError is raised if their states
    differ.
    """
    inputs = problem.inputs[: problem.first_test_input]
    with use_backend(reservoir, experiment.settings):
        states, disagreement = _run_with_replay(reservoir, inputs)
        if disagreement > _MAX_DISAGREEMENT and not _is_noise(disagreement, reservoir, inputs):
            raise InconsistentError("repeats disagree, so the reservoir oscillates or is chaotic")
    return Validation(_compute_loss(experiment, problem, states), inputs, states[: len(inputs)])


def _compute_loss(experiment: Experiment, problem: Problem, states: np.ndarray) -> float:
    if isinstance(problem, SequenceProblem):
        problem = replace(problem, spans=problem.spans[: problem.split[2]])
    training_result = train_readout(
        convert_targets_to_changes(problem), extract_features(problem, states), experiment.training
    )
    if problem.metric == "capacity":
        return -math.log(
            max(compute_score(training_result.problem, problem.validation, training_result.validation_prediction), 1e-9)
        )
    # An error count is too coarse to guide the search, so the loss uses the NMSE.
    nmse_problem = replace(training_result.problem, metric="nmse")
    return math.log(max(compute_score(nmse_problem, problem.validation, training_result.validation_prediction), 1e-300))


def _run_with_replay(reservoir: Backend, inputs: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the states, and the relative variance beyond detection noise between the last rows and their replay."""
    # Repeat short inputs, so that the initial state can fade.
    if len(inputs) < _REPLAY_ROW_COUNT and reservoir.settings.mode == "esn":
        inputs = inputs[np.arange(_REPLAY_ROW_COUNT) % len(inputs)]
    replay_count = min(_REPLAY_ROW_COUNT, len(inputs) // 2)
    measurement = reservoir.measure(np.concatenate([inputs, inputs[: replay_count // 10], inputs[-replay_count:]]))
    states = measurement.states
    compared_count = min(_COMPARED_ROW_COUNT, replay_count // 5 + 1)
    original_states = states[len(inputs) - compared_count : len(inputs)]
    replayed_states = states[-compared_count:]
    excess_variance = np.mean((original_states - replayed_states) ** 2) / 2 - 1.2 * measurement.state_noise**2 - 1e-24
    return states, float(excess_variance / max(original_states.var(axis=0).mean(), 1e-300))


def _is_noise(disagreement: float, reservoir: Backend, inputs: np.ndarray) -> bool:
    """Return whether loop noise explains `disagreement`. Unlike chaos, its effect is zero in a noiseless surrogate."""
    surrogate = create_surrogate(reservoir)
    inputs = inputs[-2 * _REPLAY_ROW_COUNT :]
    with surrogate.disable_noise():
        _, noiseless_disagreement = _run_with_replay(surrogate, inputs)
    if noiseless_disagreement > _MAX_DISAGREEMENT:
        return False
    if surrogate is reservoir:
        return True
    # A bench's disagreement must not greatly exceed its twin's.
    _, expected_disagreement = _run_with_replay(surrogate, inputs)
    return disagreement < _MAX_DISAGREEMENT + 2 * expected_disagreement


def compute_min_significant_gain(problem: Problem) -> float:
    """Return the smallest decrease of the loss that exceeds the sampling error of the validation rows."""
    is_series = not problem.schema.classes
    sample_count = (
        problem.targets[problem.validation].size
        if is_series
        else len(problem.targets[problem.validation]) * _CLASS_SAMPLE_WEIGHT
    )
    return _SIGNIFICANCE_SIGMAS * math.sqrt(2 / sample_count)


def replace_folds_with_split(problem: Problem) -> Problem:
    """Return `problem` with half of its rows for training and a quarter for validation, if it has folds.

    Cross-validating every trial would be too slow.
    """
    if not isinstance(problem, ShuffledProblem) or not problem.folds:
        return problem
    assert problem.holdout_start is not None
    return replace(problem, split=(0, problem.holdout_start, problem.split[2]), folds=0)
