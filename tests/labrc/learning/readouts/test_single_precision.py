import numpy as np
import pytest

import labrc
from labrc.learning.readouts.single_precision import solve_in_single


@pytest.mark.parametrize("nodes", [246, 600])
@pytest.mark.parametrize("snr_db", [30, 45, None])
def test_large_fit_at_each_snr_matches_double_precision(snr_db, nodes):
    inputs = np.random.default_rng(0).uniform(-1, 1, 3000)
    states = labrc.open_reservoir("ideal", nodes=nodes, snr_db=snr_db).run(inputs)
    targets = np.column_stack([np.roll(inputs, lag) for lag in np.random.default_rng(0).permutation(30)])
    train_data = states[100:2000], targets[100:2000]
    train_means = train_data[0].mean(axis=0), train_data[1].mean(axis=0)
    augmented_system = (
        np.vstack([train_data[0] - train_means[0], 1e-3 * np.eye(nodes)]),
        np.vstack([train_data[1] - train_means[1], np.zeros((nodes, 30))]),
    )
    exact_prediction = (states[2000:] - train_means[0]) @ np.linalg.lstsq(*augmented_system)[0] + train_means[1]
    predictions = labrc.fit_readout(*train_data, 1e-6).predict(states[2000:]), exact_prediction
    errors = [np.mean((prediction - targets[2000:]) ** 2, axis=0) for prediction in predictions]
    assert errors[0] == pytest.approx(errors[1], rel=5e-4)
    assert (solve_in_single(*train_data, *train_means, 1e-6) is None) == (snr_db is None)


@pytest.mark.parametrize(("snr_db", "rows", "ridge"), [(60, 2000, 1e-3), (50, 600, 1e-4)])
def test_large_fit_with_many_targets_matches_double_precision(snr_db, rows, ridge, monkeypatch):
    inputs = np.random.default_rng(0).uniform(-1, 1, 4300)
    states = labrc.open_reservoir("ideal", snr_db=snr_db).run(inputs)[300:]
    targets = np.column_stack([np.roll(inputs, lag) for lag in range(60)])[300:]

    def compute_errors():
        prediction = labrc.fit_readout(states[:rows], targets[:rows], ridge).predict(states[2000:])
        return np.mean((prediction - targets[2000:]) ** 2, axis=0)

    single_precision_errors = compute_errors()
    monkeypatch.setattr("labrc.learning.readouts.linear.solve_in_single", lambda *_: None)
    assert single_precision_errors == pytest.approx(compute_errors(), rel=3e-4)


def test_large_fit_with_nearly_equal_nodes_uses_double_precision():
    rng = np.random.default_rng(0)
    states, small_difference = rng.normal(size=(1000, 246)), rng.normal(size=1000)
    # only the last nodes are sampled, and they are well conditioned
    states[:, 1] = states[:, 0] + 1e-5 * small_difference
    assert np.abs(labrc.fit_readout(states, small_difference).predict(states) - small_difference).max() < 1e-3
