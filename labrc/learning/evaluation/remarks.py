"""Generation of the diagnostic remarks that are reported with a score."""

import numpy as np

from labrc.core.problem import ForecastProblem, Problem, SequenceProblem
from labrc.learning.evaluation.series import find_rows_affected_by_clipping
from labrc.learning.metrics import METRICS
from labrc.learning.outcome import FreeRun, Outcome

_MAX_LISTED_NAME_COUNT = 12
_MAX_CARRYOVER = 0.2  # relative to the states' standard deviation


def build_score_remarks(
    problem: Problem, outcome: Outcome, states: np.ndarray, state_noise: float, is_significant: bool
) -> list[str]:
    """Return the remarks on `outcome`. `is_significant` is the result of `beats_baselines`."""
    messages = []
    if outcome.free_run:
        messages.append(_describe_free_run(outcome.free_run))
    if not is_significant:
        messages.append(describe_baseline_failure(problem.metric, outcome.score, outcome.baseline, outcome.last_value))
    if isinstance(problem, ForecastProblem):
        messages += _describe_forecasts(problem, outcome, problem.series)
    if isinstance(problem, SequenceProblem) and problem.pooling.rest_steps:
        messages += _describe_carryover(problem.spans, states, state_noise)
    if problem.schema.columns:
        messages.append(_describe_columns(problem))
    return [*messages, *problem.remarks]


def describe_baseline_failure(metric: str, score: float, baseline: float, last_value: float | None = None) -> str:
    """Return the sentence for a false `beats_baselines`. It gives the reason if `score` is better."""
    baseline_scores = [baseline] if last_value is None else [baseline, last_value]
    if all(METRICS[metric].beats(score, reference_score) for reference_score in baseline_scores):
        return "the reservoir does not beat the baselines, a constant among them, by a statistically significant margin"
    return "the reservoir does not beat " + ("the baseline" if last_value is None else "the baselines")


def _describe_free_run(free_run: FreeRun) -> str:
    def format_median(valid_steps: np.ndarray) -> str:
        median_valid_steps = np.median(valid_steps)
        return f"all {median_valid_steps:g}" if median_valid_steps == free_run.steps else f"{median_valid_steps:g}"

    q1_steps, q3_steps = np.percentile(free_run.valid_steps, [25, 75])
    return (
        f"running free, it is valid for {format_median(free_run.valid_steps)} steps (median of {len(free_run.starts)} start "
        f"points; quartiles {q1_steps:g} and {q3_steps:g}); linear baseline {format_median(free_run.baseline_valid_steps)}"
    )


def _describe_forecasts(problem: Problem, outcome: Outcome, series: np.ndarray) -> list[str]:
    fallback = outcome.fallback
    score_note = (
        "" if outcome.reservoir_score is None else f". The reservoir alone scores {outcome.reservoir_score:.4g}"
    )
    if fallback and fallback.replaces_reservoir:
        return [
            f"the forecasts are {fallback.name}: on validation data the reservoir was not clearly better{score_note}"
        ]
    clipped_count = problem.encoding.is_out_of_range(series)[problem.test].sum()
    if not clipped_count:
        return []
    remark = f"{clipped_count} test input(s) were far beyond those of the training, and were fed at that limit"
    if fallback:
        affected_count = find_rows_affected_by_clipping(series, problem.encoding)[problem.test].sum()
        remark += f", so {affected_count} forecasts are {fallback.name}{score_note}"
    return [remark]


def _describe_carryover(spans: np.ndarray, states: np.ndarray, state_noise: float) -> list[str]:
    states_after_rest = states[spans[1:, 0] - 1]
    final_states = states[spans[:, 1] - 1]
    rest_variance, final_variance = (
        np.var(rows - rows.mean(axis=1, keepdims=True), axis=0).mean() for rows in (states_after_rest, final_states)
    )
    carryover_ratio = np.sqrt(max(rest_variance - 1.5 * state_noise**2, 0) / max(final_variance, 1e-300))
    if carryover_ratio < _MAX_CARRYOVER:
        return []
    return [f"after the rest, the states retain {carryover_ratio:.0%} of the previous sequence: give a longer --rest"]


def _describe_columns(problem: Problem) -> str:
    def format_names(names: list[str]) -> str:
        suffix = f" and {len(names) - _MAX_LISTED_NAME_COUNT} more" if len(names) > _MAX_LISTED_NAME_COUNT else ""
        return ", ".join(map(repr, names[:_MAX_LISTED_NAME_COUNT])) + suffix

    schema = problem.schema
    if schema.audio_rate_hz:
        description_parts = [
            f"inputs: {len(schema.columns)} cepstral coefficients, from sound at {schema.audio_rate_hz} Hz"
        ]
    else:
        description_parts = [f"columns: {format_names(schema.columns)}"]
    numeric_columns = [name for name in schema.columns if name not in schema.categories]
    for encoding_form in ("changes", "ratios"):
        if names := [
            name
            for name, column_form in zip(numeric_columns, problem.encoding.forms, strict=False)
            if column_form == encoding_form
        ]:
            description_parts.append(f"as {encoding_form}: {format_names(names)}")
    if schema.categories:
        description_parts.append(f"one-hot: {format_names(list(schema.categories))}")
    description_parts.append(
        f"target: {format_names(schema.targets)}" if schema.targets else f"classes: {format_names(schema.classes)}"
    )
    return "; ".join(description_parts)
