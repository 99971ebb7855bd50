from pathlib import Path

import numpy as np
import pytest

import labrc
from labrc_sim.networks.neurons import NEURONS

INPUTS = np.random.default_rng(0).uniform(-1, 1, 200)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "settings", [*({"neuron": name} for name in NEURONS), {"layers": 2}, {"state": "pattern"}, {"coding": "spikes"}]
)
@pytest.mark.long
def test_run_default_settings_is_active_and_repeatable(settings):
    liquid = labrc.open_reservoir("liquid", nodes=64, **settings)
    assert np.array_equal(liquid.run(INPUTS), liquid.run(INPUTS)) and liquid.activity["condition"] == "active"


@pytest.mark.parametrize(("condition", "settings"), [("silent", {"gamma": 0.01}), ("saturated", {"background": 30})])
def test_run_task_silent_or_saturated_liquid_reports_condition(condition, settings):
    with pytest.warns(labrc.ActivityWarning, match=condition):
        run = labrc.run_task("memory", "liquid", nodes=30, train=100, validation=50, test=50, **settings)
    assert condition in run.headline() and run.summary()["activity"]["condition"] == condition


def test_run_silent_liquid_warning_points_at_caller():
    with pytest.warns(labrc.ActivityWarning) as warning_records:
        labrc.open_reservoir("liquid", nodes=30, gamma=0.01).run(INPUTS[:30])
    assert warning_records[0].filename == __file__


def test_adapt_random_inputs_changes_only_excitatory_synapses():
    liquid = labrc.open_reservoir("liquid")
    initial_states, initial_weights = liquid.run(INPUTS), liquid.weights.copy()
    assert not np.array_equal(labrc.open_reservoir("liquid", stdp=200).run(INPUTS), initial_states)
    liquid.adapt(INPUTS)
    is_changed = liquid.weights != initial_weights
    assert is_changed.any() and not is_changed[initial_weights < 0].any()
    with pytest.raises(labrc.InputError, match="seed would rewire"):
        labrc.run_task("memory", liquid, seed=1)


@pytest.mark.long
def test_report_liquid_run_has_spike_raster(cli):
    assert cli("run", "memory", "--rig", "liquid", "--nodes", 50, "--out", "r.h5")[0] == cli("report", "r.h5")[0] == 0
    assert "First spikes" in Path("r.html").read_text("utf-8")


def test_run_task_nearly_silent_neuron_keeps_score_below_one():
    assert labrc.run_task("narma10", "liquid", nodes=50, seed=1).score < 1


@pytest.mark.parametrize("seed", range(3))
def test_run_task_default_liquid_memory_capacity_exceeds_four(seed):
    assert labrc.run_task("memory", "liquid", seed=seed).score > 4
