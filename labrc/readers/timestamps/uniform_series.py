"""Conversion of a table's values to a uniformly sampled series, with missing values dropped or forward-filled."""

from dataclasses import dataclass

import numpy as np

from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table
from labrc.readers.timestamps.ordering import sort_rows_by_time
from labrc_drivers import InputError

_COMMON_SENTINELS = (-1, -9, -99, -999, -9999, -99.9, -99.99, -999.9, -200, 999, 9999, 99999, -32768)


@dataclass(frozen=True)
class UniformSeries:
    """Values on a uniform time grid, with their mapping to the table's rows."""

    values: np.ndarray  # shaped (steps, columns), oldest first
    is_filled: np.ndarray  # same shape as `values`
    rows: np.ndarray  # the table's row index for each step, or -1 for a filled gap
    time_columns: tuple[int, ...]
    remarks: list[str]
    step: float  # the time step, or 0 if it is unknown


def build_uniform_series(
    table: Table, values: np.ndarray, time_columns: list[int], options: TableOptions
) -> UniformSeries:
    """Return `values`, which has one row per row of `table`, on a uniform time grid.

    Missing values are forward-filled, so that no future value leaks into an earlier step.
    """
    row_order = sort_rows_by_time(table, time_columns, options)
    rows = row_order.rows
    values = np.where(rows[:, None] < 0, np.nan, values[rows])
    is_missing = np.isnan(values)
    remarks = list(row_order.remarks)
    is_kept = np.ones(len(rows), bool)
    if options.missing == "drop":
        is_kept = ~is_missing.any(axis=1)
    elif is_missing.any():
        last_valid_indices = np.maximum.accumulate(np.where(is_missing, 0, np.arange(len(rows))[:, None]))
        values = np.take_along_axis(values, last_valid_indices, axis=0)
        is_kept = ~np.isnan(values).any(axis=1)
        remarks.append(f"{is_missing[is_kept].any(axis=1).sum()} row(s) were filled with the value before")
    if not is_kept.any():
        raise InputError(f"{table.path} has no row without missing values")
    if not is_kept.all():
        remarks.append(f"{(~is_kept).sum()} row(s) with missing values were left out")
    return UniformSeries(
        values[is_kept], is_missing[is_kept], rows[is_kept], row_order.columns, remarks, row_order.step
    )


def describe_suspected_sentinels(values: np.ndarray, names: list[str]) -> list[str]:
    """Return a remark for each common missing-value sentinel, such as -999, that is an outlier in its column."""
    remarks = []
    for name, column in zip(names, values.T, strict=False):
        column = column[~np.isnan(column)]
        for sentinel in {column.min(), column.max()}.intersection(_COMMON_SENTINELS) if column.size else ():
            other_values = np.unique(column[column != sentinel])
            if other_values.size > 10 and np.abs(other_values - sentinel).min() > 3 * np.median(np.diff(other_values)):
                remarks.append(
                    f"{sentinel:g} is in {name!r} {(column == sentinel).sum()} time(s), far from its other values. "
                    f"If it marks a missing value, give --missing-value {sentinel:g} --missing fill"
                )
    return remarks
