"""Evaluation of a user's series: conversion of predicted changes to levels, and the fallback to a better baseline."""

import math
from dataclasses import replace

import numpy as np

from labrc.core.encoding import Encoding, build_delay_line, compute_changes, compute_levels
from labrc.core.problem import ForecastProblem, Problem
from labrc.core.schema import DataSchema
from labrc.learning.evaluation.fitting import TrainedReadout, compute_score, select_measured_rows, train_readout
from labrc.learning.evaluation.row_losses import compute_row_losses
from labrc.learning.outcome import Fallback, Outcome
from labrc.learning.readouts.linear import Readout
from labrc.learning.readouts.marginal_likelihood import fit_by_marginal_likelihood
from labrc.learning.training import Training

_MIN_RESERVOIR_ADVANTAGE = 2.5  # in standard errors
# in standard errors; the linear fit to changes already reduces to the last value where that is best
_MIN_LAST_VALUE_ADVANTAGE = 1.5
_CLIPPING_AFFECTED_ROW_COUNT = 5  # the rows whose states depend on one clipped input


def convert_targets_to_changes(problem: Problem) -> Problem:
    """Return `problem` with the targets that readouts are trained on: each in the form of its input column."""
    if not isinstance(problem, ForecastProblem) or not problem.schema.target_columns or not problem.encoding.forms:
        return problem
    target_columns = problem.schema.target_columns
    target_forms = [problem.encoding.forms[column] for column in target_columns]
    target_changes = compute_changes(
        problem.series[:, target_columns], problem.targets.reshape(-1, len(target_columns)), target_forms
    )
    return replace(problem, targets=target_changes.reshape(problem.targets.shape))


def convert_to_levels(output: np.ndarray, series: np.ndarray, encoding: Encoding, schema: DataSchema) -> np.ndarray:
    """Convert a readout's `output` for the rows of `series` to the units of `series`."""
    if not schema.target_columns or not encoding.forms:
        return output
    target_columns = schema.target_columns
    target_forms = [encoding.forms[column] for column in target_columns]
    return compute_levels(series[:, target_columns], output.reshape(-1, len(target_columns)), target_forms).reshape(
        output.shape
    )


def predict_with_fallback(fallback: Fallback, series: np.ndarray, encoding: Encoding, schema: DataSchema) -> np.ndarray:
    if fallback.readout is None:
        last_values = series[:, schema.target_columns]
        return last_values[:, 0] if last_values.shape[1] == 1 else last_values
    fallback_output = fallback.readout.predict(build_delay_line(encoding.standardize(series), fallback.taps))
    return convert_to_levels(fallback_output, series, encoding, schema)


def find_rows_affected_by_clipping(series: np.ndarray, encoding: Encoding) -> np.ndarray:
    """Return for each row whether its input, or a recent one, was out of range."""
    return np.convolve(encoding.is_out_of_range(series), np.ones(_CLIPPING_AFFECTED_ROW_COUNT))[: len(series)] > 0


def train_baseline(change_problem: Problem, past_values: np.ndarray) -> TrainedReadout:
    """Train the linear baseline on `past_values`. The targets of `change_problem` are already converted to changes."""
    if not change_problem.encoding.forms:
        return train_readout(change_problem, past_values, Training())
    fitted_rows = slice(change_problem.train.start, change_problem.validation.stop)
    readout, leave_one_out_errors = fit_by_marginal_likelihood(
        *select_measured_rows(change_problem, past_values, fitted_rows)
    )
    held_out_prediction = change_problem.targets[fitted_rows].copy()
    held_out_prediction[change_problem.get_measured_rows(fitted_rows)] += leave_one_out_errors
    return TrainedReadout(
        change_problem, readout, held_out_prediction[change_problem.validation.start - fitted_rows.start :]
    )


def evaluate_forecast(problem: ForecastProblem, states: np.ndarray, training: Training) -> Outcome:
    series = problem.series
    encoding, schema = problem.encoding, problem.schema
    validation_rows, test_rows = problem.validation, problem.test
    change_problem = convert_targets_to_changes(problem)

    def compute_forecasts(trained: TrainedReadout, features: np.ndarray) -> np.ndarray:
        fallback_output = np.zeros_like(problem.targets, float)
        fallback_output[validation_rows] = trained.validation_prediction
        fallback_output[test_rows] = trained.readout.predict(features[test_rows])
        return convert_to_levels(fallback_output, series, encoding, schema)

    trained_reservoir = train_readout(change_problem, states, training)
    reservoir_forecasts = compute_forecasts(trained_reservoir, states)
    past_values = problem.build_baseline_features()
    trained_baseline = train_baseline(change_problem, past_values)
    linear_forecasts = compute_forecasts(trained_baseline, past_values)
    linear_readout = trained_baseline.readout
    assert isinstance(linear_readout, Readout)
    fallback = Fallback(linear_readout, problem.baseline_taps, replaces_reservoir=False)
    best_baseline = linear_forecasts
    last_value_score = None
    if schema.target_columns:
        last_value_fallback = Fallback(None, 1, replaces_reservoir=False)
        last_values = predict_with_fallback(last_value_fallback, series, encoding, schema)
        last_value_score = compute_score(problem, test_rows, last_values[test_rows])
        if _compute_advantage(problem, linear_forecasts, last_values) <= (
            -_MIN_LAST_VALUE_ADVANTAGE if encoding.forms else 0
        ):
            fallback, best_baseline = last_value_fallback, last_values

    forecasts = reservoir_forecasts
    if problem.allows_fallback:
        is_affected = find_rows_affected_by_clipping(series, encoding)
        forecasts = reservoir_forecasts.copy()
        forecasts[is_affected] = best_baseline[is_affected]
        if not _compute_advantage(problem, forecasts, best_baseline) > _MIN_RESERVOIR_ADVANTAGE:
            fallback, forecasts = replace(fallback, replaces_reservoir=True), best_baseline
    is_reservoir_only = np.array_equal(forecasts[test_rows], reservoir_forecasts[test_rows])
    return Outcome(
        trained_reservoir.readout,
        forecasts[test_rows],
        compute_score(problem, test_rows, forecasts[test_rows]),
        compute_score(problem, validation_rows, forecasts[validation_rows]),
        compute_score(problem, test_rows, linear_forecasts[test_rows]),
        last_value_score,
        reservoir_score=None
        if is_reservoir_only
        else compute_score(problem, test_rows, reservoir_forecasts[test_rows]),
        fallback=fallback if problem.allows_fallback else None,
        baseline_losses=compute_row_losses(problem, linear_forecasts[test_rows]),
    )


def _compute_advantage(problem: Problem, forecasts: np.ndarray, reference_forecasts: np.ndarray) -> float:
    """Return the reduction in validation squared error from `reference_forecasts` to `forecasts`, in standard errors."""
    rows = np.arange(len(forecasts))[problem.validation][problem.get_measured_rows(problem.validation)]
    targets = problem.targets[rows]
    loss_reductions = ((reference_forecasts[rows] - targets) ** 2 - (forecasts[rows] - targets) ** 2) / np.maximum(
        targets.var(axis=0), 1e-300
    )
    loss_reductions = loss_reductions.reshape(len(rows), -1).mean(axis=1)
    return float(loss_reductions.mean() * math.sqrt(len(rows)) / max(loss_reductions.std(), 1e-300))
