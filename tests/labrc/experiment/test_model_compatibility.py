"""A model or an unfinished run is valid only on the reservoir that produced it."""

import json

import h5py
import numpy as np
import pytest

import labrc
from labrc.tasks.generators import generate_mackey_glass

SERIES = generate_mackey_glass(1200)
TASK_SIZES = {"train": 500, "validation": 50, "test": 50}


def modify_bench(simulator, **bench_changes):
    simulator.plant.bench = simulator.bench.model_copy(update=bench_changes)


@pytest.fixture
def data_path(tmp_path):
    np.save(tmp_path / "series.npy", SERIES)
    return tmp_path / "series.npy"


@pytest.fixture
def unfinished_run(connect, tmp_path):
    def raise_interrupt(stage, done, total):
        if stage == "recording" and done == 4:
            raise KeyboardInterrupt

    simulator, rig = connect(version=1, awg_points=56_000, noise_v=0.002)
    with pytest.raises(KeyboardInterrupt):
        labrc.run_task("memory", rig, out=tmp_path / "run.h5", progress=raise_interrupt, **TASK_SIZES)
    return simulator, rig, tmp_path / "run.h5"


@pytest.mark.long
def test_predict_changed_rig_is_refused(virtual_bench, rig, data_path, tmp_path):
    run = labrc.run_task("predict", rig, data=data_path)
    labrc.Model.from_run(run).save(path := tmp_path / "model.h5")
    model = labrc.load_model(path)
    virtual_bench.clock.advance(hours=5)
    modify_bench(virtual_bench, null_v=0.4, kappa_per_mw=0.06)  # calibration compensates for these
    assert np.mean((model.predict(SERIES, rig)[100:-1] - SERIES[101:]) ** 2) < 1.5 * run.score * SERIES.var()
    modify_bench(virtual_bench, delay_s=247.7e-6)
    with pytest.raises(labrc.ChangedReservoirError, match=r"was 247\.(19|20)\d µs and is now 247\.[67]\d+ µs"):
        model.predict(SERIES, rig)
    modify_bench(virtual_bench, response_s=500e-9)
    with pytest.raises(labrc.ChangedReservoirError, match="a stored input"):
        model.predict(SERIES, rig)

    with h5py.File(path, "r+") as file:  # as version 1 wrote it
        del file["reference"]
        attributes = {key: value for key, value in json.loads(file.attrs["about"]).items() if key != "delay_s"}
        file.attrs.update(format_version=1, about=json.dumps(attributes))
    modify_bench(virtual_bench, delay_s=247.7e-6)
    with pytest.raises(labrc.ChangedReservoirError, match="delay was"):
        labrc.load_model(path).predict(SERIES, rig)


@pytest.mark.parametrize("noise", [{}, {"snr_db": 30}, {"loop_noise": 0.02, "bits": 6}])
def test_predict_other_backend_is_refused(data_path, noise):
    model = labrc.Model.from_run(labrc.run_task("predict", "ideal", data=data_path, **noise))
    assert np.isfinite(model.predict(SERIES, "ideal")[100:]).all()
    with pytest.raises(labrc.ChangedReservoirError):
        model.predict(SERIES, "continuous")


def test_predict_noise_free_model_on_noisy_reservoir_is_refused(data_path):
    model = labrc.Model.from_run(labrc.run_task("predict", "ideal", data=data_path))
    with pytest.raises(labrc.ChangedReservoirError, match="noise in its states has grown from 0"):
        model.predict(SERIES, labrc.open_reservoir("ideal", snr_db=50))


@pytest.mark.parametrize("bench_changes", [{"delay_s": 247.7e-6}, {"response_s": 400e-9}], ids=str)
@pytest.mark.long
def test_resume_run_changed_rig_is_refused(unfinished_run, bench_changes):
    simulator, rig, path = unfinished_run
    modify_bench(simulator, **bench_changes)
    with pytest.raises(labrc.ChangedReservoirError, match="has changed since"):
        labrc.resume_run(path, rig)
    assert len(list(labrc.load_run(path).takes())) == 4


@pytest.mark.parametrize("missing_index", [0, 2])
def test_resume_run_missing_part_is_reacquired_and_user_file_is_kept(unfinished_run, missing_index):
    _, rig, path = unfinished_run
    parts_directory = path.with_name("run.h5.parts")
    sorted(parts_directory.glob("records-*"))[missing_index].unlink()
    (parts_directory / "notes.h5").write_text("mine")
    run = labrc.resume_run(path, rig)
    error = run.states - labrc.open_reservoir("continuous").run(run.inputs)
    assert np.sqrt(np.mean(error**2, axis=1)).max() < 5e-3
    assert [part_path.name for part_path in parts_directory.iterdir()] == ["notes.h5"]
    assert labrc.analyze(path).score == pytest.approx(run.score)
    with h5py.File(path, "r+") as file:
        del file["records"][sorted(file["records"])[1]]
    with pytest.raises(labrc.InputError, match="lacks a record"):
        labrc.analyze(path)


@pytest.mark.long
def test_predict_noisier_detector_is_refused(virtual_bench, rig, data_path):
    modify_bench(virtual_bench, noise_v=0.005)
    model = labrc.Model.from_run(labrc.run_task("predict", rig, data=data_path))
    modify_bench(virtual_bench, noise_v=0.03)
    with pytest.raises(labrc.ChangedReservoirError, match="noise in its states has grown"):
        model.predict(SERIES, rig)
