"""The test of whether a reservoir beats its baselines. `beats_baselines` is its only entry point."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from labrc.core.problem import ForecastProblem, Problem, ShuffledProblem
from labrc.learning.evaluation.row_losses import compute_constant_losses, compute_row_losses
from labrc.learning.evaluation.sample_size import estimate_correlation_time, estimate_label_correlation_time
from labrc.learning.evaluation.scoring import evaluate_baseline
from labrc.learning.metrics import METRICS
from labrc.learning.outcome import Outcome

SIGNIFICANCE_LEVEL = 0.025  # one-sided, as each limit of a 95 % interval
_MAX_BLOCK_COUNT = 12  # all 2**12 assignments of signs are enumerated
# On a short series the linear baseline overfits, and a reservoir can beat it with no more than a shorter linear filter.
_SHORT_BASELINE_TAPS = (1, 2, 4, 8)


def beats_baselines(problem: Problem, outcome: Outcome) -> bool:
    """Return whether the test loss is lower than every baseline's, each in a paired test at `SIGNIFICANCE_LEVEL`.

    All the tests must reject, so the false positive rate needs no correction for their number.
    """
    if outcome.fallback and outcome.fallback.replaces_reservoir:
        return False
    if not METRICS[problem.metric].beats(outcome.score, outcome.baseline):
        return False
    losses = compute_row_losses(problem, outcome.prediction)
    return all(
        compute_p_value(problem, baseline_losses - losses) <= SIGNIFICANCE_LEVEL
        for baseline_losses in _iterate_baseline_losses(problem, outcome)
    )


def compute_p_value(problem: Problem, loss_reductions: np.ndarray) -> float:
    """Return the one-sided p-value against a zero mean of `loss_reductions`, the reduction of the loss on each test row."""
    if loss_reductions.sum() <= 0:
        return 1.0
    if not isinstance(problem, ShuffledProblem):
        return _compute_block_p_value(problem, loss_reductions)
    if problem.groups is not None:
        loss_reductions = np.bincount(problem.groups[problem.test], loss_reductions)
    variance = problem.get_variance_factor(problem.test) * np.square(loss_reductions).sum()
    return math.erfc(loss_reductions.sum() / math.sqrt(2 * variance)) / 2  # McNemar's test, with a group as one cluster


def _compute_block_p_value(problem: Problem, loss_reductions: np.ndarray) -> float:
    """Run an exact sign-flip test on the sums of consecutive blocks, each at least one correlation time long."""
    correlation_time = max(estimate_correlation_time(loss_reductions), estimate_label_correlation_time(problem))
    block_count = int(np.clip(len(loss_reductions) / correlation_time, 1, _MAX_BLOCK_COUNT))
    block_reductions = np.array([block.sum() for block in np.array_split(loss_reductions, block_count)])
    is_flipped = (np.arange(2**block_count)[:, None] >> np.arange(block_count)) & 1
    return float(np.mean(is_flipped @ block_reductions <= 0))  # these sign flips do not decrease the sum


def _iterate_baseline_losses(problem: Problem, outcome: Outcome) -> Iterator[np.ndarray]:
    """Yield the row losses of each baseline. Baselines that require a fit are yielded last."""
    yield compute_constant_losses(problem)
    if isinstance(problem, ForecastProblem) and problem.schema.target_columns:
        last_values = problem.series[problem.test][:, problem.schema.target_columns]
        yield compute_row_losses(problem, last_values.reshape(outcome.prediction.shape))
    yield evaluate_baseline(problem)[1] if outcome.baseline_losses is None else outcome.baseline_losses
    if problem.schema.is_user_series:
        for tap_count in _SHORT_BASELINE_TAPS:
            if tap_count < problem.baseline_taps:
                yield evaluate_baseline(replace(problem, baseline_taps=tap_count))[1]
