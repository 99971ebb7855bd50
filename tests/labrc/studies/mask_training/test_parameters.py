import numpy as np
import pytest

import labrc
from labrc.studies.mask_training.parameters import MaskParameters
from labrc_sim import Bench

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 24, "train": 600, "validation": 400, "test": 400}
QUICK_OPTIONS = {"trials": 3, "steps": 48, "snr_db": 35}


def test_tune_fixed_options_are_not_trained():
    assert labrc.tune("narma10", "ideal", trials=3, mask="binary", **SMALL_OPTIONS).learning_curve == []
    fixed_options = {"gamma": 0.2, "bias_scale": 0.5, "kappa": 0.7, "phi": 1.9, "mismatch": 2}
    tuning = labrc.tune("narma10", "ideal", **fixed_options, **QUICK_OPTIONS, **SMALL_OPTIONS)
    assert tuning.mask_kind == "trained" and fixed_options.items() <= tuning.settings.items()
    assert np.abs(tuning.settings["mask"]).max() <= 1 and tuning.score < 0.8 * tuning.random_mask_score
    assert labrc.run_task("narma10", "ideal", **tuning.settings).score < 0.9 * tuning.random_mask_score


@pytest.mark.long
def test_training_low_generator_limit_gives_feasible_mask():
    with labrc.open_reservoir(bench=Bench(awg_limit_v=1.2), gamma=0.1) as bench:
        tuning = labrc.tune("narma10", bench, trials=6, steps=96, **SMALL_OPTIONS)
        run = labrc.run_task("narma10", bench, seed=3, **tuning.settings)
    assert tuning.mask_kind == "trained" and run.score < tuning.random_mask_score


def test_mask_parameters_vector_has_checkpoint_layout():
    vector = MaskParameters(np.arange(4.0).reshape(2, 2), kappa=0.9, phi=1.2, mismatch=3.0).to_vector()
    parameters = MaskParameters.from_vector(vector, (2, 2))
    assert vector.tolist() == [0, 1, 2, 3, 0.9, 1.2, 3.0]
    assert (parameters.kappa, parameters.phi, parameters.mismatch) == (0.9, 1.2, 3.0)
    assert parameters.weights.tolist() == [[0, 1], [2, 3]]
