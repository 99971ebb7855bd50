"""Missing values in a time series."""

import numpy as np
import pandas as pd
import pytest

import labrc

from support.tables import DAYS, SERIES_VALUES, run_predict


def test_predict_with_filled_rows_excludes_them_from_score(tmp_path):
    frame = pd.DataFrame({"date": DAYS, "x": np.where(np.arange(120) % 9 == 5, -999, SERIES_VALUES)})
    assert "give --missing-value -999" in " ".join(run_predict(frame, tmp_path).remarks())
    with pytest.raises(labrc.InputError, match=r"row 7.*--missing drop"):
        run_predict(frame, tmp_path, missing_values=-999)
    run = run_predict(frame, tmp_path, missing_values=-999, missing="fill", fallback=False)
    is_measured = np.arange(1, 120)[run.problem.test] % 9 != 5
    expected_targets = SERIES_VALUES[1:][run.problem.test][is_measured]
    assert run.score == pytest.approx(
        np.mean((run.result.prediction[is_measured] - expected_targets) ** 2) / expected_targets.var()
    )
