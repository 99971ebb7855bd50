"""Data and task runners for the tests of the table readers."""

import numpy as np
import pandas as pd

import labrc

CLASS_INDICES = np.repeat([0, 1], 40)
SERIES_VALUES = np.round(10 + np.sin(np.arange(120) * 0.7), 4)
DAYS = pd.date_range("2023-11-05", periods=120)
MONTHS = pd.date_range("1990-01-01", periods=120, freq="MS")


def make_noise_frame(rng):
    """Return 80 rows that are sorted by label, with two features that are independent of the label."""
    frame = pd.DataFrame(rng.normal(size=(80, 2)).round(3), columns=["a", "b"])
    return frame.assign(label=np.array(["x", "y"])[CLASS_INDICES])


def run_classify(frame, tmp_path, encoding="utf-8", header=True, **options):
    """Write `frame` to a CSV file, and return the run of the classify task on that file."""
    frame.to_csv(tmp_path / "a.csv", index=False, encoding=encoding, header=header)
    return labrc.run_task("classify", "ideal", data=tmp_path / "a.csv", nodes=30, **options)


def run_predict(frame, tmp_path, **options):
    """Write `frame` to a CSV file, and return the run of the predict task on that file."""
    frame.to_csv(tmp_path / "a.csv", index=False)
    return labrc.run_task("predict", "ideal", data=tmp_path / "a.csv", nodes=5, **options)
