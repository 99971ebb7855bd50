"""Detection and parsing of time columns."""

import numpy as np
import pandas as pd
import pytest

import labrc

from support.tables import DAYS, MONTHS, SERIES_VALUES, run_predict

HOURS = pd.date_range("2024-03-29", periods=120, freq="h")
TIME_FORMATS = {
    "iso": {"when": DAYS.strftime("%Y-%m-%d")},
    "day first": {"Datum": DAYS.strftime("%d.%m.%Y")},
    "month first": {"DATE": DAYS.strftime("%m/%d/%y")},
    "months, day first": {"date": MONTHS.strftime("%d/%m/%Y")},
    "months, month first": {"date": MONTHS.strftime("%m/%d/%Y")},
    "month ends": {"period": pd.date_range("1990-01-31", periods=120, freq="ME").strftime("%Y-%m-%d")},
    "month names": {"Month": MONTHS.strftime("%b-%y")},
    "the last century": {"Month": pd.date_range("1964-01-01", periods=120, freq="MS").strftime("%b-%y")},
    "iso weeks": {"Week": pd.date_range("2020-01-06", periods=120, freq="7D").strftime("%G-W%V")},
    "quarter first": {"Period": pd.period_range("1990Q1", periods=120, freq="Q").strftime("Q%q %Y")},
    "packed hours": {"MESS_DATUM": HOURS.strftime("%Y%m%d%H")},
    "day of the year": {"YEAR": DAYS.year, "DOY": DAYS.day_of_year},
    "short names": {"YY": HOURS.year % 100, "MM": HOURS.month, "DD": HOURS.day, "hh": HOURS.hour},
    "packed": {"date": DAYS.strftime("%Y%m%d")},
    "quarters": {"q": pd.period_range("1990Q1", periods=120, freq="Q").astype(str)},
    "years": {"Year": np.arange(1900, 2020)},
    "decimal years": {"year": np.round(1990 + np.arange(120) / 12, 2)},
    "weeks": {"date": pd.date_range("2020-01-06", periods=120, freq="7D").strftime("%Y-%m-%d")},
    "working days": {"Date": pd.bdate_range("2024-01-01", periods=120).strftime("%Y-%m-%d")},
    "year and month": {"year": MONTHS.year, "month": MONTHS.strftime("%B")},
    "calendar": {"Year": HOURS.year, "Month": HOURS.month, "Day": HOURS.day, "Hour": HOURS.hour},
    "date and time": {"Date": HOURS.strftime("%d/%m/%Y"), "Time": HOURS.strftime("%I:%M %p")},
    "summer time": {"stamp": HOURS.tz_localize("UTC").tz_convert("Europe/Madrid").astype(str)},
    "unix": {"unix_ts": 1.7e9 + 60 * np.arange(120)},
    "jitter": {"Time (s)": np.round(np.arange(120) + np.random.default_rng(0).uniform(-0.1, 0.1, 120), 3)},
}


@pytest.mark.parametrize("time_format", TIME_FORMATS)
def test_predict_with_any_time_format_sorts_rows_and_detects_gap(time_format, tmp_path):
    frame = pd.DataFrame({"load": SERIES_VALUES, **TIME_FORMATS[time_format]})
    for rows in (frame, frame[::-1], frame.sample(frac=1, random_state=0)):
        np.testing.assert_allclose(run_predict(rows, tmp_path).targets, SERIES_VALUES[1:])
    with pytest.raises(labrc.InputError, match=r"row 41 .* to row 42 .*--missing fill"):
        run_predict(frame.drop([40, 41]), tmp_path)
    filled_run = run_predict(frame.drop([40, 41]), tmp_path, missing="fill")
    np.testing.assert_allclose(
        filled_run.targets, np.r_[SERIES_VALUES[1:40], SERIES_VALUES[[39, 39]], SERIES_VALUES[42:]]
    )
    assert len(run_predict(frame.drop([40, 41]), tmp_path, missing="drop").targets) == 117


def test_predict_with_time_of_day_past_midnight_keeps_order(tmp_path):
    time_strings = pd.date_range("2024-01-01 23:00", periods=120, freq="min").strftime("%H:%M:%S")
    np.testing.assert_allclose(
        run_predict(pd.DataFrame({"Time": time_strings, "x": SERIES_VALUES}), tmp_path).targets, SERIES_VALUES[1:]
    )


def test_predict_with_explicit_time_column_or_time_index_sorts_rows(tmp_path):
    frame = pd.DataFrame({"x": SERIES_VALUES, "shot": 5 * np.arange(120)})[::-1]
    np.testing.assert_allclose(run_predict(frame, tmp_path, time_column="shot").targets, SERIES_VALUES[1:])
    indexed_series = pd.Series(SERIES_VALUES, DAYS)[::-1]
    np.testing.assert_allclose(
        labrc.run_task("predict", "ideal", data=indexed_series, nodes=5).targets, SERIES_VALUES[1:]
    )


def test_predict_with_row_counter_and_duplicate_dates_raises(tmp_path):
    frame = pd.DataFrame({"index": range(120), "date": np.repeat(DAYS[:60], 2), "x": SERIES_VALUES})
    with pytest.raises(labrc.InputError, match="A file must hold one series"):
        run_predict(frame, tmp_path)
