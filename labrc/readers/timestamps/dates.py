"""Detection and parsing of dates and times of day in a table column."""

import re
import warnings
from datetime import date
from typing import Any

import numpy as np

_TWO_DIGIT_YEAR_FORMATS = (
    "%b-%y",
    "%b %y",
    "%y-%b",
    "%d/%m/%y",
    "%m/%d/%y",
    "%d.%m.%y",
    "%d-%b-%y",
    "%y-%m-%d",
    "%d-%m-%y",
)
_EXTRA_FORMATS = (*_TWO_DIGIT_YEAR_FORMATS, "%G-W%V-%u")
# keyed by digit count
_COMPACT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SUBSTITUTIONS = {
    r"^(\d{4})M(\d\d?)$": r"\1-\2",
    r"^(\d{4})[-/ ]Q(\d)$": r"\1Q\2",
    r"^Q(\d)[-/ ](\d{4})$": r"\2Q\1",
    r"^(\d{4})-?W(\d\d)$": r"\1-W\2-1",
}
_DAY_S = 86_400
_MONTH_S = 30.4375 * _DAY_S
_TIME_OF_DAY_PATTERN = re.compile(r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_MONTH_PATTERN = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE_PATTERN = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}|^\d{4}[-/ ]?[QMW]\d|^Q\d[-/ ]\d{4}$|^\d{4}[-/]\d\d?$|^\d\d?/\d{4}$|^\d{8}T\d"
    rf"|\b{_MONTH_PATTERN}[a-z]*[-/., ]+\d|\d[-/. ]+{_MONTH_PATTERN}",
    re.IGNORECASE,
)
_SAMPLE_ROW_COUNT = 50


def has_dates(cells: Any) -> bool:
    return cells.dtype.kind == "M" or _is_majority_match(cells, _DATE_PATTERN.search)


def has_times_of_day(cells: Any) -> bool:
    return cells.dtype.kind == "m" or _is_majority_match(cells, _TIME_OF_DAY_PATTERN.fullmatch)


def _is_majority_match(cells: Any, match_cell: Any) -> bool:
    """Return whether `match_cell` accepts more than 80 % of the first text cells."""
    sampled_cells = cells.iloc[:_SAMPLE_ROW_COUNT]
    return cells.dtype.kind == "O" and sum(bool(match_cell(str(cell).strip())) for cell in sampled_cells) > 0.8 * len(
        sampled_cells
    )


def parse_date_candidates(cells: Any) -> list[np.ndarray]:
    """Return the interpretations of `cells` that parse the most rows, such as day first and month first.

    A row that does not parse is NaT.
    """
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    if cells.dtype.kind == "M":
        return [_parse_dates(cells, None)]
    text = cells.astype(str).str.strip()
    first_cell = str(text.dropna().iloc[0])
    if cells.dtype.kind in "iu":
        return [_parse_dates(text, _COMPACT_FORMATS[len(first_cell)])]
    for pattern, replacement in _SUBSTITUTIONS.items():
        if re.match(pattern, first_cell):
            text = text.str.replace(pattern, replacement, regex=True)
    is_year_first = bool(re.match(r"\d{4}", first_cell))
    with warnings.catch_warnings(action="ignore"):
        inferred_formats = [
            guess_datetime_format(first_cell, dayfirst=day_first) for day_first in {False, not is_year_first}
        ]
        date_formats = dict.fromkeys([*filter(None, inferred_formats), "ISO8601", *_EXTRA_FORMATS])
        matching_formats = [
            date_format
            for date_format in date_formats
            if not np.isnat(_parse_dates(text[:_SAMPLE_ROW_COUNT], date_format)).all()
        ]
        date_candidates = [_parse_dates(text, date_format) for date_format in matching_formats]
        # slow fallback: infer each cell's format
        if not any(pd.notna(parsed_dates).all() for parsed_dates in date_candidates):
            date_candidates += [_parse_dates(text, "mixed", day_first) for day_first in {False, not is_year_first}]
    min_failure_count = min(np.isnat(parsed_dates).sum() for parsed_dates in date_candidates)
    return [parsed_dates for parsed_dates in date_candidates if np.isnat(parsed_dates).sum() == min_failure_count]


def _parse_dates(cells: Any, date_format: str | None, day_first: bool = False) -> np.ndarray:
    import pandas as pd

    times = pd.to_datetime(cells, format=date_format, dayfirst=day_first, errors="coerce", utc=True)
    if date_format in _TWO_DIGIT_YEAR_FORMATS:  # measurements are not in the future, so 55 means 1955
        times = times.where(times.dt.year <= date.today().year + 1, times - pd.DateOffset(years=100))
    return times.dt.tz_localize(None).to_numpy().astype("M8[us]")


def parse_times_of_day(cells: Any) -> np.ndarray:
    """Return the seconds since midnight for each of `cells`, or NaN for a cell that does not parse."""
    if cells.dtype.kind == "m":
        return cells.dt.total_seconds().to_numpy()
    time_fields = (
        cells.astype(str).str.lower().str.replace(",", ".").str.extract(r"(\d+):(\d+)(?::([\d.]+))? ?([ap]m)?")
    )
    hours = time_fields[0].astype(float)
    hours = hours.where(time_fields[3].isna(), hours % 12 + 12 * (time_fields[3] == "pm"))
    return (3600 * hours + 60 * time_fields[1].astype(float) + time_fields[2].astype(float).fillna(0)).to_numpy()


def convert_dates_to_seconds(dates: np.ndarray) -> np.ndarray:
    """Return `dates` in seconds. Monthly data gets months of equal length, and business-day data omits weekends."""
    median_step_days = np.median(np.diff(np.unique(dates)) / np.timedelta64(1, "D")) if np.ptp(dates) else 0
    days = dates.astype("M8[D]")
    months = dates.astype("M8[M]")
    is_weekly = not ((days - days.min()).astype(int) % 7).any()
    if median_step_days >= 28 and not is_weekly and np.unique(months).size == np.unique(dates).size:
        return _MONTH_S * months.astype(float)
    if median_step_days == 1 and np.is_busday(days).all():
        return _DAY_S * np.busday_count(days.min(), days).astype(float)
    return (dates - dates.min()) / np.timedelta64(1, "s")
