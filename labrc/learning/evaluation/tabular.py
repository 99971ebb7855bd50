"""Evaluation of samples that have one row of features each: table rows, or pooled sequences."""

import numpy as np

from labrc.core.problem import ShuffledProblem
from labrc.learning.evaluation.fitting import HeldOutPredictions, fit_any_readout, predict_with_holdout
from labrc.learning.outcome import AnyReadout
from labrc.learning.readouts.cross_validation import assign_folds, choose_ridge, classify_leave_one_out, leave_one_out
from labrc.learning.readouts.linear import fit_readout
from labrc.learning.training import Training


class SampleLearner:
    """Fits and cross-validates readouts. In each fold, the ridge is chosen on that fold's training samples."""

    def __init__(self, problem: ShuffledProblem, features: np.ndarray, training: Training) -> None:
        self.problem = problem
        self.features = features
        self.training = training

    def predict_held_out(self) -> HeldOutPredictions:
        problem = self.problem
        if not problem.folds:
            return self._predict_with_holdout()
        readout = self._fit_samples(np.arange(problem.cross_validated.stop))
        prediction = self._cross_validate()
        if problem.cross_validated == problem.validation:
            return HeldOutPredictions(problem, readout, prediction, readout.predict(self.features[problem.test]))
        return HeldOutPredictions(problem, readout, None, prediction)

    def _predict_with_holdout(self) -> HeldOutPredictions:
        return predict_with_holdout(self.problem, self.features, self.training)

    def _fit_samples(self, indices: np.ndarray) -> AnyReadout:
        problem = self.problem
        features = self.features[indices]
        targets = problem.targets[indices]
        if self.training.ridge == "auto":
            ridge = choose_ridge(features, targets, None if problem.groups is None else problem.groups[indices])
            return fit_readout(features, targets, ridge)
        return fit_any_readout(problem.metric, features, targets, self.training, None)

    def _has_closed_form(self) -> bool:
        """Return whether leave-one-out predictions can be computed without refitting."""
        return self.training.is_linear and self.problem.groups is None

    def _count_training_rows(self, sample_count: int) -> np.ndarray:
        """Return the number of training rows that each of the first `sample_count` samples adds to each class."""
        return self.problem.targets[:sample_count]

    def _cross_validate(self) -> np.ndarray:
        problem = self.problem
        start_row = problem.cross_validated.start
        stop_row = problem.cross_validated.stop
        targets = problem.targets[:stop_row]
        if self._has_closed_form() and problem.folds == stop_row - start_row:
            return self._predict_leave_one_out(self.features[:stop_row], targets)[start_row:]
        group_ids = np.arange(stop_row) if problem.groups is None else problem.groups[:stop_row]
        prediction = np.zeros_like(targets)
        fold_indices = np.full(stop_row, problem.folds)  # training-only samples are in no tested fold
        for fold_index, fold in enumerate(assign_folds(targets[start_row:], group_ids[start_row:], problem.folds)):
            held_out = start_row + fold
            fold_indices[held_out] = fold_index
            readout = self._fit_samples(np.delete(np.arange(stop_row), held_out))
            prediction[held_out] = readout.predict(self.features[held_out])
        return (prediction + self._compute_prior_shifts(fold_indices))[start_row:]

    def _predict_leave_one_out(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        prior_shifts = self._compute_prior_shifts(np.arange(len(targets)))
        if self.training.ridge != "auto" or not self.problem.has_fixed_class_priors:
            return leave_one_out(features, targets, self.training.ridge) + prior_shifts
        prediction, is_constant = classify_leave_one_out(features, targets)
        # The priors are assigned exactly, so that rounding errors do not break a tie between classes.
        return np.where(is_constant[:, None], targets.mean(axis=0), prediction + prior_shifts)

    def _compute_prior_shifts(self, fold_indices: np.ndarray) -> np.ndarray:
        """Return for each row the class frequencies of all rows, minus those of the rows outside its fold.

        A linear readout's intercept is the class frequencies of its training rows. Leaving a fold out lowers those of
        the fold's own classes, so without this shift a strongly regularised readout scores far below chance.
        """
        problem = self.problem
        targets = self._count_training_rows(len(fold_indices))
        if not (problem.has_fixed_class_priors and self.training.is_linear):
            return np.zeros_like(targets)
        fold_counts = np.zeros((fold_indices.max() + 1, targets.shape[1]))
        np.add.at(fold_counts, fold_indices, targets)
        class_counts = targets.sum(axis=0)
        training_counts = class_counts - fold_counts[fold_indices]
        return class_counts / class_counts.sum() - training_counts / training_counts.sum(axis=1, keepdims=True)
