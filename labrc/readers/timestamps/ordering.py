"""Sorting of a table's rows by time, with checks for duplicates, gaps and non-uniform steps."""

from dataclasses import dataclass

import numpy as np

from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table
from labrc.readers.timestamps.columns import TimeAxis, generate_time_axes
from labrc_drivers import InputError

_MAX_JITTER = 0.3  # as a fraction of the median time step
_TIME_COLUMN_HINT = "--time-column names another column, or with none treats the rows as evenly spaced and in order"


@dataclass(frozen=True)
class TimeOrder:
    # the table's row index for each step, oldest first, or -1 in a gap that is to be filled
    """The chronological order of a table's rows."""

    rows: np.ndarray
    columns: tuple[int, ...] = ()
    remarks: tuple[str, ...] = ()
    step: float = 0.0  # in seconds for dates, and otherwise in the column's unit


def sort_rows_by_time(table: Table, columns: list[int], options: TableOptions) -> TimeOrder:
    """Return the order of the rows by the time `columns`. `options.missing` determines how gaps are handled."""
    axis = None if (options.time_column or "").lower() == "none" else _select_time_axis(table, columns, options)
    if axis is None:
        is_time_column_expected = len(table.names) > 1 and options.time_column is None
        remark = "no column of times was found, so the rows are taken as even and oldest first"
        return TimeOrder(np.arange(len(table.frame)), remarks=(remark,) if is_time_column_expected else ())
    column_names = table.format_column_names(axis.columns)
    rows = np.argsort(axis.times, kind="stable")
    was_in_order = (np.abs(np.diff(rows)) == 1).all()
    remarks = [
        f"time: {column_names}"
        if (np.diff(rows) == 1).all()
        else f"the rows were sorted by {column_names}, oldest first"
    ]
    rows, duplicate_count = _drop_duplicate_rows(table, axis, rows)
    if duplicate_count:
        remarks.append(f"{duplicate_count} repeated row(s) were left out")
    time_steps = _compute_relative_steps(axis.times[rows])
    median_step = float(np.median(np.diff(axis.times[rows]))) if time_steps.size else 0.0
    is_uneven = _is_uneven(time_steps)
    is_irregular = is_uneven | (time_steps > 1 + _MAX_JITTER)
    if not is_irregular.any():
        return TimeOrder(rows, axis.columns, tuple(remarks), median_step)
    if (is_uneven.any() or time_steps.sum() > 2 * len(rows)) and not was_in_order:
        raise InputError(
            f"{table.path}: the times in {column_names} are neither in order nor even, so they may have been misread. Write "
            f"dates as 2024-01-31, or sort the rows; {_TIME_COLUMN_HINT}"
        )
    if options.missing == "drop":
        remarks.append(f"{is_irregular.sum()} gap(s) or uneven step(s) in {column_names} were closed up")
        return TimeOrder(rows, axis.columns, tuple(remarks), median_step)
    can_fill = not is_uneven.any() and time_steps.sum() < 2 * len(rows)
    if options.missing == "refuse" or not can_fill:
        step_index = int((is_uneven if is_uneven.any() else is_irregular).argmax())
        row_before, row_after = (_describe_row(table, axis, row) for row in rows[step_index : step_index + 2])
        raise InputError(
            f"{table.path}: from {row_before} to {row_after} is {time_steps[step_index]:.3g} times the median step of "
            f"{column_names}, and {is_irregular.sum()} step(s) are not even. "
            + ("--missing fill fills the gaps, and " if can_fill else "Resample the series. Or ")
            + "--missing drop treats the rows as evenly spaced"
        )
    grid_indices = np.append(0, np.cumsum(np.round(time_steps))).astype(int)
    rows_with_gaps = np.full(grid_indices[-1] + 1, -1)
    rows_with_gaps[grid_indices] = rows
    return TimeOrder(rows_with_gaps, axis.columns, tuple(remarks), median_step)


def _select_time_axis(table: Table, columns: list[int], options: TableOptions) -> TimeAxis | None:
    """Return the first axis that gives each row a distinct time, or else the axis with the most distinct times."""
    candidate_axes = []
    for alternative_axes in generate_time_axes(table, columns, is_explicit=options.time_column is not None):
        axis = _select_most_uniform(table, alternative_axes)
        if _count_distinct_times(axis) == len(axis.times):
            return axis
        candidate_axes.append(axis)
    if not candidate_axes:
        return None
    axis = max(candidate_axes, key=_count_distinct_times)
    is_unparsed = np.isnan(axis.times)
    if is_unparsed.any():
        raise InputError(
            f"{table.path}: {_describe_row(table, axis, int(is_unparsed.argmax()))} in "
            f"{table.format_column_names(axis.columns)} is not a "
            f"valid time. Write dates as 2024-01-31; {_TIME_COLUMN_HINT}"
        )
    return axis


def _count_distinct_times(axis: TimeAxis) -> int:
    return 0 if np.isnan(axis.times).any() else np.unique(axis.times).size


def _select_most_uniform(table: Table, alternative_axes: list[TimeAxis]) -> TimeAxis:
    def compute_sort_key(axis: TimeAxis) -> tuple[int, int, bool]:
        time_steps = _compute_relative_steps(np.unique(axis.times))
        is_sorted = abs(np.sign(np.diff(axis.times)).sum()) == len(axis.times) - 1
        return -_count_distinct_times(axis), int((np.abs(time_steps - 1) > _MAX_JITTER).sum()), not is_sorted

    if len(alternative_axes) == 1:
        return alternative_axes[0]
    best_axis, *other_axes = sorted(alternative_axes, key=compute_sort_key)
    for other_axis in other_axes:
        if compute_sort_key(other_axis) == compute_sort_key(best_axis) and not np.array_equal(
            np.argsort(other_axis.times), np.argsort(best_axis.times)
        ):
            raise InputError(
                f"{table.path}: the dates in {table.format_column_names(best_axis.columns)} may have the day or the "
                "month first. Write them as 2024-01-31"
            )
    return best_axis


def _compute_relative_steps(times: np.ndarray) -> np.ndarray:
    """Return the differences of `times`, divided by their median."""
    time_steps = np.diff(times)
    return time_steps / np.quantile(time_steps, 0.5, method="lower") if time_steps.size else time_steps


def _is_uneven(steps: np.ndarray) -> np.ndarray:
    return np.abs(steps - np.maximum(np.round(steps), 1)) > _MAX_JITTER


def _drop_duplicate_rows(table: Table, axis: TimeAxis, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """Return `rows` without exact duplicates, and their count. Raise InputError for different rows with equal times."""
    is_duplicate = np.append(False, np.diff(axis.times[rows]) == 0)
    if not is_duplicate.any():
        return rows, 0
    is_conflict = is_duplicate & ~table.frame.iloc[rows].duplicated().to_numpy()
    if is_conflict.any():
        first_row, second_row = rows[is_conflict.argmax() - 1 : is_conflict.argmax() + 1]
        raise InputError(
            f"{table.path}: {_describe_row(table, axis, second_row)} has the time of row {table.frame.index[first_row]} in "
            f"{table.format_column_names(axis.columns)}, but other values. A file must hold one series; {_TIME_COLUMN_HINT}"
        )
    return rows[~is_duplicate], int(is_duplicate.sum())


def _describe_row(table: Table, axis: TimeAxis, row: int) -> str:
    text = " ".join(str(table.frame[column].iloc[row]) for column in axis.columns)
    return f"row {table.frame.index[row]} ({text:.40})"
