"""Training a readout on a problem's states, and scoring it beside a linear baseline."""

import numpy as np

from labrc.core.problem import ForecastProblem, Problem, SequenceProblem, TabularProblem
from labrc.learning.evaluation.fitting import HeldOutPredictions, compute_score, predict_with_holdout
from labrc.learning.evaluation.row_losses import compute_row_losses
from labrc.learning.evaluation.sequence import predict_sequences
from labrc.learning.evaluation.series import evaluate_forecast
from labrc.learning.evaluation.tabular import SampleLearner
from labrc.learning.outcome import Outcome
from labrc.learning.training import Training


def evaluate_problem(
    problem: Problem, states: np.ndarray, training: Training, baseline: float | None = None
) -> tuple[Problem, Outcome]:
    """Return `problem`, with any added memory lags, and its outcome. Pass a cached `baseline` to skip computing it."""
    if isinstance(problem, ForecastProblem):
        return problem, evaluate_forecast(problem, states, training)
    baseline_losses = None
    if baseline is None:
        baseline, baseline_losses = evaluate_baseline(problem)
    problem, readout, validation_prediction, test_prediction = _predict_held_out(problem, states, training)
    validation_score = None
    if validation_prediction is not None:
        validation_score = compute_score(problem, problem.validation, validation_prediction)
    test_score = compute_score(problem, problem.test, test_prediction)
    outcome = Outcome(readout, test_prediction, test_score, validation_score, baseline, baseline_losses=baseline_losses)
    return problem, outcome


def score_baseline(problem: Problem) -> float:
    return evaluate_baseline(problem)[0]


def evaluate_baseline(problem: Problem) -> tuple[float, np.ndarray]:
    """Return the linear baseline's test score, and its loss on each test row."""
    problem, outcome = evaluate_problem(problem, problem.build_baseline_features(), Training(), np.nan)
    if outcome.baseline_losses is not None:  # evaluate_forecast fits the baseline itself
        return outcome.baseline, outcome.baseline_losses
    return outcome.score, compute_row_losses(problem, outcome.prediction)


def _predict_held_out(problem: Problem, states: np.ndarray, training: Training) -> HeldOutPredictions:
    match problem:
        case SequenceProblem():
            return predict_sequences(problem, states, training)
        case TabularProblem():
            return SampleLearner(problem, states, training).predict_held_out()
        case _:
            return predict_with_holdout(problem, states, training)
