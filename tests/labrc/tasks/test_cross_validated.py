import numpy as np
import pandas as pd

import labrc

NOISE_RNG = np.random.default_rng(0)
FEATURES, LABELS = NOISE_RNG.normal(size=(100, 8)), NOISE_RNG.integers(2, size=100)


def write_table(path, features, labels, **extra_columns):
    frame = pd.DataFrame(features).add_prefix("x").assign(label=np.array(["a", "b"])[labels], **extra_columns)
    frame.to_csv(path, index=False)
    return path


def test_classify_sweep_with_changed_test_labels_keeps_validation_scores(tmp_path):
    def run_sweep(labels):
        data_path = write_table(tmp_path / f"{labels.sum()}.csv", FEATURES, labels)
        return labrc.sweep("classify", {"gamma": [0.3, 3]}, "ideal", seeds=2, data=data_path, nodes=30).table, data_path

    original_sweep, data_path = run_sweep(LABELS)
    problem = labrc.run_task("classify", "ideal", data=data_path, split_seed=0).problem
    changed_labels = LABELS.copy()
    changed_labels[np.array(problem.source_indices[problem.test]) - 2] = 1  # a file's first row of data is its line 2
    changed_sweep, _ = run_sweep(changed_labels)
    assert original_sweep.validation_score.equals(changed_sweep.validation_score) and not original_sweep.score.equals(
        changed_sweep.score
    )
