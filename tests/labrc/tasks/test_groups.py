import numpy as np
import pandas as pd
import pytest

import labrc

NOISE_RNG = np.random.default_rng(0)
FEATURES, LABELS = NOISE_RNG.normal(size=(100, 8)), NOISE_RNG.integers(2, size=100)


def write_table(path, features, labels, **extra_columns):
    frame = pd.DataFrame(features).add_prefix("x").assign(label=np.array(["a", "b"])[labels], **extra_columns)
    frame.to_csv(path, index=False)
    return path


@pytest.mark.parametrize("options", [{}, {"folds": 5}, {"ridge": 0}, {"readout": "svm"}], ids=str)
def test_classify_with_duplicate_rows_scores_at_chance(tmp_path, options):
    data_path = write_table(tmp_path / "twice.csv", np.tile(FEATURES, (2, 1)), np.tile(LABELS, 2))
    run = labrc.run_task("classify", "ideal", data=data_path, out=tmp_path / "run.h5", **options)
    lower_bound, upper_bound = run.summary()["interval"]
    assert run.score < 0.65 and lower_bound < 0.5 < upper_bound
    assert labrc.analyze(run.path).score == run.score


def test_classify_with_group_column_keeps_groups_together(tmp_path, cli):
    features = np.repeat(FEATURES[:40], 4, axis=0) + np.random.default_rng(1).normal(0, 0.01, (160, 8))
    patients = np.repeat([f"p{patient_index}" for patient_index in range(40)], 4)
    data_path = write_table(tmp_path / "visits.csv", features, np.repeat(LABELS[:40], 4), Patient=patients)
    assert labrc.run_task("classify", "ideal", data=data_path, group="none").score > 0.95
    assert (
        cli("run", "classify", "--rig", "ideal", "--data", data_path, "--group", "patient", "--out", "run.h5")[0] == 0
    )
    assert labrc.load_run("run.h5").score < 0.7
    with pytest.raises(labrc.InputError, match="cannot be the group"):
        labrc.run_task("classify", "ideal", data=data_path, group="label", targets="label")


def test_classify_with_float32_duplicates_scores_at_chance(tmp_path):
    features = np.concatenate([FEATURES, FEATURES.astype(np.float32)])
    data_path = write_table(tmp_path / "merged.csv", features, np.tile(LABELS, 2))
    assert labrc.run_task("classify", "ideal", data=data_path).score < 0.65
