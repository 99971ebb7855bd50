import numpy as np
import pytest

import labrc
from labrc import InconsistentError
from labrc.config.experiment import Experiment
from labrc.studies.trials.objective import compute_validation_loss

SMALL_OPTIONS = {"nodes": 40, "train": 600, "validation": 400, "test": 400}


def test_validation_loss_rejects_chaotic_loop_and_accepts_noisy_loop():
    with labrc.open_reservoir("ideal", snr_db=10) as reservoir:
        assert np.isfinite(compute_validation_loss(Experiment.parse("memory", reservoir, SMALL_OPTIONS), reservoir))
        with pytest.raises(InconsistentError):
            compute_validation_loss(
                Experiment.parse("memory", reservoir, SMALL_OPTIONS | {"kappa": 4, "snr_db": 40}), reservoir
            )
