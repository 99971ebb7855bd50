import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.learning.evaluation.row_losses import compute_row_losses


@pytest.mark.parametrize("metric", ["nmse", "mse", "mae"])
def test_compute_row_losses_for_two_targets_average_to_the_score(metric):
    input_frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)) * [1, 30], columns=["u", "v"])
    run = labrc.run_task("predict", "ideal", data=input_frame, columns=["u", "v"], metric=metric, nodes=10)
    assert compute_row_losses(run.problem, run.result.prediction).mean() == pytest.approx(run.score)


def test_compute_row_losses_for_capacity_average_to_the_negated_score():
    run = labrc.run_task("memory", "ideal", nodes=10, train=400, validation=200, test=200)
    assert compute_row_losses(run.problem, run.result.prediction).mean() == pytest.approx(-run.score)
