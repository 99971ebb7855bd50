import numpy as np
import pytest

import labrc

from support.noise_tasks import NULL_CASES, SIGNAL_CASES, count_wins

QUICK_NULL_CASES = ["series, white noise", "predict, white noise", "classify, repeated subjects"]


@pytest.mark.parametrize("name", QUICK_NULL_CASES)
def test_beats_baselines_on_noise_is_false(name):
    assert count_wins(NULL_CASES[name], 6) == 0


@pytest.mark.long
@pytest.mark.parametrize("name", NULL_CASES)
def test_beats_baselines_in_40_null_runs_is_true_at_most_twice(name):
    assert count_wins(NULL_CASES[name], 40) <= 2


@pytest.mark.parametrize("name", SIGNAL_CASES)
def test_beats_baselines_on_nonlinear_signal_is_true(name):
    assert count_wins(SIGNAL_CASES[name], 1) == 1


@pytest.mark.parametrize("task", ["memory", "parity", "channel"])
def test_beats_baselines_after_loading_is_unchanged(tmp_path, task):
    run = labrc.run_task(task, "ideal", snr_db=60, train=3000, validation=500, test=6000, out=tmp_path / "run.h5")
    assert run.summary()["beats_baselines"]
    assert labrc.load_run(run.path).summary()["beats_baselines"]


def test_remarks_with_insignificant_lead_deny_the_win():
    cases = [NULL_CASES["series, white noise"](np.random.default_rng(seed)) for seed in range(6)]
    runs = [labrc.run_task(task, "ideal", nodes=50, snr_db=40, **options) for task, options in cases]
    leading_runs = [run for run in runs if run.score < run.baseline]
    assert leading_runs
    assert all("statistically significant" in run.remarks()[0] for run in leading_runs)
