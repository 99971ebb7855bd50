import numpy as np
import pytest

import labrc

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 24, "train": 600, "validation": 400, "test": 400}
QUICK_OPTIONS = {"trials": 3, "steps": 48, "snr_db": 35}


def build_task_cases():
    rng = np.random.default_rng(0)
    input_series = rng.uniform(-1, 1, 1500)
    points = rng.normal(size=(500, 6))
    labels = rng.integers(2, size=600)  # enough sequences for a significant gain
    sequences = [rng.normal(size=(rng.integers(8, 14), 3)) * [1 + label, 1, 1] for label in labels]
    return {
        "a series": (labrc.SeriesTask(input_series, np.roll(input_series, 1) * np.roll(input_series, 4)), {}),
        "sequences": (labrc.SequenceTask(sequences, labels), {"parts": 1}),
        "an ELM": ("classify", {"data": np.c_[points, points[:, 0] * points[:, 1] > 0], "targets": 7}),
        "Eq. 7": ("channel", {"rig": "continuous", "train": 500, "validation": 500, "test": 500, "mode": "elm"}),
    }


def test_training_interrupted_resumes_to_same_mask(tmp_path):
    uninterrupted_tuning = labrc.tune("narma10", "ideal", **QUICK_OPTIONS, **SMALL_OPTIONS)
    finished_counts = []

    def interrupt_training(stage, finished_count, total):
        if stage == "training the mask":
            finished_counts.append(finished_count)
            if len(finished_counts) == 20:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        labrc.tune("narma10", "ideal", out=tmp_path, progress=interrupt_training, **QUICK_OPTIONS, **SMALL_OPTIONS)
    resumed_tuning = labrc.tune(
        "narma10", "ideal", out=tmp_path, progress=interrupt_training, **QUICK_OPTIONS, **SMALL_OPTIONS
    )
    assert (
        resumed_tuning.settings == uninterrupted_tuning.settings
        and finished_counts[20] == 18
        and (tmp_path / "learning.png").exists()
    )


@pytest.mark.parametrize("name", build_task_cases())
def test_training_each_task_type_lowers_validation_loss(name):
    task, options = build_task_cases()[name]
    tuning = labrc.tune(task, **{"rig": "ideal"} | options, nodes=12, **QUICK_OPTIONS)
    curve = [point["validation"] for point in tuning.learning_curve if point["validation"]]
    assert tuning.mask_kind == "trained" and min(curve) < 0.9 * curve[0]
