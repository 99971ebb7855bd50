import json

import numpy as np
import pytest

import labrc
from labrc_sim import Bench

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 24, "train": 600, "validation": 400, "test": 400}
QUICK_OPTIONS = {"trials": 3, "steps": 48, "snr_db": 35}


@pytest.mark.long
def test_trained_mask_in_settings_file_is_used_and_reported_by_run(cli):
    flags = [text for name, option_value in SMALL_OPTIONS.items() for text in (f"--{name}", option_value)]
    code, output = cli("tune", "narma10", "--trials", 4, "--steps", 96, "--out", "t", *flags)
    assert code == 0 and all(label in output for label in ("default setting", "tuned settings", "trained mask"))
    tuning = json.loads(cli("tune", "narma10", "--trials", 4, "--steps", 96, "--out", "t", "--json", *flags)[1])
    assert tuning["score"] == tuning["trained_mask_score"] < 0.6 * tuning["random_mask_score"]
    assert "delayed_lag" not in tuning["settings"] and np.abs(tuning["settings"]["mask"]).max() == 1
    assert {point["stage"] for point in tuning["learning_curve"]} == {
        "training the mask",
        "training on the fitted twin",
    }
    assert (
        "with a trained mask" in cli("run", "narma10", "--settings", "t/settings.toml", "--seed", 5, "--out", "r.h5")[1]
    )
    run = labrc.load_run("r.h5")
    assert run.mask_kind == "trained" and run.score < 0.7 * tuning["random_mask_score"] and run.inputs.shape[1] == 1
    assert labrc.load_model("r.h5").settings.mask_kind == "trained"
    settings = labrc.load_settings("t")
    for mask, mask_kind in (("binary", "random"), (np.flipud(settings["mask"]), "user")):
        assert labrc.run_task("narma10", "ideal", **settings | {"mask": mask}).summary()["mask_kind"] == mask_kind


@pytest.mark.long
def test_training_on_bench_with_unmodelled_effects_reaches_low_nmse():
    with labrc.open_reservoir(bench=Bench.random(1)) as bench:
        assert labrc.tune("narma10", bench, nodes=50, trials=20, steps=320).score < 0.055


def test_trained_mask_on_classify_is_scored_only_on_held_out_rows():
    import pandas as pd

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 40))).add_prefix("x")
    table["label"] = np.where(table.x0 + table.x1 + 0.3 * rng.normal(size=400) > 0, "a", "b")
    tuning = labrc.tune("classify", "ideal", data=table, nodes=6, seed=2, **QUICK_OPTIONS | {"steps": 300})
    run = labrc.run_task("classify", "ideal", **tuning.settings)
    assert run.mask_kind == "trained" and len(run.result.prediction) == 100
    assert run.task_options["split_seed"] == 2 and "learnt" not in str(run.remarks())
    with pytest.raises(labrc.InputError, match="trained with split_seed=2, not 7"):
        labrc.run_task("classify", "ideal", **tuning.settings | {"split_seed": 7})
