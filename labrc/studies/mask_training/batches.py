"""Batches for mask training: segments of the training rows or, for a generated task, of new series."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from labrc.config.experiment import Experiment
from labrc.core.problem import SequenceProblem, SeriesProblem
from labrc.learning.evaluation.memory_capacity import build_lagged_problem
from labrc.learning.evaluation.series import convert_targets_to_changes
from labrc.learning.features import build_pooling_matrix
from labrc.studies.trials.objective import replace_folds_with_split

_MIN_ROW_COUNT = 2500
_ROWS_PER_NODE = 5
_SEQUENCE_INPUT_COUNT = 12_000
_MIN_SEQUENCE_COUNT = 40
_GENERATED_SERIES_COUNT = 12
_FIRST_GENERATED_SEED = 2**41  # outside the range of typical user seeds
_BASE_LAG_LIMIT = 170


@dataclass(frozen=True)
class Batch:
    inputs: np.ndarray
    targets: np.ndarray  # shaped (rows, m)
    state_selector: Any  # selects the targets' states: a slice, indices or, for sequences, a sparse pooling matrix


class BatchSampler:
    def __init__(self, experiment: Experiment) -> None:
        node_count = experiment.settings.nodes
        self._row_count = max(_MIN_ROW_COUNT, _ROWS_PER_NODE * node_count)
        self._is_generated = experiment.task.is_generated
        if self._is_generated:
            seeds = range(_FIRST_GENERATED_SEED, _FIRST_GENERATED_SEED + _GENERATED_SERIES_COUNT)
            problems = [experiment.task.build_problem(seed, experiment.settings.mode) for seed in seeds]
        else:
            problems = [convert_targets_to_changes(replace_folds_with_split(experiment.build_problem()))]
        self._washout = problems[0].split[0]
        if problems[0].metric == "capacity":
            lag_count = min(node_count + 5, _BASE_LAG_LIMIT + node_count // 100 * 10)
            problems = [build_lagged_problem(problem, lag_count) for problem in problems]
            self._washout = min(max(self._washout, lag_count), len(problems[0].inputs) // 2)
        self._problems = problems

    @property
    def inputs(self) -> np.ndarray:
        """Representative inputs, for estimating the drive's amplitude."""
        problem = self._problems[0]
        return problem.inputs[: problem.first_test_input]

    def draw(self, rng: np.random.Generator) -> Batch:
        problem = self._problems[rng.integers(len(self._problems))]
        if isinstance(problem, SequenceProblem):
            return _draw_sequences(problem, rng)
        available_count = len(problem.inputs) if self._is_generated else problem.split[1]
        input_count = min(self._washout + self._row_count, available_count)
        start_index = int(rng.integers(available_count - input_count + 1))
        row_indices = np.arange(start_index + self._washout, start_index + input_count)
        row_indices = row_indices[problem.get_measured_rows(slice(row_indices[0], row_indices[-1] + 1))]
        state_selector: Any = slice(self._washout, None)
        if not self._washout:  # shuffle independent rows, because the loss may split them in two
            row_indices = rng.permutation(row_indices)
        if not self._washout or (isinstance(problem, SeriesProblem) and problem.filled_rows):
            state_selector = row_indices - start_index
        return Batch(
            problem.inputs[start_index : start_index + input_count],
            problem.targets[row_indices].reshape(len(row_indices), -1),
            state_selector,
        )


def _draw_sequences(problem: SequenceProblem, rng: np.random.Generator) -> Batch:
    spans = problem.spans
    available_count = problem.split[1]
    sequence_count = min(
        max(round(_SEQUENCE_INPUT_COUNT * available_count / spans[available_count - 1, 1]), _MIN_SEQUENCE_COUNT),
        available_count,
    )
    first_sequence_index = int(rng.integers(available_count - sequence_count + 1))
    start_index = spans[first_sequence_index, 0] - problem.pooling.rest_steps
    inputs = problem.inputs[start_index : spans[first_sequence_index + sequence_count - 1, 1]]
    sequence_indices = first_sequence_index + rng.permutation(sequence_count)
    return Batch(
        inputs,
        problem.targets[sequence_indices],
        build_pooling_matrix(spans[sequence_indices] - start_index, len(inputs), problem.pooling),
    )
