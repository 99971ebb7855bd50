from dataclasses import replace

import pytest

import labrc
from labrc.tasks.narma import Narma10

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 24, "train": 600, "validation": 400, "test": 400}
QUICK_OPTIONS = {"trials": 3, "steps": 48, "snr_db": 35}


def test_training_corrupted_test_targets_give_same_mask(monkeypatch):
    expected, build_original_problem = (
        labrc.tune("narma10", "ideal", **QUICK_OPTIONS, **SMALL_OPTIONS),
        Narma10.build_problem,
    )

    def build_corrupted_problem(self, seed, mode):
        original_problem = build_original_problem(self, seed, mode)
        targets = original_problem.targets.copy()
        targets[original_problem.test] = targets[original_problem.test][::-1]
        return replace(original_problem, targets=targets) if seed == 0 else original_problem

    monkeypatch.setattr(Narma10, "build_problem", build_corrupted_problem)
    repeated_tuning = labrc.tune("narma10", "ideal", **QUICK_OPTIONS, **SMALL_OPTIONS)
    assert repeated_tuning.settings == expected.settings and repeated_tuning.score > 2 * expected.score
