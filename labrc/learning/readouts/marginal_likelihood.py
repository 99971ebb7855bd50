"""A ridge fit for a series' changes, which are often unpredictable.

A few validation rows would then select the ridge at random. The marginal likelihood uses every row, and can select zero
weights.
"""

import numpy as np
from scipy.linalg import svd

from labrc.learning.readouts.linear import Readout, convert_to_matrices

_RIDGES = np.logspace(-14, 2, 65)  # relative to the largest squared singular value
_MIN_LOG_EVIDENCE = 2.0  # below this log likelihood ratio, the weights are set to 0


def fit_by_marginal_likelihood(features: np.ndarray, target_changes: np.ndarray) -> tuple[Readout, np.ndarray]:
    """Return the readout with the highest marginal likelihood, and each row's leave-one-out error."""
    x, y = convert_to_matrices(features, target_changes)
    row_count = len(x)
    left_vectors, singular_values, right_vectors = svd(x - x.mean(axis=0), full_matrices=False)
    centred_targets = y - y.mean(axis=0)
    projected_targets = left_vectors.T @ centred_targets
    total_squares = np.square(centred_targets).sum(axis=0) + 1e-300
    out_of_span_squares = (
        np.square(centred_targets - left_vectors @ projected_targets).sum(axis=0) + 1e-28 * total_squares
    )

    def compute_log_evidence(ridge: float) -> float:
        residual_squares = out_of_span_squares + (ridge / (singular_values**2 + ridge)) @ projected_targets**2
        return float(
            np.sum(
                -(row_count - 1) / 2 * np.log(residual_squares / total_squares + 1e-300)
                - np.log1p(singular_values**2 / ridge).sum() / 2
            )
        )

    ridge = max(_RIDGES * max(singular_values[0] ** 2, 1e-200), key=compute_log_evidence)
    weights = right_vectors.T @ ((singular_values / (singular_values**2 + ridge))[:, None] * projected_targets)
    leverage = 1 / row_count + left_vectors**2 @ (singular_values**2 / (singular_values**2 + ridge))
    drift = y.mean(axis=0)
    if compute_log_evidence(ridge) < _MIN_LOG_EVIDENCE:
        weights[:] = 0
        leverage[:] = 1 / row_count
        drift *= np.maximum(1 - total_squares / row_count**2 / (drift**2 + 1e-300), 0)  # the James-Stein estimate
    intercept = drift - x.mean(axis=0) @ weights
    leave_one_out_errors = (x @ weights + intercept - y) / (1 - leverage[:, None])
    shape = target_changes.shape[1:]
    return Readout(weights.reshape(-1, *shape), intercept.reshape(shape), float(ridge)), leave_one_out_errors.reshape(
        target_changes.shape
    )
