import numpy as np
import pytest

from labrc.learning.readouts.ridge_loss import compute_ridge_loss


@pytest.mark.parametrize(("rows", "columns"), [(200, 6), (20, 30)])
def test_ridge_loss_gradient_matches_finite_difference(rows, columns):
    rng = np.random.default_rng(0)
    features, direction = rng.normal(size=(2, rows, columns))
    targets = rng.normal(size=(rows, 3))
    feature_gradient = compute_ridge_loss(features.copy(), targets, 0.3)[1]
    direction += feature_gradient / feature_gradient.std()  # otherwise single-precision rounding hides the derivative
    direction -= direction.mean(axis=0)
    losses = [compute_ridge_loss(features + step_size * direction, targets, 0.3)[0] for step_size in (-0.003, 0.003)]
    directional_derivative = np.sum(feature_gradient * direction)
    assert directional_derivative == pytest.approx((losses[1] - losses[0]) / 0.006, rel=0.01)
