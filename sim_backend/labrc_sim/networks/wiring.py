"""The connectivity of a liquid state machine (Maass et al. 2002)."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

INHIBITORY_FRACTION = 0.2
# The probabilities are at zero distance, indexed by source type and target type (0 excitatory, 1 inhibitory).
_CONNECTION_PROBABILITY = np.array([[0.3, 0.2], [0.4, 0.1]])
_MEAN_WEIGHT = np.array([0.4, -1.6])  # in units of the neuron's unit_current
# These are the mean utilisation U and the depression and facilitation times D and F in ms, indexed as above.
_MEAN_DYNAMICS = np.array([[(0.5, 1100, 50), (0.05, 125, 1200)], [(0.25, 700, 20), (0.32, 144, 60)]])
# These factors scale the weights, because a dynamic synapse releases only a fraction of its weight per spike.
_DYNAMIC_SCALE = np.array([[12.0, 36.0], [9.0, 9.0]])


@dataclass(frozen=True)
class Wiring:
    """The neurons and synapses of a liquid. Synapses are sorted by source index."""

    positions: np.ndarray
    layer: np.ndarray
    is_inhibitory: np.ndarray
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    delays_ms: np.ndarray
    # Each row holds U, D and F of one synapse. The array is empty for static synapses.
    dynamics: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))


def build_wiring(
    neuron_count: int, layer_count: int, length_scale: float, coupling: float, seed: int, delay_ms: float = 1.0
) -> Wiring:
    """Return a random wiring in which the connection probability falls as exp(-(distance / length_scale)²).

    Synapses stay within a layer or go to the next layer. `delay_ms` is the delay per unit of grid distance.
    """
    from scipy.spatial import KDTree

    rng = np.random.default_rng([seed, 5])
    grid_size = math.ceil(neuron_count ** (1 / 3) - 1e-9)
    neuron_indices = np.arange(neuron_count)
    positions = np.column_stack(
        [neuron_indices % grid_size, neuron_indices // grid_size % grid_size, neuron_indices // grid_size**2]
    )
    layer_indices = neuron_indices * layer_count // neuron_count
    neuron_type = (rng.permutation(neuron_count) < round(INHIBITORY_FRACTION * neuron_count)).astype(int)
    neuron_pairs = KDTree(positions).query_pairs(2.5 * length_scale, output_type="ndarray").astype(np.int32)
    # KDTree returns the pairs in an unspecified order, so sort them to make the result reproducible.
    neuron_pairs = neuron_pairs[np.argsort(neuron_pairs[:, 0].astype(np.int64) * neuron_count + neuron_pairs[:, 1])]
    distances = np.sqrt(
        sum(
            np.square(axis_coordinates[neuron_pairs[:, 0]] - axis_coordinates[neuron_pairs[:, 1]])
            for axis_coordinates in positions.T
        )
    )
    distance_factor = np.exp(-((distances / length_scale) ** 2))
    connections = []
    for pair_sources, pair_targets in (neuron_pairs.T, neuron_pairs.T[::-1]):
        layer_step = layer_indices[pair_targets] - layer_indices[pair_sources]
        is_connected = (
            (
                rng.random(len(neuron_pairs))
                < _CONNECTION_PROBABILITY[neuron_type[pair_sources], neuron_type[pair_targets]] * distance_factor
            )
            & (layer_step >= 0)
            & (layer_step <= 1)
        )
        connections.append((pair_sources[is_connected], pair_targets[is_connected], distances[is_connected]))
    sources, targets, distances = map(np.concatenate, zip(*connections, strict=True))
    sort_order = np.argsort(sources, kind="stable")
    sources = sources[sort_order]
    targets = targets[sort_order]
    distances = distances[sort_order]
    weights = coupling * _MEAN_WEIGHT[neuron_type[sources]] * rng.gamma(4, 1 / 4, sources.size)
    return Wiring(positions, layer_indices, neuron_type == 1, sources, targets, weights, delay_ms * distances)


def add_dynamic_synapses(wiring: Wiring, seed: int) -> Wiring:
    """Return a copy of `wiring` with random U, D and F for each synapse.

    Each is Gaussian, with a standard deviation of half its mean. An out-of-range sample is replaced by a uniform one.
    """
    rng = np.random.default_rng([seed, 7])
    synapse_types = wiring.is_inhibitory[wiring.sources].astype(int), wiring.is_inhibitory[wiring.targets].astype(int)
    mean_dynamics = _MEAN_DYNAMICS[synapse_types]
    samples = rng.normal(mean_dynamics, mean_dynamics / 2)
    is_valid = (samples > 0) & (samples <= (1, np.inf, np.inf))
    dynamics = np.where(is_valid, samples, 2 * mean_dynamics * (1 - rng.random(mean_dynamics.shape)))
    return replace(wiring, weights=wiring.weights * _DYNAMIC_SCALE[synapse_types], dynamics=dynamics)
