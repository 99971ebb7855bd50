"""Features: the packing of sequences, and the pooling of their states into one row for each."""

from typing import Any

import numpy as np

from labrc.core.problem import Problem, SequenceProblem
from labrc.core.schema import Pooling


def extract_features(problem: Problem, states: np.ndarray) -> np.ndarray:
    """Return a row of features for each target of `problem`."""
    return pool_states(states, problem.spans, problem.pooling) if isinstance(problem, SequenceProblem) else states


def pack_sequences(sequences: list[np.ndarray], rest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated `sequences` with `rest` zero rows before each, and each one's start and stop index."""
    sequence_lengths = np.array([len(sequence) for sequence in sequences])
    stop_indices = np.cumsum(sequence_lengths + rest)
    rest_inputs = np.zeros((rest, sequences[0].shape[1]))
    packed_inputs = np.concatenate([segment for sequence in sequences for segment in (rest_inputs, sequence)])
    return packed_inputs, np.column_stack([stop_indices - sequence_lengths, stop_indices])


def build_pooling_matrix(spans: np.ndarray, step_count: int, pooling: Pooling) -> Any:
    """Return a sparse matrix with a row for each part of each sequence, which averages that part's steps."""
    from scipy.sparse import csr_array

    start_indices, stop_indices = remove_washout(spans, pooling).T
    if pooling.method == "last":
        start_indices = stop_indices - 1
    part_count = pooling.part_count
    part_boundaries = (
        start_indices[:, None] + (stop_indices - start_indices)[:, None] * np.arange(part_count + 1) // part_count
    )
    range_starts = part_boundaries[:, :-1].ravel()
    step_counts = np.maximum(np.diff(part_boundaries).ravel(), 1)  # in a short sequence, several parts share a step
    weights = np.repeat(1 / step_counts, step_counts)
    return csr_array(
        (weights, concatenate_ranges(range_starts, step_counts), np.append(0, np.cumsum(step_counts))),
        (range_starts.size, step_count),
    )


def pool_states(states: np.ndarray, spans: np.ndarray, pooling: Pooling) -> np.ndarray:
    return (build_pooling_matrix(spans, len(states), pooling) @ states).reshape(len(spans), -1)


def remove_washout(spans: np.ndarray, pooling: Pooling) -> np.ndarray:
    return spans + np.array([pooling.washout_steps, 0])


def concatenate_ranges(range_starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the concatenated index ranges that begin at `range_starts` and have the lengths `counts`."""
    return np.arange(counts.sum()) + np.repeat(range_starts - (np.cumsum(counts) - counts), counts)
