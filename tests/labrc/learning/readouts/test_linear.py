import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import labrc

NODE_COUNT = 100


def make_noisy_states(row_count, seed):
    generator = np.random.default_rng(seed)
    sources = generator.normal(size=(row_count, 5))
    mixing_matrix = np.random.default_rng(0).normal(size=(5, NODE_COUNT))
    states = sources @ mixing_matrix + 0.3 * generator.normal(size=(row_count, NODE_COUNT))
    return states, sources[:, 0] + 0.3 * generator.normal(size=row_count)


def make_conditioned_data(rows, columns, condition_number, seed=0):
    rng, rank = np.random.default_rng(seed), min(rows, columns)
    left_vectors, right_vectors = (np.linalg.qr(rng.normal(size=(dimension, rank)))[0] for dimension in (rows, columns))
    return left_vectors * np.geomspace(1, 1 / condition_number, rank) @ right_vectors.T + 0.5, rng.normal(
        size=(rows, 3)
    )


@pytest.mark.parametrize("row_count", [95, 101, 110])
def test_fit_readout_rows_near_node_count_generalizes(row_count):
    states, targets = make_noisy_states(1000, seed=2)
    prediction = labrc.fit_readout(*make_noisy_states(row_count, seed=1)).predict(states)
    assert np.mean((prediction - targets) ** 2) < 0.2  # the targets' noise alone gives 0.09


def test_fit_readout_two_rows_per_node_uses_zero_ridge():
    assert labrc.fit_readout(*make_noisy_states(2 * NODE_COUNT, seed=1)).ridge == 0


def test_auto_ridge_on_noiseless_data_selects_zero():
    states = np.random.default_rng(1).normal(size=(60, 5)) * [1, 1, 1, 1e-6, 0]
    targets = states @ [1, 2, 3, 4e6, 0]
    readout = labrc.fit_readout(states[:40], targets[:40], "auto", (states[40:], targets[40:]))
    assert readout.ridge == 0 and readout.weights == pytest.approx([1, 2, 3, 4e6, 0], abs=1e-3)


@given(st.sampled_from([(80, 20), (15, 40)]), st.floats(0, 9), st.sampled_from([0, 1e-14, 1e-3]))
def test_fit_readout_at_any_conditioning_matches_svd_solution(shape, log_condition, ridge):
    states, targets = make_conditioned_data(*shape, 10**log_condition)
    centred_states, centred_targets = states - states.mean(axis=0), targets - targets.mean(axis=0)
    left_vectors, singular_values, right_vectors = np.linalg.svd(centred_states, full_matrices=False)
    is_resolved = singular_values > 1e-12
    expected = (
        right_vectors[is_resolved].T
        * (singular_values[is_resolved] / (singular_values[is_resolved] ** 2 + ridge))
        @ left_vectors[:, is_resolved].T
        @ centred_targets
    )
    readout = labrc.fit_readout(states, targets, ridge)
    np.testing.assert_allclose(readout.predict(states), centred_states @ expected + targets.mean(axis=0), atol=1e-4)
    assert np.linalg.norm(readout.weights - expected) < 1e-3 * np.linalg.norm(expected)


def test_fit_readout_with_identical_nodes_splits_weight_equally():
    inputs = np.random.default_rng(0).normal(size=500)
    readout = labrc.fit_readout(np.column_stack([inputs, inputs, np.full(500, 0.7)]), 2 * inputs + 1)
    np.testing.assert_allclose([*readout.weights, readout.intercept], [1, 1, 0, 1], atol=1e-9)


@pytest.mark.parametrize("rows", [50, 70])
def test_fit_readout_with_auto_ridge_minimizes_validation_error(rows):
    rng = np.random.default_rng(1)
    states, weights = rng.normal(size=(400, 60)), rng.normal(size=60)
    targets = states @ weights + 4 * rng.normal(size=400)
    train_data, validation_data = (states[:rows], targets[:rows]), (states[rows:], targets[rows:])

    def compute_error(readout):
        return np.mean((readout.predict(validation_data[0]) - validation_data[1]) ** 2)

    selected_readout = labrc.fit_readout(*train_data, "auto", validation_data)
    assert compute_error(selected_readout) < 1.03 * min(
        compute_error(labrc.fit_readout(*train_data, ridge)) for ridge in np.logspace(-3, 3, 40)
    )
    np.testing.assert_allclose(
        selected_readout.weights, labrc.fit_readout(*train_data, selected_readout.ridge).weights, atol=1e-9
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((5, 2)), np.ones(4)), "shaped"),
        ((np.full((5, 2), np.nan), np.ones(5)), "finite"),
        ((np.ones((5, 2)), np.ones(5), "auto"), "validation"),
        ((np.ones((5, 2)), np.ones(5), -1), "zero or more"),
    ],
)
def test_fit_readout_with_invalid_arguments_raises(arguments, message):
    with pytest.raises(labrc.InputError, match=message):
        labrc.fit_readout(*arguments)
