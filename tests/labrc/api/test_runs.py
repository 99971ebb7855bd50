"""Seeds and stored setpoints of `labrc.run_task`."""

import logging

import numpy as np
import pytest

import labrc
from labrc_sim import Bench

SMALL_OPTIONS = {"nodes": 30, "train": 300, "validation": 100, "test": 100}


@pytest.mark.long
def test_run_task_power_drift_stores_and_reports_trimming(tmp_path, caplog):
    with labrc.open_reservoir(bench=Bench(power_drift_per_h=-0.05)) as reservoir:
        assert not any(
            "trimming" in remark for remark in labrc.run_task("memory", reservoir, **SMALL_OPTIONS).remarks()
        )
        reservoir.simulator.clock.advance(hours=4)
        with caplog.at_level(logging.WARNING):
            labrc.run_task("memory", reservoir, out=tmp_path / "r.h5", **SMALL_OPTIONS)
        calibrated_mw = reservoir.calibration.compute_power_mw(0.9)
    run = labrc.load_run(tmp_path / "r.h5")
    setpoints = run.setpoints()
    assert setpoints.power_mw[0] > 1.15 * calibrated_mw and "trimming has set the light" in caplog.text
    assert f"from the calibrated {calibrated_mw:.3g} mW to {setpoints.power_mw[0]:.3g} mW" in run.remarks()[-1]
    assert {"bias_v", "switch_state", "awg_rate_hz", "awg_peak_v", "digitizer_rate_hz"} <= set(setpoints)


@pytest.mark.parametrize("rig", ["ideal", "network", "virtual"])
@pytest.mark.long
def test_run_task_mask_data_and_noise_seeds_are_independent(rig):
    def run_with_seeds(**seeds):
        return labrc.run_task("narma10", rig, snr_db=40, **SMALL_OPTIONS, **seeds)

    reference_run = run_with_seeds()
    for component in ("mask", "data", "noise"):
        reseeded_run = run_with_seeds(**{f"{component}_seed": 5})
        assert np.array_equal(reseeded_run.mask, reference_run.mask) == (component != "mask")
        assert np.array_equal(reseeded_run.inputs, reference_run.inputs) == (component != "data")
        assert reseeded_run.score != reference_run.score
    assert run_with_seeds(seed=9, mask_seed=0, data_seed=0, noise_seed=0).score == reference_run.score
