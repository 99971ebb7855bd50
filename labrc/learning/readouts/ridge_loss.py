"""The loss of the optimal linear readout, and its gradient with respect to the features.

Detection noise of variance σ² in each of N rows acts on that readout as a ridge of N σ², so no noise is sampled.
"""

import numpy as np

_MIN_RIDGE = 1e-11  # relative to the features' sum of squares; below it, rounding errors dominate
_SINGLE_PRECISION_RIDGE = 1e-6
_MIN_ROWS_PER_WEIGHT = 4  # with fewer rows, a readout interpolates any features
_RIDGE_WITH_FEW_ROWS = 1e-4


def compute_ridge_loss(features: np.ndarray, targets: np.ndarray, noise_variance: float) -> tuple[float, np.ndarray]:
    """Return the mean NMSE over `targets` at `noise_variance`, and its gradient.

    `targets` is shaped (rows, m), and `features` is overwritten.
    """
    row_count, feature_count = features.shape
    features -= features.mean(axis=0)
    sum_of_squares = float(np.einsum("nd,nd", features, features))
    target_stds = targets.std(axis=0)
    targets = (targets - targets.mean(axis=0)) / np.where(target_stds > 0, target_stds, 1)
    ridge = max(row_count * noise_variance, _MIN_RIDGE * sum_of_squares, 1e-30)
    if row_count < _MIN_ROWS_PER_WEIGHT * feature_count:
        return _compute_holdout_loss(features, targets, max(ridge, _RIDGE_WITH_FEW_ROWS * sum_of_squares) / 2)
    dtype = np.float32 if ridge > _SINGLE_PRECISION_RIDGE * sum_of_squares else np.float64
    x: np.ndarray = features.astype(dtype, copy=False)
    y: np.ndarray = targets.astype(dtype, copy=False)
    weights: np.ndarray = np.linalg.solve(x.T @ x + ridge * np.eye(feature_count), x.T @ y).astype(dtype)
    residuals = x @ weights - y
    loss = (np.einsum("nm,nm", residuals, residuals) + ridge * np.einsum("dm,dm", weights, weights)) / y.size
    # The weights are at a minimum of that loss, so their own change adds nothing to its derivative.
    return float(loss), residuals @ (2 / y.size * weights.T)


def _compute_holdout_loss(x: np.ndarray, y: np.ndarray, ridge: float) -> tuple[float, np.ndarray]:
    """Train on the even rows and score the odd rows. The dual problem is solved, because the rows are few."""
    training_x, holdout_x = x[::2], x[1::2]
    inverse_gram = np.linalg.inv(training_x @ training_x.T + ridge * np.eye(len(training_x)))
    dual_weights = inverse_gram @ y[::2]
    weights = training_x.T @ dual_weights
    residuals = holdout_x @ weights - y[1::2]
    error_gradient = 2 / residuals.size * residuals
    weight_gradient = holdout_x.T @ error_gradient
    dual_gradient = inverse_gram @ (training_x @ weight_gradient)
    gradient = np.empty_like(x)
    gradient[1::2] = error_gradient @ weights.T
    gradient[::2] = dual_weights @ (weight_gradient - training_x.T @ dual_gradient).T - dual_gradient @ weights.T
    return float(np.mean(residuals**2)), gradient
