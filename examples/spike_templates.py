"""Classify jittered spike patterns by the template that they were generated from (Maass et al. 2002).

The readout uses only the end of each pattern: the liquid's state or, as a baseline, the equally filtered input.
"""

import numpy as np

import labrc

TEMPLATE_COUNT = 10
FIBRE_COUNT = 4
RATE_HZ = 30
LENGTH_MS = 200
JITTER_MS = 4
PAUSE_MS = 100
BIN_MS = 20


def generate_patterns(pattern_count, rng):
    """Return spike counts shaped (patterns, bins, fibres), and each pattern's template index. A pause precedes each."""
    spike_count = RATE_HZ * LENGTH_MS * FIBRE_COUNT // 1000
    times_ms = rng.uniform(0, LENGTH_MS, (TEMPLATE_COUNT, spike_count))
    fibre_indices = rng.integers(FIBRE_COUNT, size=(TEMPLATE_COUNT, spike_count))
    labels = rng.integers(TEMPLATE_COUNT, size=pattern_count)
    edges_ms = np.arange(-PAUSE_MS, LENGTH_MS + 1, BIN_MS)
    jittered_ms = times_ms[labels] + rng.normal(0, JITTER_MS, (pattern_count, spike_count))
    bin_edges = edges_ms, np.arange(FIBRE_COUNT + 1)
    spike_counts = [
        np.histogram2d(*pattern, bin_edges)[0] for pattern in zip(jittered_ms, fibre_indices[labels], strict=True)
    ]
    return np.array(spike_counts), labels


def compute_accuracy(features, labels):
    """Train on the first half, select the ridge on the next quarter, and return the accuracy on the last quarter."""
    train_stop = len(labels) // 2
    test_start = 3 * len(labels) // 4
    targets = np.eye(TEMPLATE_COUNT)[labels]
    validation_data = features[train_stop:test_start], targets[train_stop:test_start]
    readout = labrc.fit_readout(features[:train_stop], targets[:train_stop], "auto", validation_data)
    return np.mean(readout.predict(features[test_start:]).argmax(axis=1) == labels[test_start:])


def compare_accuracies(seed=0, **settings):
    """Return the accuracies of readouts on the liquid's state and on the filtered input."""
    spike_counts, labels = generate_patterns(1200, np.random.default_rng(seed))
    with labrc.open_reservoir("liquid", seed=seed, **settings) as liquid:
        states = liquid.run(spike_counts.reshape(-1, FIBRE_COUNT)).reshape(
            len(spike_counts), spike_counts.shape[1], -1
        )[:, -1]
        decay_weights = np.exp(-BIN_MS * np.arange(spike_counts.shape[1])[::-1] / liquid.settings.filter_ms)
    return compute_accuracy(states, labels), compute_accuracy(decay_weights @ spike_counts, labels)


if __name__ == "__main__":
    print("liquid {:.1%}, input only {:.1%}".format(*compare_accuracies(coding="spikes")))
