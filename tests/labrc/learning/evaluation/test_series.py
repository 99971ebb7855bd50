import numpy as np
import pytest

import labrc

from support.synthetic_series import KINDS, compute_baseline_ratio

SERIES_OPTIONS = {"nodes": 40}


@pytest.mark.parametrize("rig", ["ideal", "virtual"])
def test_forecast_of_growing_series_extrapolates(rig, tmp_path):
    month_indices = np.arange(73)
    sales = 100 * np.exp(0.03 * month_indices) * (1 + 0.05 * np.sin(2 * np.pi * month_indices / 12))
    run = labrc.run_task("predict", rig, data=sales[:-1], out=tmp_path / "run.h5")
    assert run.problem.encoding.forms == ("ratios",) and run.score < 0.1 * run.summary()["last_value"]
    assert labrc.load_model(tmp_path / "run.h5").predict(sales[:-1])[-1] == pytest.approx(sales[-1], rel=0.005)


def test_forecast_of_random_walk_uses_and_reports_fallback(tmp_path):
    random_walk = np.cumsum(np.random.default_rng(1).normal(size=400))
    run = labrc.run_task("predict", "ideal", data=random_walk, snr_db=30, out=tmp_path / "run.h5")
    summary = labrc.load_run(tmp_path / "run.h5").summary()
    assert run.score in (summary["last_value"], summary["baseline"]) and summary["reservoir_score"] != run.score
    assert "the reservoir is not used" in run.headline() and not summary["beats_baselines"]
    np.testing.assert_allclose(labrc.Model.from_run(run).predict(random_walk)[run.problem.test], run.result.prediction)
    reservoir_row = labrc.sweep("predict", {"seed": [0]}, "ideal", data=random_walk, snr_db=30).rows[0]
    assert reservoir_row["score"] == pytest.approx(summary["reservoir_score"])


def test_forecast_after_out_of_range_input_uses_fallback_temporarily():
    series = [0.3]
    for _ in range(600):
        series.append(3.9 * series[-1] * (1 - series[-1]))
    model = labrc.Model.from_run(labrc.run_task("predict", "virtual", data=np.array(series), **SERIES_OPTIONS))
    series[300] = 50
    forecast = model.predict_with_keys(series, None, {})
    assert "5 forecast(s) follow inputs far beyond" in forecast.remarks[0]
    assert np.abs(forecast.values[400:-1] - series[401:]).mean() < 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_forecast_of_each_series_kind_matches_best_baseline(kind):
    with labrc.open_reservoir("ideal", snr_db=30, nodes=50) as reservoir:
        assert max(compute_baseline_ratio(kind, 600, seed, reservoir) for seed in range(3)) < 1.1
