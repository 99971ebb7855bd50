"""The files in 0.1.0/ were written by that release, and must keep their meaning."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc_calibration import OperatingPoint, Steering
from labrc_drivers import RigFile
from labrc_sim import Bench

RELEASED = Path(__file__).with_name("0.1.0")
EXPECTED = json.loads((RELEASED / "expected.json").read_text())


@pytest.fixture
def writable_copy(tmp_path):
    return Path(shutil.copytree(RELEASED, tmp_path / "0.1.0"))


@pytest.mark.parametrize("name", EXPECTED)
def test_run_file_has_stored_score_and_states(name):
    run, expected = labrc.load_run(RELEASED / name), EXPECTED[name]
    assert run.score == expected["score"] and list(run.states.shape) == expected["states_shape"]
    assert run.states.sum() == pytest.approx(expected["states_sum"], rel=1e-12)
    assert labrc.analyze(RELEASED / name).score == pytest.approx(run.score, rel=1e-6)


def read_stored_forecast(name):
    return pd.read_csv(RELEASED / name, skip_blank_lines=False).iloc[:, -1].to_numpy()


def test_model_predicts_stored_forecast():
    stored_forecast = read_stored_forecast("forecast.csv")
    forecast = labrc.load_model(RELEASED / "model.h5").predict(RELEASED / "series.csv")
    np.testing.assert_allclose(forecast, stored_forecast, atol=1e-4 * np.nanstd(stored_forecast))


def test_virtual_bench_model_predicts_stored_forecast_within_noise():
    """The calibration acquires different records than in 0.1.0, so the same seed generates different noise."""
    model = labrc.load_model(RELEASED / "virtual_model.h5")
    assert model.settings.bench.monitor is None and model.settings.bench.hum_v == ()
    with labrc.open_reservoir(bench=model.settings.bench, nodes=30) as reservoir:
        forecasts = np.array([model.predict(RELEASED / "series.csv", reservoir) for _ in range(8)], dtype=float)
    noise = np.sqrt(np.nanmean(forecasts.var(axis=0, ddof=1)))
    difference = forecasts.mean(axis=0) - read_stored_forecast("virtual_forecast.csv")
    assert np.sqrt(np.nanmean(difference**2)) < 1.2 * noise * np.sqrt(1 + 1 / 8)


def test_model_on_another_reservoir_is_refused():
    series = RELEASED / "series.csv"
    with pytest.raises(labrc.ChangedReservoirError):
        labrc.load_model(RELEASED / "model.h5").predict(series, labrc.open_reservoir("continuous", response_time=4e-6))
    model = labrc.load_model(RELEASED / "virtual_model.h5")
    bench = model.settings.bench
    with labrc.open_reservoir(bench=bench, seed=5, nodes=30) as same_reservoir:
        assert np.isfinite(model.predict(series, same_reservoir)[-1])
    longer_delay_bench = bench.model_copy(update={"delay_s": bench.delay_s + 0.5 * model.settings.theta})
    with (
        labrc.open_reservoir(bench=longer_delay_bench, nodes=30) as other_reservoir,
        pytest.raises(labrc.ChangedReservoirError),
    ):
        model.predict(series, other_reservoir)


def test_unfinished_run_resumes_with_its_records(writable_copy):
    (saved_record,) = labrc.load_run(writable_copy / "unfinished_run.h5").takes()
    run = labrc.resume_run(writable_copy / "unfinished_run.h5")
    assert run.states.std(axis=1).min() > 0.01
    assert np.array_equal(next(run.takes()).record.codes, saved_record.record.codes)


def test_finished_sweep_opens_and_repeats_with_stored_scores(writable_copy, cli):
    directory = writable_copy / "sweep"
    expected = pd.read_csv(directory / "results.csv")
    repeated_sweep = labrc.sweep("memory", {"kappa": [0.5, 0.9]}, "ideal", seeds=2, nodes=20, out=directory)
    for table in (labrc.load_sweep(directory).table, repeated_sweep.table):
        for column in ("score", "validation_score", "baseline"):
            np.testing.assert_allclose(table[column], expected[column], rtol=1e-6)
    assert cli("report", directory)[0] == 0


def test_unfinished_sweep_opens_and_refuses_to_continue(writable_copy, cli):
    directory = writable_copy / "sweep"
    journal = directory / "journal.jsonl"
    journal_text = "".join(journal.read_text().splitlines(keepends=True)[:2])
    journal.write_text(journal_text)
    with pytest.raises(labrc.InputError, match=r"begun by labrc 0\.1\.0.*cannot be continued"):
        labrc.sweep("memory", {"kappa": [0.5, 0.9]}, "ideal", seeds=2, nodes=20, out=directory)
    assert journal.read_text() == journal_text
    assert len(labrc.load_sweep(directory).points) == 2
    assert labrc.list_results(directory).complete.tolist() == [False]
    assert cli("report", directory)[0] == 0


@pytest.mark.parametrize("budget", [{"trials": 7}, {"trials": 6, "steps": 10}], ids=str)
def test_tuning_with_larger_budget_is_refused_and_keeps_answer(writable_copy, budget):
    directory = writable_copy / "tuned"
    with pytest.raises(labrc.InputError, match=r"begun by labrc 0\.1\.0.*cannot be continued"):
        labrc.tune("narma10", "ideal", nodes=20, out=directory, **budget)
    assert (directory / "journal.jsonl").read_bytes() == (RELEASED / "tuned" / "journal.jsonl").read_bytes()
    assert labrc.tune("narma10", "ideal", nodes=20, out=directory).settings == labrc.load_settings(RELEASED / "tuned")


def test_unfinished_tuning_is_listed_and_refuses_to_continue(writable_copy):
    directory = writable_copy / "tuned"
    journal = directory / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    with pytest.raises(labrc.InputError, match="cannot be continued"):
        labrc.tune("narma10", "ideal", trials=6, nodes=20, out=directory)
    assert labrc.list_results(directory).complete.tolist() == [False]


def test_repeated_tuning_returns_stored_result(writable_copy):
    request, settings = (
        json.loads((writable_copy / "tuned" / "request.json").read_text()),
        labrc.load_settings(writable_copy / "tuned"),
    )
    stored_tuning = json.loads((writable_copy / "tuned" / "journal.jsonl").read_text().splitlines()[-1])["tuning"]
    tuning = labrc.tune(
        request["task"],
        request["rig"],
        trials=stored_tuning["trials"],
        out=writable_copy / "tuned",
        **request["options"],
    )
    assert tuning.score == stored_tuning["score"] and tuning.settings == settings


def test_rig_calibration_and_bench_files_load_with_stored_values():
    assert RigFile.load(RELEASED / "rig.toml").tables["laser"].max_power_mw == 20
    calibration, calibration_path = labrc.load_calibration(RELEASED / "calibration.json"), RELEASED / "calibration.json"
    assert list(calibration.delay_s) == json.loads(calibration_path.read_text())["delay_s"]
    assert Bench.load(RELEASED / "twin.toml").delay_s == calibration.delay_s.value


def test_bench_file_keeps_version_1_defaults_and_serial_number(tmp_path):
    (unversioned_path := tmp_path / "bench.toml").write_text("v_pi_v = 5.5")
    for bench in (Bench.load(RELEASED / "twin.toml"), Bench.load(unversioned_path)):
        assert (bench.monitor, bench.hum_v, bench.fringe_harmonics, bench.phase_wander_rad) == (None, (), (), 0)
        unversioned_path.write_text(bench.to_toml())
        assert Bench.load(unversioned_path) == bench
    provenance = labrc.load_run(RELEASED / "bench_run.h5").provenance
    assert Bench(**provenance["bench"]).serial in provenance["instruments"]["awg"]


def test_calibration_controls_its_twin(connect):
    calibration = labrc.load_calibration(RELEASED / "calibration.json")
    simulator, rig = connect(labrc.make_twin(calibration))
    steering = Steering(calibration.recorder(rig), calibration)
    steering.move_to(OperatingPoint(0.9, 1.2, closed=True))
    assert not steering.acquire(steering.recorder.frame(np.zeros(10)))[1].exceeds()
    assert (simulator.plant.kappa, simulator.plant.phi) == pytest.approx((0.9, 1.2), abs=0.01)
