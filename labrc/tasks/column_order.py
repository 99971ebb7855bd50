"""Reordering of the input columns to match the column order of a mask's training data."""

import zlib

import numpy as np

from labrc.core.errors import InputError
from labrc.core.problem import Problem
from labrc.core.settings import Settings
from labrc.core.training_record import InputColumns
from labrc.tasks.task import Task

_MAX_LISTED_COLUMNS = 12


def describe_input_columns(problem: Problem) -> InputColumns | None:
    """Return the names and checksums of the problem's input columns, or None if its data is generated."""
    raw_rows = problem.raw_rows
    if raw_rows is None:
        return None
    schema = problem.schema
    row_values = np.nan_to_num(raw_rows if isinstance(raw_rows, np.ndarray) else np.concatenate(raw_rows))
    numeric_names = [name for name in schema.columns if name not in schema.categories]
    checksums = dict(
        zip(numeric_names, map(_compute_checksum, row_values.T), strict=False)
    )  # one-hot columns come last
    return InputColumns(
        names=() if schema.unnamed_column_count else tuple(schema.columns),
        checksums=tuple(checksums.get(name, 0) for name in schema.columns),
    )


def build_problem_in_mask_order(task: Task, settings: Settings) -> tuple[Task, Problem, list[str]]:
    """Return `task`, its problem and remarks, with the input columns in the order of the trained mask in `settings`.

    Raise InputError if the column order differs and `task` cannot reorder its columns.
    """
    problem = task.build_problem(settings.get_seed("data"), settings.mode)
    training_record = settings.training_record
    if not (training_record and training_record.columns and (actual_columns := describe_input_columns(problem))):
        return task, problem, []
    column_indices = _match_columns(training_record.columns, actual_columns)
    if column_indices is None:
        if not (training_record.columns.names and actual_columns.names):
            return task, problem, []
        return task, problem, [f"the mask was trained on other columns: {_format_names(training_record.columns.names)}"]
    if column_indices == sorted(column_indices):
        return task, problem, []

    column_names = [problem.schema.columns[column_index] for column_index in column_indices]
    reordered_task = task.with_changes({"columns": column_names}, task.name)
    reordered_problem = reordered_task.build_problem(settings.get_seed("data"), settings.mode)
    if reordered_problem.schema.columns != column_names or reordered_problem.schema.targets != problem.schema.targets:
        raise InputError(
            "the input columns are in another order than the trained mask has learned. "
            f"Give them as {_format_names(column_names)}"
        )
    return reordered_task, reordered_problem, ["the columns were fed in the order that the mask was trained on"]


def _match_columns(expected_columns: InputColumns, actual_columns: InputColumns) -> list[int] | None:
    """Return the index in `actual_columns` of each expected column, or None if neither checksums nor names correspond."""
    key_pairs = [
        (expected_keys, actual_keys)
        for expected_keys, actual_keys in (
            (np.array(expected_columns.checksums), np.array(actual_columns.checksums)),
            (np.array(expected_columns.names), np.array(actual_columns.names)),  # the last key has priority in lexsort
        )
        if expected_keys.size and np.array_equal(np.sort(expected_keys), np.sort(actual_keys))
    ]
    if not key_pairs:
        return None
    expected_order, actual_order = (np.lexsort(keys) for keys in zip(*key_pairs, strict=True))
    return list(map(int, actual_order[np.argsort(expected_order)]))


def _compute_checksum(column: np.ndarray) -> int:
    """Return a checksum of rounded statistics, which is invariant to row order and to reduced precision."""
    statistics = (np.abs(column).mean(), column.min(), column.max())
    return zlib.crc32(" ".join(f"{statistic + 0.0:.4g}" for statistic in statistics).encode())


def _format_names(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, names[:_MAX_LISTED_COLUMNS])) + (", …" if names[_MAX_LISTED_COLUMNS:] else "")
