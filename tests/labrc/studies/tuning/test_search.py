import numpy as np
import pytest

import labrc

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 24, "train": 600, "validation": 400, "test": 400}
QUICK_OPTIONS = {"trials": 3, "steps": 48, "snr_db": 35}


def test_search_includes_delayed_copy_only_on_request(tmp_path):
    labrc.tune("narma10", "network", trials=3, search_delayed_copy=True, out=tmp_path / "a", **SMALL_OPTIONS)
    labrc.tune("narma10", "network", trials=3, out=tmp_path / "b", **SMALL_OPTIONS)
    assert ["delayed_lag" in (tmp_path / name / "trials.log").read_text() for name in "ab"] == [True, False]


def test_tune_few_trials_keeps_untuned_setting():
    tuning = labrc.tune("narma10", "ideal", trials=2, steps=0, snr_db=35, **SMALL_OPTIONS)
    assert tuning.score <= tuning.untuned_score and "kappa" not in tuning.settings


@pytest.mark.parametrize("seed", range(3))
def test_tune_short_series_is_no_worse_and_rejects_no_trial(seed):
    series = np.sin(np.arange(60) / 3) + 0.1 * np.random.default_rng(seed).normal(size=60)
    tuning = labrc.tune("predict", "ideal", data=series, nodes=20, seed=seed, **QUICK_OPTIONS)
    assert tuning.score <= tuning.untuned_score and tuning.rejected == 0
