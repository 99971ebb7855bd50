"""The files in 0.2.0/ were written by that release, and must keep their meaning."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc_drivers import RigFile
from labrc_sim import Bench

RELEASED = Path(__file__).with_name("0.2.0")
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture
def writable_copy(tmp_path):
    return Path(shutil.copytree(RELEASED, tmp_path / "0.2.0"))


@pytest.mark.parametrize("name", EXPECTED)
def test_run_file_has_stored_score_and_states(name):
    run, expected = labrc.load_run(RELEASED / name), EXPECTED[name]
    assert run.score == expected["score"] and list(run.states.shape) == expected["states_shape"]
    assert run.states.sum() == pytest.approx(expected["states_sum"], rel=1e-12)
    assert labrc.analyze(RELEASED / name).score == pytest.approx(run.score, rel=1e-6)


def test_model_predicts_stored_forecast():
    expected = pd.read_csv(RELEASED / "forecast.csv").iloc[:, -1].to_numpy()
    forecast = labrc.load_model(RELEASED / "model.h5").predict(RELEASED / "series.csv")
    np.testing.assert_allclose(forecast, expected, atol=1e-4 * np.nanstd(expected))


def test_unfinished_run_resumes_with_its_records(writable_copy):
    saved_records = list(labrc.load_run(writable_copy / "unfinished_run.h5").takes())
    run = labrc.resume_run(writable_copy / "unfinished_run.h5")
    segment_records = list(run.takes())
    assert len(saved_records) == 2 and len(segment_records) == 3 and run.score > 3
    for saved_record, segment_record in zip(saved_records, segment_records, strict=False):
        assert np.array_equal(segment_record.record.codes, saved_record.record.codes)


def test_plan_scores_recording_of_its_waveform(cli):
    phase_rad = np.loadtxt(RELEASED / "wave.csv") * (np.pi / 2) / 3.7  # the waveform is in volts, for an RF Vπ of 3.7 V
    optical_power = np.repeat(np.sin(phase_rad + 0.7) ** 2, 5)
    np.save("scope.npy", optical_power + np.random.default_rng(0).normal(0, 1e-4, optical_power.size))
    sample_rate = 5 / labrc.load_run(RELEASED / "plan.h5").settings["theta"]
    assert (
        cli("demux", "scope.npy", "--run", RELEASED / "plan.h5", "--sample-rate", sample_rate, "--out", "run.h5")[0]
        == 0
    )
    run = labrc.load_run("run.h5")
    open_loop = labrc.open_reservoir("ideal", mode="elm", mask=run.mask, gamma=0.3, phi=0.7, kappa=1)
    np.testing.assert_allclose(run.states, open_loop.run(run.inputs), atol=0.01)
    assert run.score == pytest.approx(1, abs=0.2)  # without feedback, only the present input can be recalled


def test_unfinished_sweep_resumes_with_stored_scores(writable_copy):
    expected = pd.read_csv(writable_copy / "sweep" / "results.csv")
    np.testing.assert_allclose(labrc.load_sweep(writable_copy / "sweep").table.score, expected.score, rtol=1e-6)
    journal = writable_copy / "sweep" / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    options = json.loads((writable_copy / "sweep" / "request.json").read_text())["options"]
    table = labrc.sweep("memory", {"gamma": [0.1, 0.3]}, "ideal", seeds=2, out=writable_copy / "sweep", **options).table
    for column in ("score", "validation_score", "baseline"):
        np.testing.assert_allclose(table[column], expected[column], rtol=1e-6)


def test_repeated_tuning_returns_stored_result(writable_copy):
    directory = writable_copy / "tuned"
    request = json.loads((directory / "request.json").read_text())
    expected = json.loads((directory / "journal.jsonl").read_text().splitlines()[-1])["tuning"]
    tuning = labrc.tune(request["task"], request["rig"], trials=6, steps=60, out=directory, **request["options"])
    assert tuning.score == expected["score"]
    assert tuning.settings == labrc.load_settings(RELEASED / "tuned") == labrc.load_settings(directory)


def test_tuned_settings_reproduce_stored_score():
    run = labrc.run_task("narma10", "ideal", **labrc.load_settings(RELEASED / "tuned"))
    assert run.score == pytest.approx(0.07236, rel=0.05)


def test_rig_calibration_and_bench_files_load_with_stored_values():
    assert set(RigFile.load(RELEASED / "rig.toml").tables) >= {"awg", "digitizer"}
    calibration = labrc.load_calibration(RELEASED / "calibration.json")
    stored_calibration = json.loads((RELEASED / "calibration.json").read_text())
    for name in ("delay_s", "response_s", "v_pi_v", "rf_v_pi_v"):
        assert list(getattr(calibration, name)) == stored_calibration[name]
    assert Bench.load(RELEASED / "twin.toml").delay_s == pytest.approx(calibration.delay_s.value, rel=1e-3)
