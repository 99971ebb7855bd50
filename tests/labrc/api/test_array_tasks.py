import numpy as np
import pandas as pd
import pytest

import labrc

INPUT_SERIES = np.random.default_rng(0).uniform(-1, 1, 900)
TARGET_SERIES = INPUT_SERIES * np.roll(INPUT_SERIES, 1)
SERIES_OPTIONS = {"nodes": 40}


@pytest.mark.long
def test_series_task_with_explicit_protocol_matches_manual_fit(tmp_path):
    task = labrc.SeriesTask(INPUT_SERIES, TARGET_SERIES, metric="rmse", split=(500, 200), washout=50)
    run = labrc.run_task(task, "ideal", ridge=1e-3, out=tmp_path / "run.h5", **SERIES_OPTIONS)
    readout = labrc.fit_readout(run.states[50:550], TARGET_SERIES[50:550], 1e-3)
    assert run.score == pytest.approx(
        np.sqrt(np.mean((readout.predict(run.states[550:]) - TARGET_SERIES[550:750]) ** 2))
    )
    assert labrc.analyze(tmp_path / "run.h5").score == pytest.approx(run.score)
    np.testing.assert_allclose(
        labrc.load_model(tmp_path / "run.h5").predict(INPUT_SERIES)[550:750], run.result.prediction
    )


def test_series_task_with_dataframe_encodes_categories_and_labels():
    inputs = pd.DataFrame(
        {"id": range(900), "u": INPUT_SERIES, "side": np.where(INPUT_SERIES > 0, "a", "b")},
        pd.date_range("2020", periods=900),
    )
    labels = pd.Series(np.where(TARGET_SERIES > 0, "same", "other"), name="sign")
    run = labrc.run_task(labrc.SeriesTask(inputs, labels), "ideal", **SERIES_OPTIONS)
    assert run.summary()["columns"] == ["u", "side"] and run.metric == "accuracy" and run.score > 0.95 > run.baseline
    assert run.confusion().sum() == len(run.result.prediction)


def test_series_task_in_studies_runs_and_detects_changed_data(tmp_path):
    task = labrc.SeriesTask(INPUT_SERIES, TARGET_SERIES, metric="mae")
    sweep_result = labrc.sweep(task, {"gamma": [0, 0.3]}, "ideal", out=tmp_path / "s", **SERIES_OPTIONS)
    assert sweep_result.ranked()[0]["gamma"] == 0.3 and labrc.load_sweep(tmp_path / "s").metric == "mae"
    with pytest.raises(labrc.InputError, match="was begun with other"):
        labrc.sweep(
            labrc.SeriesTask(INPUT_SERIES, -TARGET_SERIES, metric="mae"),
            {"gamma": [0, 0.3]},
            "ideal",
            out=tmp_path / "s",
            **SERIES_OPTIONS,
        )
    assert labrc.compare(task, ["ideal", "network"], seeds=1, **SERIES_OPTIONS).metric == "mae"
    tuning_result = labrc.tune(task, "network", trials=3, out=tmp_path / "t", **SERIES_OPTIONS)
    assert labrc.run_task(task, "network", **labrc.load_settings(tmp_path / "t")).score == pytest.approx(
        tuning_result.score
    )


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((INPUT_SERIES, TARGET_SERIES[1:]), {}, "900 rows, and targets has 899"),
        ((INPUT_SERIES, TARGET_SERIES), {"split": (800, 200)}, "needs 1000 rows"),
        ((INPUT_SERIES, TARGET_SERIES), {"split": (0.8, 0.3)}, "fractions"),
        ((INPUT_SERIES, TARGET_SERIES), {"metric": "r2"}, "nmse"),
        ((np.where(INPUT_SERIES > 0.9, np.nan, INPUT_SERIES), TARGET_SERIES), {}, "is missing"),
        ((INPUT_SERIES + 1j, TARGET_SERIES), {}, "real numbers"),
    ],
)
def test_series_task_with_invalid_arrays_raises(arguments, options, cause):
    with pytest.raises(labrc.InputError, match=cause):
        labrc.run_task(labrc.SeriesTask(*arguments, **options), "ideal")
