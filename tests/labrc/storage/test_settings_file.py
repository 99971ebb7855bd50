"""Loading settings from settings files and run files."""

import json

import numpy as np
import pytest

import labrc

SMALL_OPTIONS = {"nodes": 30, "train": 300, "validation": 100, "test": 100}


@pytest.mark.parametrize(
    ("task", "rig", "options"),
    [
        ("narma10", "virtual", {"kappa": 0.9, "mismatch": 1, "snr_db": 30}),
        ("narma10", "ideal", {"mask": np.linspace(-1, 1, 60).reshape(30, 2), "ridge": 0.1}),
        ("channel", "network", {"leak": 0.5, "mask_seed": 4}),
        ("memory", "liquid", {"seed": 3}),
    ],
)
@pytest.mark.long
def test_settings_from_run_file_reproduce_score(cli, task, rig, options):
    original_run = labrc.run_task(task, rig, out="r.h5", **SMALL_OPTIONS, **options)
    repeated_summary = json.loads(cli("run", task, "--rig", rig, "--settings", "r.h5", "--json")[1])
    assert repeated_summary["score"] == original_run.score and repeated_summary["settings"] == original_run.settings


def test_load_settings_bench_run_applies_to_other_backend(tmp_path):
    labrc.run_task("memory", kappa=0.7, out=tmp_path / "r.h5", **SMALL_OPTIONS)
    assert labrc.run_task("narma10", "ideal", **labrc.load_settings(tmp_path / "r.h5")).settings["kappa"] == 0.7


@pytest.mark.long
def test_load_settings_array_or_relative_data_reproduce_score(tmp_path, monkeypatch):
    inputs = np.random.default_rng(0).uniform(-1, 1, 600)
    task = labrc.SeriesTask(inputs, inputs**2)
    original_run = labrc.run_task(task, "ideal", nodes=20, out=tmp_path / "arrays.h5")
    assert labrc.run_task(task, "ideal", **labrc.load_settings(original_run.path)).score == original_run.score
    monkeypatch.chdir(tmp_path)
    np.savetxt("x.csv", np.sin(np.arange(400) / 5))
    original_run = labrc.run_task("predict", "ideal", data="x.csv", nodes=20, out="runs/file.h5")
    monkeypatch.chdir(tmp_path.parent)
    assert (
        labrc.run_task("predict", "ideal", **labrc.load_settings(tmp_path / "runs/file.h5")).score == original_run.score
    )
    assert "not the reservoir" in labrc.plot(original_run).axes[0].get_legend_handles_labels()[1][1]


@pytest.mark.parametrize("line", ['rig = "other.toml"', 'RIG = "other.toml"', 'rigs = ["other.toml"]'])
def test_load_settings_rig_key_is_refused(tmp_path, line):
    (tmp_path / "settings.toml").write_text(line)
    with pytest.raises(labrc.InputError, match=r"is not an option.*--rig"):
        labrc.load_settings(tmp_path)
