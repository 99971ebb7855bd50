import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import labrc
from labrc.tasks.narma import Narma10
from labrc.tasks.task import create_data_rng

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 40, "train": 600, "validation": 400, "test": 400}
FLAGS = [text for name, value in SMALL_OPTIONS.items() for text in (f"--{name}", str(value))]


@pytest.mark.long
def test_tune_on_bench_needs_few_records_and_run_accepts_settings(cli):
    tuning = json.loads(cli("tune", "memory", "--trials", 25, "--steps", 0, "--out", "t", "--json", *FLAGS)[1])
    assert tuning["shots"] <= 30 and tuning["score"] > 1.5 * tuning["untuned_score"]
    run = json.loads(cli("run", "memory", "--settings", "t/settings.toml", "--seed", 5, "--json")[1])
    assert run["settings"]["kappa"] == tuning["settings"]["kappa"] and run["score"] > 1.5 * tuning["untuned_score"]


def test_tune_resumed_adds_trials_without_rescoring_test_data(tmp_path):
    first_tuning = labrc.tune("narma10", "ideal", trials=10, steps=0, out=tmp_path, snr_db=40, **SMALL_OPTIONS)
    log_before = Path(tmp_path, "trials.log").read_text()
    assert labrc.tune("narma10", "ideal", trials=10, steps=0, out=tmp_path, snr_db=40, **SMALL_OPTIONS) == first_tuning
    assert labrc.tune("narma10", "ideal", trials=15, steps=0, out=tmp_path, snr_db=40, **SMALL_OPTIONS).trials == 15
    log_after = Path(tmp_path, "trials.log").read_text()
    assert log_after.startswith(log_before) and len(log_after) < 2 * len(log_before)


def test_tune_corrupted_test_data_gives_same_settings(monkeypatch):
    expected, build_original_problem = (
        labrc.tune("narma10", "network", trials=12, **SMALL_OPTIONS),
        Narma10.build_problem,
    )

    def build_corrupted_problem(self, seed, mode):
        original_problem = build_original_problem(self, seed, mode)
        inputs, targets = original_problem.inputs.copy(), original_problem.targets.copy()
        inputs[original_problem.test], targets[original_problem.test] = (
            -inputs[original_problem.test],
            targets[original_problem.test][::-1],
        )
        return replace(original_problem, inputs=inputs, targets=targets)

    monkeypatch.setattr(Narma10, "build_problem", build_corrupted_problem)
    repeated_tuning = labrc.tune("narma10", "network", trials=12, **SMALL_OPTIONS)
    assert repeated_tuning.settings == expected.settings and repeated_tuning.score > 2 * expected.score


@pytest.mark.long
def test_tune_liquid_keeps_fixed_options():
    assert labrc.tune("memory", "liquid", trials=5, coupling=0.3, **SMALL_OPTIONS).settings["coupling"] == 0.3


def test_tune_flipped_test_labels_give_same_settings(tmp_path):
    features = np.random.default_rng(0).normal(size=(200, 2))
    labels, tuned_settings = features[:, 0] * features[:, 1] > 0, []
    for name in ("as measured", "test labels flipped"):
        np.savetxt(path := tmp_path / name, np.column_stack([features, labels]), header="a b label", comments="")
        tuned_settings.append(
            labrc.tune("classify", "ideal", trials=12, steps=32, data=path, nodes=20).settings | {"data": None}
        )
        labels[create_data_rng(0).permutation(200)[150:]] ^= True
    assert tuned_settings[0] == tuned_settings[1]


def test_tune_memory_stores_significance():
    assert labrc.tune("memory", "ideal", trials=2, steps=0, nodes=20).beats_baselines is not None
