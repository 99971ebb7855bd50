"""The results of the public study functions."""

import numpy as np
import pytest

import labrc

SMALL_OPTIONS = {"nodes": 20, "train": 300, "validation": 100, "test": 100}


@pytest.mark.long
def test_to_xarray_run_and_sweep_keep_values_and_coordinates():
    pytest.importorskip("xarray")
    run = labrc.run_task("lorenz", "ideal", **SMALL_OPTIONS)
    dataset = run.to_xarray()
    test_predictions = dataset.prediction.where(dataset.part == "test", drop=True)
    assert (
        np.array_equal(test_predictions.sel(target="y"), run.result.prediction[:, 1])
        and dataset.states.shape == run.states.shape
    )
    sweep_result = labrc.sweep("memory", {"gamma": [0.1, -1, 0.3], "mode": ["esn", "elm"]}, "ideal", **SMALL_OPTIONS)
    dataset = sweep_result.to_xarray()
    assert (
        dataset.score.sel(gamma=0.3, mode="esn")
        == sweep_result.table.query("gamma == 0.3 and mode == 'esn'").score.item()
    )
    assert dataset.score.sel(gamma=-1).isnull().all() and dataset.gamma.units == "rad"
    assert dataset.to_netcdf(engine="scipy")


@pytest.mark.long
def test_tune_with_loop_noise_rejects_only_chaos():
    small_options = {"nodes": 30, "train": 500, "validation": 300, "test": 100, "loop_noise": 0.05, "delayed_lag": 0}
    assert labrc.tune("narma10", "ideal", trials=4, kappa=0.7, gamma=0.1, **small_options).rejected == 0
    with pytest.raises(labrc.InputError, match="chaotic"):
        labrc.tune("narma10", "ideal", trials=4, kappa=5, gamma=0.1, **small_options)


def test_bench_sweep_table_when_grouped_excludes_reference_rows():
    small_options = {"train": 300, "validation": 100, "test": 100}
    table = labrc.sweep("narma10", {"gamma": [0.1, 0.3], "nodes": [30]}, "virtual", **small_options).table
    mean_scores = table.groupby(["nodes", "gamma"]).score.mean()
    assert table.reference.any() and mean_scores.tolist() == table.score[~table.reference].tolist()
    assert mean_scores.index[0] == (30, 0.1)
