"""Every code path that opens a rig file named in a stored file."""

import json
import pickle
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest
import tomli_w

import labrc

RELEASED = Path(__file__).parents[2] / "released" / "0.1.0"
SERIES = RELEASED / "series.csv"
MODULE = "stored_rig_module"
INPUTS = np.zeros((4, 1))


class RigOpenedError(BaseException):
    """Raised in place of calibrating and running, once a rig is connected."""


@pytest.fixture
def rig_path(virtual_bench, tmp_path, monkeypatch):
    """An unopened rig file for the emulators, with a meter in a module beside it."""

    def stop_after_connecting(reservoir, settings, opening, rig):
        rig.close()
        raise RigOpenedError(rig.file.path)

    monkeypatch.setenv("LABRC_HOME", str(tmp_path / "home"))
    monkeypatch.setattr("sys.path", list(sys.path))
    monkeypatch.setattr("labrc_drivers.rig.SystemClock", lambda: virtual_bench.clock)
    monkeypatch.setattr("labrc.backends.bench.reservoir.BenchReservoir.__init__", stop_after_connecting)
    monkeypatch.chdir(tmp_path)
    path = tmp_path.resolve() / "rig.toml"
    path.write_text(tomli_w.dumps(virtual_bench.rig() | {"meters": {"power": {"address": f"{MODULE}:read_power"}}}))
    path.with_name(f"{MODULE}.py").write_text("def read_power(): return 1.0")
    yield path
    sys.modules.pop(MODULE, None)


def write_run(name, stored_rig):
    """Copy the released run `name` as if it had been made with the rig file `stored_rig`."""
    shutil.copyfile(RELEASED / name, name)
    with h5py.File(name, "r+") as file:
        provenance = json.loads(file.attrs["provenance"])
        del provenance["bench"]
        settings = json.loads(file.attrs["settings"])
        settings = {key: value for key, value in settings.items() if key not in ("snr_db", "bench")}
        file.attrs.update(
            rig="rig.toml", settings=json.dumps(settings), provenance=json.dumps(provenance | {"rig_file": stored_rig})
        )
    return name


def write_model(stored_rig):
    model = labrc.load_model(RELEASED / "model.h5")
    settings = labrc.load_model(write_run("bench_run.h5", stored_rig)).settings
    Path("model.h5").unlink(missing_ok=True)
    replace(model, rig=stored_rig, settings=settings).save("model.h5")
    return "model.h5"


def run_command(cli, *arguments, rig):
    raise labrc.InputError(cli(*arguments, *(["--rig", rig] if rig else []))[0])


ROUTES = {
    "apply": lambda cli, stored, rig: run_command(cli, "apply", write_model(stored), "--data", SERIES, rig=rig),
    "predict": lambda cli, stored, rig: labrc.load_model(write_model(stored)).predict(SERIES, rig),
    "predict_run": lambda cli, stored, rig: labrc.load_model(write_run("bench_run.h5", stored)).predict(
        np.zeros(300), rig
    ),
    "resume": lambda cli, stored, rig: run_command(
        cli, "run", "--resume", write_run("unfinished_run.h5", stored), rig=rig
    ),
    "resume_run": lambda cli, stored, rig: labrc.resume_run(write_run("unfinished_run.h5", stored), rig),
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_stored_rig_unopened_is_refused_until_given(cli, rig_path, route):
    with pytest.raises(labrc.InputError, match=r"no record.*--rig"):
        route(cli, str(rig_path), None)
    assert MODULE not in sys.modules
    for rig in ("rig.toml", None):
        with pytest.raises(RigOpenedError):
            route(cli, str(rig_path), rig)


@pytest.mark.parametrize("stored_rig", ["rig.toml", "instruments", "recording"])
def test_stored_rig_relative_path_is_refused(cli, rig_path, stored_rig):
    Path(stored_rig).write_text(rig_path.read_text())
    labrc.open_rig(stored_rig).close()
    with pytest.raises(labrc.InputError, match=r"full path.*--rig"):
        ROUTES["predict"](cli, stored_rig, None)


def test_stored_rig_changed_is_refused_until_doctor_opens_it(cli, rig_path):
    labrc.open_rig(rig_path).close()
    rig_path.write_text(rig_path.read_text().replace("[meters.power]", "[meters.other]"))
    with pytest.raises(labrc.InputError, match=r"meters\.other\.address changed"):
        ROUTES["predict"](cli, str(rig_path), None)
    cli("doctor")
    with pytest.raises(RigOpenedError):
        ROUTES["predict"](cli, str(rig_path), None)


def test_offline_commands_stored_rig_is_not_read(cli, rig_path, monkeypatch):
    run_path = write_run("bench_run.h5", str(rig_path))
    monkeypatch.setattr("labrc_drivers.RigFile.load", lambda *_, **__: pytest.fail("the rig file was read"))
    assert "rig" not in labrc.load_settings(run_path)
    for arguments in (["analyze", run_path], ["list", "."]):
        assert cli(*arguments)[0] == 0


def test_transformer_unpickled_by_other_user_needs_set_params(rig_path, monkeypatch, tmp_path):
    pytest.importorskip("sklearn")
    pickled_transformer = pickle.dumps(labrc.ReservoirTransformer("rig.toml").fit(INPUTS))
    monkeypatch.setenv("LABRC_HOME", str(tmp_path / "other_home"))
    transformer = pickle.loads(pickled_transformer)
    for method in (transformer.transform, transformer.fit):
        with pytest.raises(labrc.InputError, match=r"no record.*set_params"):
            method(INPUTS)
    assert MODULE not in sys.modules
    with pytest.raises(RigOpenedError):
        transformer.set_params(rig="rig.toml").transform(INPUTS)


def test_transformer_unpickled_in_other_directory_opens_fitted_rig(rig_path, monkeypatch, tmp_path):
    pytest.importorskip("sklearn")
    unfitted_transformer = pickle.loads(pickle.dumps(labrc.ReservoirTransformer("rig.toml")))  # as in a worker process
    pickled_transformer = pickle.dumps(unfitted_transformer.fit(INPUTS))
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    shutil.copy(rig_path, "rig.toml")
    with pytest.raises(RigOpenedError) as exception_info:
        pickle.loads(pickled_transformer).transform(INPUTS)
    assert exception_info.value.args == (rig_path,)
