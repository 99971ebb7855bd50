import numpy as np
import pytest

import labrc

pytest.importorskip("optuna")


def test_check_replay_trained_mask_ignores_initial_transient():
    from labrc.experiment.reference import check_replay, extract_reference

    settings = labrc.tune("narma10", "ideal", trials=4, steps=60, nodes=20, snr_db=50).settings
    run = labrc.run_task("narma10", "ideal", **settings)
    reservoir = labrc.open_reservoir("ideal", **run.settings | {"mask": settings["mask"]})
    original_run = reservoir.run

    def run_with_initial_oscillation(inputs):
        return (
            original_run(inputs)
            + 0.3 * np.cos(np.arange(len(inputs)))[:, None] * (np.arange(len(inputs)) < 300)[:, None]
        )

    reservoir.run = run_with_initial_oscillation
    replayed_states, _ = check_replay(extract_reference(run), reservoir)
    assert run.mask_kind == "trained" and np.abs(replayed_states - run.states[400:464]).max() < 0.05
