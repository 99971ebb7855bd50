"""Identifier columns are excluded from the features."""

import numpy as np
import pandas as pd
import pytest

from support.tables import make_noise_frame, run_classify

RNG = np.random.default_rng(0)
NOISE_FRAME = make_noise_frame(RNG)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("first", np.cumsum(RNG.integers(1, 9, 80))),
        ("PatientID", np.sort(RNG.uniform(size=80))),
        ("patientid", np.arange(80) // 2),
        ("Record", np.r_[np.arange(40), 1000 + RNG.permutation(400)[:40]]),
        ("Subject", [f"S{row_index // 8}" for row_index in range(80)]),
        ("code", [f"P{row_index}" for row_index in range(80)]),
        ("Date", pd.date_range("2024-01-01", periods=80)),
    ],
)
@pytest.mark.parametrize("column_index", [0, 2])
def test_classify_with_id_column_excludes_and_reports_it(name, values, column_index, tmp_path):
    frame = NOISE_FRAME.copy()
    frame.insert(column_index, name, values)
    run = run_classify(frame, tmp_path)
    assert run.summary()["columns"] == ["a", "b"] and run.score < 0.7
    assert any(remark.startswith(f"left out: {name!r}") for remark in run.remarks())


def test_classify_with_shuffled_headerless_id_excludes_it(tmp_path):
    frame = NOISE_FRAME.copy()
    frame.insert(0, "id", np.delete(np.arange(82), [7, 50]))
    assert run_classify(frame.sample(frac=1, random_state=0), tmp_path, header=False).summary()["columns"] == ["2", "3"]
