"""Training a readout on a problem's training rows, with its ridge chosen on the validation rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from labrc.core.problem import Problem, SeriesProblem
from labrc.learning.evaluation.memory_capacity import build_lagged_problem, compute_memory_function, has_memory_decayed
from labrc.learning.metrics import METRICS
from labrc.learning.outcome import AnyReadout
from labrc.learning.readouts.estimators import fit_estimator
from labrc.learning.readouts.linear import fit_readout
from labrc.learning.training import Training


@dataclass(frozen=True)
class TrainedReadout:
    problem: Problem  # for memory capacity, the targets include the added lags
    readout: AnyReadout
    validation_prediction: np.ndarray


class HeldOutPredictions(NamedTuple):
    problem: Problem
    readout: AnyReadout
    validation_prediction: np.ndarray | None  # None if the test rows are cross-validated
    test_prediction: np.ndarray


def predict_with_holdout(problem: Problem, features: np.ndarray, training: Training) -> HeldOutPredictions:
    """Train on the fixed split of `problem`, and predict its validation and test rows."""
    trained_readout = train_readout(problem, features, training)
    test_prediction = trained_readout.readout.predict(features[problem.test])
    return HeldOutPredictions(
        trained_readout.problem, trained_readout.readout, trained_readout.validation_prediction, test_prediction
    )


def train_readout(problem: Problem, features: np.ndarray, training: Training) -> TrainedReadout:
    """Fit a readout to `features`, which has a row for each target. The test rows are not used."""
    while True:
        validation_data = select_measured_rows(problem, features, problem.validation)
        readout = fit_any_readout(
            problem.metric, *select_measured_rows(problem, features, problem.train), training, validation_data
        )
        prediction = readout.predict(features[problem.validation])
        if problem.metric != "capacity" or has_memory_decayed(problem, prediction):
            break
        problem = build_lagged_problem(problem, 2 * problem.targets.shape[1])
    if isinstance(problem, SeriesProblem) and problem.should_refit:
        refit_rows = slice(problem.train.start, problem.validation.stop)
        refit_training = training.model_copy(update={"ridge": readout.ridge or 0.0})
        readout = fit_any_readout(
            problem.metric, *select_measured_rows(problem, features, refit_rows), refit_training, None
        )
    return TrainedReadout(problem, readout, prediction)


def fit_any_readout(
    metric: str, features: np.ndarray, targets: np.ndarray, training: Training, validation: Any
) -> AnyReadout:
    if not training.is_linear:
        return fit_estimator(training.readout, metric, features, targets)
    return fit_readout(features, targets, training.ridge, validation)


def compute_score(problem: Problem, part: slice, prediction: np.ndarray) -> float:
    if problem.metric == "capacity":
        return float(compute_memory_function(problem, part, prediction).sum())
    measured_rows = problem.get_measured_rows(part)
    return METRICS[problem.metric].score(problem.targets[part][measured_rows], prediction[measured_rows])


def select_measured_rows(problem: Problem, features: np.ndarray, part: slice) -> tuple[np.ndarray, np.ndarray]:
    measured_rows = problem.get_measured_rows(part)
    return features[part][measured_rows], problem.targets[part][measured_rows]
