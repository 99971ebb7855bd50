import numpy as np
import pytest

import labrc

INPUTS = np.random.default_rng(0).uniform(-1, 1, (400, 2))
ACTIVATIONS = {
    "tanh": np.tanh,
    "sigmoid": lambda u: 1 / (1 + np.exp(-u)),
    "sin2": lambda u: 0.9 * np.sin(u + 0.4 * np.pi) ** 2,
}


@pytest.mark.parametrize("topology", ["random", "ring", "chain", "none"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("gamma", "leak"), [(0.3, 1.0), (12.0, 0.4)])
def test_run_same_weights_matches_reservoirpy(topology, activation, gamma, leak):
    reservoirpy_nodes = pytest.importorskip("reservoirpy.nodes")
    network = labrc.open_reservoir(
        "network", nodes=50, topology=topology, activation=activation, leak=leak, gamma=gamma
    )
    mask = gamma * network.mask(2)
    reference_network = reservoirpy_nodes.Reservoir(
        W=network.weights, Win=mask[:, :2], bias=mask[:, 2], lr=leak, activation=ACTIVATIONS[activation]
    )
    np.testing.assert_allclose(network.run(INPUTS), reference_network.run(INPUTS), atol=1e-12, rtol=0)


@pytest.mark.parametrize(("nodes", "connections"), [(1, 10), (60, 10), (400, 10), (400, 2), (400, 1)])
def test_weights_random_topology_have_requested_spectral_radius(nodes, connections):
    weights = labrc.open_reservoir("network", nodes=nodes, connections=connections, spectral_radius=0.7).weights
    assert np.abs(np.linalg.eigvals(weights.toarray())).max() == pytest.approx(0.7, rel=1e-5)


def test_ring_topology_equals_delay_loop_except_for_one_delayed_link():
    loop = labrc.open_reservoir("ideal", nodes=100)
    ring_network = labrc.open_reservoir("network", nodes=100, topology="ring", activation="sin2", spectral_radius=1)
    states, drive = loop.run(INPUTS), loop.drive(INPUTS)
    feedback = states[1:-1] @ ring_network.weights.T
    feedback[:, 0] = states[:-2, -1]
    np.testing.assert_allclose(states[2:], ACTIVATIONS["sin2"](drive[2:] + feedback), atol=1e-12)
    max_differences = np.abs(ring_network.run(INPUTS) - states)[150:].max(axis=0)
    assert max_differences[0] > 0.01 and max_differences[-1] < 1e-9
