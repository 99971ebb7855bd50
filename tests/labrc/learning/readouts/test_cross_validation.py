import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import labrc
from labrc.learning.readouts.cross_validation import _Smoother


@pytest.mark.parametrize("row_count", [49, 51, 53])
def test_leave_one_out_as_many_rows_as_nodes_beats_mean(row_count):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=row_count)
    states = signal[:, None] + rng.normal(size=(row_count, 50))
    targets = signal + 0.3 * rng.normal(size=row_count)
    assert np.mean((labrc.leave_one_out(states, targets) - targets) ** 2) < 0.4 * targets.var()


def test_leave_one_out_with_vector_target_matches_matrix_column():
    states, target = np.random.default_rng(0).normal(size=(2, 30, 4))
    prediction = labrc.leave_one_out(states, target[:, 0], 0.1)
    assert prediction == pytest.approx(labrc.leave_one_out(states, target, 0.1)[:, 0])


@given(
    shape=st.sampled_from([(30, 5), (20, 19), (12, 40)]),
    ridge=st.sampled_from([0, 1e-3]),
    has_duplicate_row=st.booleans(),
)
def test_leave_one_out_with_fixed_ridge_equals_refitting(shape, ridge, has_duplicate_row):
    rng = np.random.default_rng(0)
    states, targets = rng.normal(size=shape), rng.normal(size=(shape[0], 3))
    if has_duplicate_row:
        states[1] = states[0]
    refitted_predictions = [
        labrc.fit_readout(np.delete(states, row_index, 0), np.delete(targets, row_index, 0), ridge).predict(
            states[row_index : row_index + 1]
        )[0]
        for row_index in range(len(states))
    ]
    np.testing.assert_allclose(labrc.leave_one_out(states, targets, ridge), refitted_predictions, atol=1e-7)


def test_leave_one_out_with_auto_ridge_excludes_held_out_row():
    rng = np.random.default_rng(1)
    states = rng.normal(size=(15, 8))
    targets = states[:, :2] + rng.normal(size=(15, 2))
    for row_index, prediction in enumerate(labrc.leave_one_out(states, targets, "auto")):
        train_states, train_targets = np.delete(states, row_index, 0), np.delete(targets, row_index, 0)
        ridge = min(
            _Smoother(states).ridges,
            key=lambda ridge: np.square(labrc.leave_one_out(train_states, train_targets, ridge) - train_targets).sum(),
        )
        np.testing.assert_allclose(
            prediction,
            labrc.fit_readout(train_states, train_targets, ridge).predict(states[row_index : row_index + 1])[0],
            atol=1e-6,
        )
