"""Exclusion of a trained mask's training rows from a problem's test rows."""

from dataclasses import replace

import numpy as np

from labrc.core.errors import InputError
from labrc.core.problem import Problem, SeriesProblem, ShuffledProblem
from labrc.core.settings import Settings
from labrc.core.training_record import RowHashes
from labrc.learning.row_hashes import build_row_hashes, find_learned_rows
from labrc.tasks.column_order import build_problem_in_mask_order
from labrc.tasks.cross_validated import CrossValidatedTask
from labrc.tasks.task import Task

_MIN_TEST_FRACTION = 0.5  # the fraction of the test rows that must remain after training rows are excluded


def hash_problem_rows(problem: Problem) -> RowHashes | None:
    """Return the hashes for a mask that is trained on `problem`, or None if its data is generated."""
    if problem.raw_rows is None:
        return None
    return build_row_hashes(problem.raw_rows, problem.test.start, is_series=problem.schema.is_user_series)


def build_problem(task: Task, settings: Settings) -> Problem:
    """Return the task's problem, with no test row on which the mask in `settings` was trained.

    A default split is adapted to data that has changed. Where that is impossible, or the split was chosen by the
    caller, InputError is raised.
    """
    task, problem, column_remarks = build_problem_in_mask_order(task, settings)
    problem = _exclude_learned_test_rows(task, settings, problem)
    return replace(problem, remarks=(*problem.remarks, *column_remarks))


def _exclude_learned_test_rows(task: Task, settings: Settings, problem: Problem) -> Problem:
    if problem.raw_rows is None or settings.mask_kind != "trained":
        return problem
    _, *mask_fields = settings.trained_mask.split(" ")  # the task's name, and any split_seed
    split_seed = str(getattr(task, "split_seed", None))
    trained_split_seed = mask_fields[1] if mask_fields[1:] and mask_fields[0] == task.name else split_seed
    error_hint = "Test on other data, or run labrc tune on this data and split"
    if split_seed != trained_split_seed:
        error_hint = f"It was trained with split_seed={trained_split_seed}, not {split_seed}: use that, or tune again"

    training_record = settings.training_record
    if training_record and training_record.missing_data:
        raise InputError(
            f"the rows that the trained mask has learned are unknown, because {training_record.missing_data}. "
            "Restore that file, or tune again"
        )
    if training_record is None or training_record.rows is None:
        if split_seed != trained_split_seed:
            raise InputError(f"the trained mask may have learned the test rows. {error_hint}")
        return problem

    is_learned = _find_learned_test_rows(problem, training_record.rows)
    if not is_learned.any():
        return problem
    adapted_problem = None
    if split_seed == trained_split_seed and getattr(task, "split", None) is None:
        adapted_problem = _adapt_split(task, settings, problem, training_record.rows)
    if adapted_problem is None:
        raise InputError(
            f"the trained mask has learned {is_learned.sum()} of the {is_learned.size} test rows, so its score would be "
            f"biased: the data or its split differs from the tuning's. {error_hint}"
        )
    remark = (
        "the data differs from the tuning's, "
        f"so the test is on {len(adapted_problem.targets[adapted_problem.test])} rows"
    )
    return replace(adapted_problem, remarks=(*adapted_problem.remarks, f"{remark} that the mask has not learned"))


def _find_learned_test_rows(problem: Problem, row_hashes: RowHashes) -> np.ndarray:
    assert problem.raw_rows is not None
    return find_learned_rows(problem.raw_rows, problem.test.start, row_hashes)


def _adapt_split(task: Task, settings: Settings, problem: Problem, row_hashes: RowHashes) -> Problem | None:
    """Return `problem` with a test part of unlearned rows, or None if too few of them can be found."""
    if isinstance(problem, SeriesProblem):
        adapted_problem = _delay_test_start(task, problem, row_hashes)
    else:
        adapted_problem = _move_learned_rows_to_training(task, settings, problem, row_hashes)
    if adapted_problem is None or len(adapted_problem.targets[adapted_problem.test]) < _MIN_TEST_FRACTION * len(
        problem.targets[problem.test]
    ):
        return None
    return None if _find_learned_test_rows(adapted_problem, row_hashes).any() else adapted_problem


def _delay_test_start(task: Task, problem: Problem, row_hashes: RowHashes) -> Problem | None:
    """Extend the validation part of a series past the last learned row."""
    first_test_index = problem.test.start + int(np.flatnonzero(_find_learned_test_rows(problem, row_hashes))[-1]) + 1
    adapted_problem = replace(problem, split=(*problem.split[:2], first_test_index))
    targets = adapted_problem.targets[adapted_problem.test][adapted_problem.get_measured_rows(adapted_problem.test)]
    is_scorable = len(targets) > 1 and (problem.schema.classes or np.ptp(targets, axis=0).all())
    return adapted_problem if is_scorable and not task.free_run_counts else None


def _move_learned_rows_to_training(
    task: Task, settings: Settings, problem: Problem, row_hashes: RowHashes
) -> Problem | None:
    if not isinstance(task, CrossValidatedTask) or not isinstance(problem, ShuffledProblem) or task.split_seed is None:
        return None
    assert problem.raw_rows is not None
    is_learned = find_learned_rows(problem.raw_rows, 0, row_hashes)
    if is_learned.all():
        return None
    is_learned_in_file_order = is_learned[np.argsort(problem.source_indices)]
    return task.exclude_from_test(is_learned_in_file_order).build_problem(settings.get_seed("data"), settings.mode)
