"""Finding the data files of a stored run, by comparing their content with the run's inputs and targets."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path

import numpy as np

from labrc.config.experiment import Experiment
from labrc.core.errors import InputError
from labrc.core.problem import Problem, SequenceProblem, ShuffledProblem
from labrc.storage.data_files import list_candidates, mark_unverified
from labrc.tasks.column_order import build_problem_in_mask_order

_TOLERANCE = 1e-9  # relative, and absolute for standardised inputs: parsers differ in a float's least significant bits


def find_run_data(
    experiment: Experiment, stored_problem: Problem, stored_paths: Mapping[str, Path], run_file: Path
) -> dict[str, str]:
    """Return a path for each option in `stored_paths`. If none has the run's data, they are `UnverifiedPath`s."""
    for paths in product(*(list_candidates(path, run_file) for path in stored_paths.values())):
        candidate_paths = dict(zip(stored_paths, map(str, paths), strict=True))
        try:
            task = experiment.task.with_changes(candidate_paths, str(run_file))
            _, problem, _ = build_problem_in_mask_order(task, experiment.settings)
        except InputError:
            continue
        if _has_same_data(problem, stored_problem):
            return candidate_paths
    return {option_name: mark_unverified(path, run_file) for option_name, path in stored_paths.items()}


def _has_same_data(problem: Problem, stored_problem: Problem) -> bool:
    """Compare in file order and with the stored scaling, so that the result does not depend on the split."""
    assert problem.raw_rows is not None
    if problem.targets.shape != stored_problem.targets.shape or problem.encoding.width != stored_problem.encoding.width:
        return False
    if isinstance(problem, ShuffledProblem) != isinstance(stored_problem, ShuffledProblem):
        return False
    row_indices = np.arange(len(stored_problem.targets))  # for each stored row, its index in `problem`
    if isinstance(problem, ShuffledProblem) and isinstance(stored_problem, ShuffledProblem):
        row_indices[np.argsort(stored_problem.source_indices)] = np.argsort(problem.source_indices)
    if not isinstance(stored_problem, SequenceProblem):
        inputs = stored_problem.encoding.apply(np.asarray(problem.raw_rows)[row_indices])
        stored_inputs = stored_problem.inputs
    else:
        inputs = np.concatenate(
            [stored_problem.encoding.apply(problem.raw_rows[sequence_index]) for sequence_index in row_indices]
        )
        stored_inputs = np.concatenate(
            [stored_problem.inputs[start_index:stop_index] for start_index, stop_index in stored_problem.spans]
        )
    return (
        inputs.shape == stored_inputs.shape
        and np.allclose(inputs, stored_inputs, rtol=_TOLERANCE, atol=_TOLERANCE)
        and np.allclose(problem.targets[row_indices], stored_problem.targets, rtol=_TOLERANCE, atol=0)
    )
