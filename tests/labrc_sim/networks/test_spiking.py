"""Synaptic delay, short-term plasticity and STDP in a pair of neurons."""

from dataclasses import replace

import numpy as np
import pytest

from labrc_sim.networks.spiking import Liquid


@pytest.mark.parametrize("lead_ms", [-40, -20, -5, 5, 20, 40])
def test_stdp_spike_pair_changes_weight_exponentially_with_interval(build_neuron_pair, lead_ms):
    weights, currents = np.array([0.05]), np.zeros((500, 2))
    currents[250, 0] = currents[250 + 5 * lead_ms, 1] = 200
    Liquid("lif", build_neuron_pair(0.05), weights, 0.2, max_weight=0.1).advance_rows(currents, 1)
    assert (weights[0] - 0.05) / 0.1 == pytest.approx((0.01 if lead_ms > 0 else -0.0105) * np.exp(-abs(lead_ms) / 20))


def test_synapse_with_delay_fires_target_after_delay(build_neuron_pair):
    liquid, currents = Liquid("lif", build_neuron_pair(200, 3.0), np.array([200.0]), 0.2), np.zeros((18, 2))
    currents[0, 0] = 200
    liquid.advance_rows(currents, 1)
    assert np.diff(liquid.get_logged_spikes()[0]) == pytest.approx([3.0])


@pytest.mark.parametrize(("utilisation", "depression_ms", "facilitation_ms"), [(0.5, 1100, 50), (0.05, 125, 1200)])
def test_dynamic_synapse_regular_spike_train_matches_markram_recursion(
    build_neuron_pair, utilisation, depression_ms, facilitation_ms
):
    wiring = replace(build_neuron_pair(0.01), dynamics=np.array([[utilisation, depression_ms, facilitation_ms]]))
    liquid, actual_currents = Liquid("lif", wiring, np.array([0.01]), 0.2), []
    for _ in range(6):  # send a spike every 80 ms, and record the synaptic current
        liquid.advance_rows(np.array([[200.0, 0]] + 5 * [[0, 0]]), 1)
        actual_currents.append(liquid._activity.synaptic_currents[1] / 0.01)
        liquid.advance_rows(np.zeros((1, 2)), 394)
    current_utilisation, resources, expected = utilisation, 1.0, []
    for _ in range(6):
        expected.append(current_utilisation * resources)
        resources = 1 + (resources - current_utilisation * resources - 1) * np.exp(-80 / depression_ms)
        current_utilisation = utilisation + current_utilisation * (1 - utilisation) * np.exp(-80 / facilitation_ms)
    assert actual_currents == pytest.approx(expected, rel=1e-4)
    assert (
        (actual_currents[-1] < 0.3 * actual_currents[0])
        if utilisation == 0.5
        else (actual_currents[-1] > 3 * actual_currents[0])
    )
