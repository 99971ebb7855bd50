"""Evaluation of a sequence problem, by pooling each sequence's states or by a vote of its steps."""

import numpy as np

from labrc.core.problem import SequenceProblem
from labrc.learning.evaluation.fitting import HeldOutPredictions
from labrc.learning.evaluation.tabular import SampleLearner
from labrc.learning.features import concatenate_ranges, extract_features, remove_washout
from labrc.learning.readouts.linear import Readout, fit_readout
from labrc.learning.training import Training

_RIDGE_HOLDOUT = slice(None, None, 5)


def predict_sequences(problem: SequenceProblem, states: np.ndarray, training: Training) -> HeldOutPredictions:
    if problem.pooling.method == "vote":
        return _VotingLearner(problem, states, training).predict_held_out()
    return SampleLearner(problem, extract_features(problem, states), training).predict_held_out()


class _VotingLearner(SampleLearner):
    """Classification by vote: every step is a training row with its sequence's class.

    The readout is linear, so the mean of its outputs equals its output for the mean state.
    """

    def __init__(self, problem: SequenceProblem, states: np.ndarray, training: Training) -> None:
        super().__init__(problem, extract_features(problem, states), training)
        self._states = states
        self._spans = remove_washout(problem.spans, problem.pooling)

    def _predict_with_holdout(self) -> HeldOutPredictions:
        problem = self.problem
        readout = self._fit_with_validation(problem.train, problem.validation)
        predictions = (readout.predict(self.features[split_rows]) for split_rows in (problem.validation, problem.test))
        return HeldOutPredictions(problem, readout, *predictions)

    def _fit_samples(self, indices: np.ndarray) -> Readout:
        ridge = self.training.ridge
        if ridge == "auto":
            ridge = self._fit_with_validation(np.delete(indices, _RIDGE_HOLDOUT), indices[_RIDGE_HOLDOUT]).ridge
        return fit_readout(*self._select_steps(indices), ridge)

    def _has_closed_form(self) -> bool:
        return False

    def _count_training_rows(self, sample_count: int) -> np.ndarray:
        return self.problem.targets[:sample_count] * np.diff(self._spans[:sample_count])

    def _fit_with_validation(self, train: np.ndarray | slice, validation: np.ndarray | slice) -> Readout:
        return fit_readout(*self._select_steps(train), self.training.ridge, self._select_steps(validation))

    def _select_steps(self, indices: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the states and the targets of every step of the sequences at `indices`."""
        start_indices, stop_indices = self._spans[indices].T
        sequence_lengths = stop_indices - start_indices
        return self._states[concatenate_ranges(start_indices, sequence_lengths)], np.repeat(
            self.problem.targets[indices], sequence_lengths, axis=0
        )
