"""Sorting of rows by time, and rejection of invalid times."""

import numpy as np
import pandas as pd
import pytest

import labrc

from support.tables import DAYS, MONTHS, SERIES_VALUES, run_predict


@pytest.mark.parametrize(
    ("times", "expected_message"),
    [
        (np.cumsum(np.random.default_rng(0).exponential(size=120)), "not even. Resample"),
        (np.repeat(DAYS[:60], 2), "row 3 .* has the time of row 2"),
        ([*DAYS[:70].astype(str), "soon", *DAYS[71:].astype(str)], r"row 72 \(soon\)"),
    ],
)
def test_predict_with_invalid_times_raises_unless_time_column_is_none(times, expected_message, tmp_path):
    frame = pd.DataFrame({"time": times, "x": SERIES_VALUES})
    with pytest.raises(labrc.InputError, match=expected_message):
        run_predict(frame, tmp_path)
    np.testing.assert_allclose(run_predict(frame, tmp_path, time_column="none").targets, SERIES_VALUES[1:])


def test_predict_with_duplicate_rows_drops_and_reports_them(tmp_path):
    frame = pd.DataFrame({"date": DAYS, "x": SERIES_VALUES})
    run = run_predict(pd.concat([frame, frame[50:53]]), tmp_path)
    np.testing.assert_allclose(run.targets, SERIES_VALUES[1:])
    assert "3 repeated row(s) were left out" in run.remarks()


def test_predict_with_misparsed_times_raises_instead_of_sorting(tmp_path):
    with pytest.raises(labrc.InputError, match="misread"):
        run_predict(pd.DataFrame({"Date": MONTHS.strftime("%m.%Y"), "x": SERIES_VALUES}), tmp_path, missing="drop")
