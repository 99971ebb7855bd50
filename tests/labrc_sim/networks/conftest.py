"""A fixture that builds the smallest network with a synapse."""

import numpy as np
import pytest

from labrc_sim.networks.wiring import Wiring


def _build_neuron_pair(weight, delay_ms=1.0):
    unit_array = np.ones(1, int)
    return Wiring(
        np.zeros((2, 3)),
        np.zeros(2, int),
        np.zeros(2, bool),
        0 * unit_array,
        unit_array,
        weight * unit_array,
        delay_ms * unit_array,
    )


@pytest.fixture
def build_neuron_pair():
    """Return a function that builds the wiring of two neurons, with one synapse from neuron 0 to neuron 1."""
    return _build_neuron_pair
