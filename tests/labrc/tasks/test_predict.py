import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.tasks.generators import generate_mackey_glass

INPUT_SERIES = np.random.default_rng(0).uniform(-1, 1, 900)
SERIES_OPTIONS = {"nodes": 40}


def test_predict_with_zero_horizon_fits_same_step():
    frame = pd.DataFrame({"u": INPUT_SERIES, "y": INPUT_SERIES**2})
    assert (
        labrc.run_task("predict", "ideal", data=frame, columns="u", targets="y", horizon=0, **SERIES_OPTIONS).score
        < 0.02
    )
    with pytest.raises(labrc.InputError, match="both an input and a target"):
        labrc.run_task("predict", "ideal", data=INPUT_SERIES, horizon=0)


def test_predict_santa_fe_on_virtual_bench_reaches_expected_nmse(shared_data):
    run = labrc.run_task("predict", data=shared_data / "santafe.txt")
    assert run.score <= 0.06 and run.baseline == pytest.approx(0.17, abs=0.03)


def test_predict_with_changed_test_rows_keeps_weights(tmp_path):
    series = generate_mackey_glass(1000)
    np.save(tmp_path / "a.npy", series)
    np.save(tmp_path / "b.npy", np.concatenate([series[:800], 5 * series[800:]]))
    original_run, changed_run = (
        labrc.run_task("predict", "ideal", data=tmp_path / f"{file_stem}.npy", ridge="auto", nodes=30)
        for file_stem in "ab"
    )
    np.testing.assert_array_equal(original_run.readout.weights, changed_run.readout.weights)
    assert original_run.score != changed_run.score


@pytest.mark.long
def test_predict_on_white_noise_scores_at_chance(tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=3000))
    run = labrc.run_task("predict", data=tmp_path / "noise.npy", nodes=20, snr_db=None)
    assert run.score > 0.97 and run.baseline > 0.97


def test_predict_with_several_columns_and_horizon_forecasts_each_target(tmp_path):
    time_indices = np.arange(1500)
    table = np.column_stack(
        [time_indices, np.sin(time_indices / 5), np.cos(time_indices / 7), 10 * np.sin(time_indices / 5) ** 2]
    )
    np.savetxt(tmp_path / "a.tsv", table, delimiter="\t", header="t\ta\tb\tc", comments="")
    options = {"columns": ["a", "B"], "targets": ["c", "b"], "horizon": 4, "snr_db": 80}
    run = labrc.run_task("predict", "ideal", data=tmp_path / "a.tsv", out=tmp_path / "run.h5", **options)
    np.testing.assert_allclose(run.targets, table[4:, [3, 2]])
    assert run.score < 1e-3
    predictions = labrc.load_model(tmp_path / "run.h5").predict(table[700:, 1:3])
    np.testing.assert_allclose(predictions[100:-4], table[804:, [3, 2]], atol=0.1)


def test_predict_saved_model_on_dated_file_aligns_forecasts(cli):
    import pandas as pd

    dates = pd.date_range("2020-01-01", periods=500).strftime("%d/%m/%Y")
    noise = np.random.default_rng(0).normal(0, 0.5, 500)
    table = pd.DataFrame({"Date": dates, "Temp": 12 + 5 * np.sin(np.arange(500) / 9) + noise})
    for name, table_variant in {
        "all": table,
        "week": table[-7:],
        "back": table[::-1],
        "other": table.rename(columns={"Temp": "Load"}),
    }.items():
        table_variant.to_csv(f"{name}.csv", index=False)
    assert cli("run", "predict", "--rig", "ideal", "--data", "all.csv", "--out", "m.h5")[0] == 0
    assert labrc.load_run("m.h5").score < 0.06
    assert cli("apply", "m.h5", "--data", "all.csv", "--out", "out.csv")[0] == 0
    output_table = pd.read_csv("out.csv")
    assert (output_table.Date == dates).all() and output_table.iloc[:, 1].isna().sum() == 49
    assert (output_table.iloc[:, 1] - table.Temp.shift(-1)).abs().max() < 3
    for name, cause in {"week": "earlier rows", "other": "no column 'Temp'"}.items():
        assert cause in cli("apply", "m.h5", "--data", f"{name}.csv")[0]
    assert cli("apply", "m.h5", "--data", "back.csv", "--out", "reversed.csv")[0] == 0
    assert pd.read_csv("reversed.csv")[::-1].reset_index(drop=True).equals(output_table)
