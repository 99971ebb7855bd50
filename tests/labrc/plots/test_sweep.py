"""The figure of a sweep."""

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.plots.sweep import build_sweep_layout

SMALL_OPTIONS = {"nodes": 20, "train": 300, "validation": 100, "test": 100}
SMALL_FLAGS = [text for name, value in SMALL_OPTIONS.items() for text in (f"--{name}", str(value))]


@pytest.mark.long
def test_sweep_figure_resumed_with_categorical_duplicate_and_infinite_values_is_redrawn(cli):
    arguments = (
        "--vary",
        "snr=20,inf,20",
        "--vary",
        "mask=uniform,binary",
        "--seeds",
        2,
        "--out",
        "s",
        "--figure",
        "s.pdf",
    )
    for tag in ("first", "late"):
        assert cli("sweep", "memory", "--rig", "ideal", *arguments, "--tag", tag, *SMALL_FLAGS)[0] == 0
    assert cli("plot", "s", "--out", "s.svg")[0] == 0 and "already exists" in cli("plot", "s", "--out", "s.svg")[0]
    plotted_data = pd.read_csv("s.csv")
    assert (
        plotted_data.seeds.tolist() == 4 * [2]
        and plotted_data["mask"][0] == "uniform"
        and plotted_data.snr_db.max() == np.inf
    )
    assert pd.read_csv("s/results.csv").snr_db.notna().all()
    assert labrc.list_results(where="mode=esn").tags.item() == ["first", "late"]


def test_sweep_figure_no_errors_plots_bound(classify_options):
    sweep_result = labrc.sweep("classify", {"gamma": [0.1, 0.2]}, "ideal", workers=1, **classify_options)
    assert [row["score"] for row in sweep_result.points] == [1, 1]
    assert "'score': 0.8" in str(vars(build_sweep_layout(sweep_result)))
