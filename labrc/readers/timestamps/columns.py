"""Detection of a table's time columns, and their conversion to numeric time axes."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from labrc.readers.tables.column_names import split_column_name
from labrc.readers.tables.table import Table
from labrc.readers.timestamps.dates import (
    convert_dates_to_seconds,
    has_dates,
    has_times_of_day,
    parse_date_candidates,
    parse_times_of_day,
)

_UNAMBIGUOUS_NAMES = {
    "time", "timestamp", "date", "datetime", "zeit", "datum", "fecha", "temps", "tiempo", "year", "jahr",
}  # fmt: skip
_CALENDAR_NAMES = {
    **dict.fromkeys(("year", "yr", "yy", "yyyy", "jahr"), "year"),
    **dict.fromkeys(("month", "mon", "mo", "mm", "monat"), "month"),
    **dict.fromkeys(("day", "dy", "dd", "doy", "tag"), "day"),
    **dict.fromkeys(("hour", "hr", "hh", "stunde"), "hour"),
    **{"minute": "minute", "second": "second", "quarter": "quarter", "qtr": "quarter", "week": "week"},
}
# These names also have other meanings, so they denote time only in a table with a year column.
_AMBIGUOUS_CALENDAR_NAMES = {"mm", "hr", "hh", "dy", "dd", "mo", "yy", "tag"}
_UNIT_WORDS = {
    "s", "ms", "us", "µs", "ns", "sec", "secs", "seconds", "min", "minutes", "h", "hours", "days", "utc", "in",
}  # fmt: skip
_COUNTER_NAMES = {"t", "n", "k", "step", "sample", "index", "tick"}
_CANDIDATE_NAMES = {*_COUNTER_NAMES, "ts", "ds", "dt", "period", "epoch", "unix", "elapsed", "yyyymmdd", "yyyymm"}
_TIME_WORDS = {*_UNAMBIGUOUS_NAMES, *_CALENDAR_NAMES, *_CANDIDATE_NAMES, *_UNIT_WORDS} - {"in"}
_DAY_S = 86_400
_MAX_INSPECTED_ROW_COUNT = 100_000


@dataclass(frozen=True)
class TimeAxis:
    """One interpretation of the times in `columns`, as numbers in any unit. An unparsable time is NaN."""

    columns: tuple[int, ...]
    times: np.ndarray


def find_time_columns(table: Table, time_column: str | None, excluded_columns: Collection[int] = ()) -> list[int]:
    """Return the columns that contain times or calendar fields, other than `excluded_columns`.

    `time_column` is the user's option, which overrides detection.
    """
    if time_column is not None and time_column.lower() != "none":
        return [table.find_column(time_column)]
    if len(table.names) == 1:
        return []
    numeric_columns = set(table.numeric_columns)
    candidate_columns = [column for column in range(len(table.names)) if column not in excluded_columns]
    has_year = any(_get_calendar_field(split_column_name(name)) == "year" for name in table.names[:100])
    ambiguous_columns = (
        []
        if has_year
        else [column for column in candidate_columns if table.names[column].lower() in _AMBIGUOUS_CALENDAR_NAMES]
    )
    return [
        column
        for column in candidate_columns
        if column not in ambiguous_columns and _is_time_column(table, column, column in numeric_columns)
    ]


def find_timestamp_columns(table: Table, time_column: str | None, excluded_columns: Collection[int]) -> list[int]:
    """Return the timestamp columns of a table of samples. A year or an hour that many rows share remains a feature."""
    if time_column is not None:
        return [] if time_column.lower() == "none" else [table.find_column(time_column)]
    timestamp_columns = []
    for column in find_time_columns(table, None, excluded_columns):
        cells = table.frame[column]
        has_time_name = bool(_TIME_WORDS.intersection(split_column_name(table.names[column])))
        is_sorted = cells.is_monotonic_increasing or cells.is_monotonic_decreasing
        if (
            has_dates(cells)
            or has_times_of_day(cells)
            or (has_time_name and is_sorted and cells.nunique() > len(cells) / 2)
        ):
            timestamp_columns.append(column)
    return timestamp_columns


def _is_time_column(table: Table, column: int, is_numeric: bool) -> bool:
    name_tokens = split_column_name(table.names[column])
    if _is_unambiguous_time_name(name_tokens) or _get_calendar_field(name_tokens):
        return True
    if not is_numeric:
        return has_dates(table.frame[column]) or has_times_of_day(table.frame[column])
    has_time_name = bool(_TIME_WORDS.intersection(name_tokens))
    if not (has_time_name or table.names[column] == "1"):
        return False
    column_values = table.coerce_numbers([column])[:_MAX_INSPECTED_ROW_COUNT, 0]
    column_values = column_values[np.isfinite(column_values)]
    if column_values.size < 3:
        return False
    time_steps = np.diff(np.sort(column_values))
    is_uniform = (
        np.median(time_steps) > 0
        and np.mean(np.abs(time_steps / np.median(time_steps) - 1) < 0.02) > 0.6
        and np.mean(time_steps > 0) > 0.9
    )
    return bool(is_uniform or (has_time_name and abs(np.sign(np.diff(column_values)).mean()) > 0.95))


def _is_unambiguous_time_name(name_tokens: list[str]) -> bool:
    name_without_units = "".join(token for token in name_tokens if token not in _UNIT_WORDS)
    return name_without_units in _UNAMBIGUOUS_NAMES


def _get_calendar_field(name_tokens: list[str]) -> str | None:
    return _CALENDAR_NAMES.get(name_tokens[0]) if len(name_tokens) == 1 else None


def generate_time_axes(table: Table, columns: list[int], is_explicit: bool) -> Iterator[list[TimeAxis]]:
    """Yield the time axes of `columns`, most reliable first.

    Each list holds alternative interpretations of the same columns.
    """
    frame = table.frame
    date_columns = [column for column in columns if has_dates(frame[column]) or _has_compact_dates(table, column)]
    time_of_day_columns = [column for column in columns if has_times_of_day(frame[column])]
    calendar_columns = {
        _get_calendar_field(split_column_name(table.names[column])): column
        for column in columns
        if column not in date_columns
    }
    calendar_columns.pop(None, None)
    intraday_columns = time_of_day_columns[:1] or [
        calendar_columns[field] for field in ("hour", "minute", "second") if field in calendar_columns
    ]
    for column in date_columns:
        date_candidates = parse_date_candidates(frame[column])
        yield [TimeAxis((column,), _convert_to_axis_values(dates)) for dates in date_candidates]
        if intraday_columns:
            time_offsets = (1e6 * _compute_seconds_of_day(table, time_of_day_columns, calendar_columns)).astype(
                "m8[us]"
            )
            yield [
                TimeAxis((column, *intraday_columns), _convert_to_axis_values(dates + time_offsets))
                for dates in date_candidates
            ]
    if "year" in calendar_columns and len(calendar_columns) > 1:
        seconds = _compute_seconds_of_day(table, time_of_day_columns, calendar_columns)
        yield [TimeAxis(tuple(calendar_columns.values()), _combine_calendar_fields(table, calendar_columns, seconds))]
    # A row counter is used only if there is no unambiguous time column, so that it cannot mask invalid dates.
    unambiguous_columns = [
        column
        for column in columns
        if column in (*date_columns, *time_of_day_columns)
        or _is_unambiguous_time_name(split_column_name(table.names[column]))
    ]
    for column in unambiguous_columns or columns:
        if column in time_of_day_columns:
            seconds = parse_times_of_day(frame[column])
            is_in_order = frame[column].dtype.kind != "m" and abs(np.sign(np.diff(seconds)).mean()) > 0.8
            yield [TimeAxis((column,), np.unwrap(seconds, period=_DAY_S) if is_in_order else seconds)]
        elif column not in date_columns:
            times = table.coerce_numbers([column])[:, 0]
            name_tokens = split_column_name(table.names[column])
            is_cyclic = _get_calendar_field(name_tokens) and len(np.unique(times)) < len(times) / 2
            if is_explicit or _is_unambiguous_time_name(name_tokens) or not is_cyclic:
                yield [TimeAxis((column,), times)]


def _has_compact_dates(table: Table, column: int) -> bool:
    """Return whether `column` contains dates without separators, such as 20240131 or 202401."""
    cells = table.frame[column]
    name_tokens = " ".join(split_column_name(table.names[column]))
    if cells.dtype.kind not in "iu" or not re.search("dat[eu]|month|day|period|time|yymm", name_tokens):
        return False
    return bool(cells.astype(str).str.fullmatch(r"(1[89]|20)\d\d(0[1-9]|1[0-2])([0-3]\d([0-5]\d){0,3})?").all())


def _convert_to_axis_values(dates: np.ndarray) -> np.ndarray:
    return np.where(np.isnat(dates), np.nan, 0.0) if np.isnat(dates).any() else convert_dates_to_seconds(dates)


def _compute_seconds_of_day(
    table: Table, time_of_day_columns: list[int], calendar_columns: dict[str | None, int]
) -> np.ndarray:
    if time_of_day_columns:
        return parse_times_of_day(table.frame[time_of_day_columns[0]])
    seconds = np.zeros(len(table.frame))
    for field, unit_s in (("hour", 3600), ("minute", 60), ("second", 1)):
        if field in calendar_columns:
            seconds += unit_s * table.coerce_numbers([calendar_columns[field]])[:, 0]
    return seconds


def _combine_calendar_fields(table: Table, calendar_columns: dict[str | None, int], seconds: np.ndarray) -> np.ndarray:
    import pandas as pd

    def parse_field(field: str) -> np.ndarray:
        """Return the numbers in the column of `field`, whose cells may also be text such as Q3 or March."""
        text = pd.Series(table.get_strings(calendar_columns[field]))
        named_months = pd.to_datetime(text.str[:3], format="%b", errors="coerce").dt.month
        return text.str.extract(r"(\d+)")[0].astype(float).fillna(named_months).to_numpy()

    months = np.ones(len(seconds))
    days = parse_field("day") if "day" in calendar_columns else np.ones(len(seconds))
    if "month" in calendar_columns:
        months = parse_field("month")
    elif "quarter" in calendar_columns:
        months = 3 * parse_field("quarter")
    years = parse_field("year")
    years = np.where(years < 100, (years + 50) % 100 + 1950, years)
    first_days = (12 * (years - 1970) + months - 1).astype("M8[M]").astype("M8[D]")
    if "week" in calendar_columns and "day" not in calendar_columns:
        fourth_of_january = (years - 1970).astype("M8[Y]").astype("M8[D]") + 3  # always in ISO week 1
        first_days = np.busday_offset(fourth_of_january, 0, roll="backward", weekmask="Mon")
        days = 7 * parse_field("week")
    return _convert_to_axis_values(first_days + (1e6 * (_DAY_S * (days - 1) + seconds)).astype("m8[us]"))
