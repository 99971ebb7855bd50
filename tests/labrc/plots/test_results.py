"""Figures of each type of result, and their exported data."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import labrc

SMALL_OPTIONS = {"nodes": 20, "train": 300, "validation": 100, "test": 100}
SMALL_FLAGS = [text for name, value in SMALL_OPTIONS.items() for text in (f"--{name}", str(value))]


def run_survey():
    with labrc.open_rig("virtual") as rig:
        return labrc.calibrate(rig, diagnose=False)


RESULT_FACTORIES = {
    "run": lambda: labrc.run_task("lorenz", **SMALL_OPTIONS),
    "sweep": lambda: labrc.sweep(
        "memory", {"theta": [4e-7, 1e-6], "phi": [0.3, 1, 2]}, "ideal", seeds=2, **SMALL_OPTIONS
    ),
    "comparison": lambda: labrc.compare("narma10", ["ideal", "network"], seeds=2, **SMALL_OPTIONS),
    "tuning": lambda: labrc.tune("narma10", "ideal", trials=2, steps=4, snr_db=30, **SMALL_OPTIONS),
    "calibration": lambda: labrc.open_reservoir().calibration,
    "survey": pytest.param(run_survey, marks=pytest.mark.long),
}


@pytest.mark.parametrize("make_result", RESULT_FACTORIES.values(), ids=RESULT_FACTORIES)
def test_plot_any_result_has_short_repr_and_legend_clear_of_data(make_result):
    plottable_result = make_result()
    assert len(repr(plottable_result)) < 1000 and "simulated" in repr(plottable_result)
    figure = labrc.plot(plottable_result, width_mm=86)
    assert isinstance(figure, Figure) and figure.get_figwidth() * 25.4 == pytest.approx(86)
    FigureCanvasAgg(figure).draw()
    for axes in figure.axes:
        if legend := axes.get_legend():
            legend_box = legend.get_window_extent()
            assert legend_box.y0 >= axes.bbox.y1 - 0.5
            assert not axes.get_title() or legend_box.y1 <= axes.title.get_window_extent().y0 + 1
        assert axes.get_tightbbox().x1 <= figure.bbox.x1 + 1


def test_plot_axis_labels_have_units_and_cover_every_target():
    sweep_result = labrc.sweep("memory", {"theta": [4e-7, 1e-6, 2e-6], "gamma": [0.1, 0.3]}, "ideal", **SMALL_OPTIONS)
    (axes,) = labrc.plot(sweep_result).axes
    assert axes.get_xlabel() == "θ (s)" and "γ = 0.1 rad" in axes.get_legend_handles_labels()[1]
    labels = [axes.get_ylabel() for axes in labrc.plot(labrc.run_task("lorenz", "ideal", **SMALL_OPTIONS)).axes]
    assert {"x", "y", "z"} <= set(labels)


@pytest.mark.long
def test_save_figure_for_print_writes_plotted_data_as_csv(cli):
    arguments = "--vary", "kappa=0.5,0.9", "--seeds", 3
    assert cli("sweep", "memory", "--rig", "ideal", *arguments, "--out", "s", "--figure", "s.svg", *SMALL_FLAGS)[0] == 0
    assert float(re.search(r'width="([\d.]+)pt"', Path("s.svg").read_text("utf-8"))[1]) == pytest.approx(86 / 25.4 * 72)
    expected = pd.read_csv("s/results.csv").groupby("kappa").score.agg(["mean", "std"])
    assert pd.read_csv("s.csv")[["score", "score_sd"]].to_numpy() == pytest.approx(expected.to_numpy())
    run = labrc.run_task("narma10", "ideal", out="r.h5", **SMALL_OPTIONS)
    assert cli("plot", "r.h5", "--out", "r.pdf", "--panel", 1)[0] == 0 and b"Type3" not in Path("r.pdf").read_bytes()
    plotted_data = pd.read_csv("r.csv")
    assert plotted_data.query("series == 'prediction'").y.to_numpy() == pytest.approx(run.result.prediction)
    assert plotted_data.panel.nunique() == 1 and "r.csv already exists" in cli("plot", "r.h5", "--out", "r.svg")[0]


@pytest.mark.long
def test_plot_and_html_user_text_is_escaped(tmp_path):
    frame = pd.DataFrame({"$\\bad{$ <b>": np.sin(np.arange(400) / 5)})
    run = labrc.run_task("predict", "ideal", data=frame, nodes=20, notes="<script>", out=tmp_path / "r.h5")
    assert "<script>" not in run._repr_html_() and "&lt;script&gt;" in run._repr_html_()
    assert labrc.plot(run)._repr_png_().startswith(b"\x89PNG")
