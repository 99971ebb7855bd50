"""A large ridge fit in single precision, which is twice as fast, for states that noise keeps well conditioned."""

import math

import numpy as np
from scipy.linalg import blas, eigvalsh, lapack

_MIN_NODE_COUNT = 200  # with fewer nodes, the checks cost as much time as single precision saves
_SAMPLED_NODES = 48
_SAMPLED_ROWS = 200
_INVERSE_ITERATIONS = 3
_MAX_WEIGHT_ERROR = 0.02  # relative to the weights
_MAX_SCORE_CHANGE = 1e-4  # a standard deviation, relative to the squared error on held-out rows
# The excess is the relative increase in squared error due to rounding. Refinement reduces it to about its square.
_REFINABLE_EXCESS = 2e-3
_PROBE_COUNT = 8
# the maximum rounding of an error computed from the Gram matrix, relative to the target's sum of squares
_GRAM_ERROR_FRACTION = 1e-5
_MEAN_SQUARE_RANGE = (1e-16, 1e16)  # within this range, products neither underflow nor overflow


def solve_in_single(
    x: np.ndarray, y: np.ndarray, x_mean: np.ndarray, y_mean: np.ndarray, ridge: float
) -> np.ndarray | None:
    """Return the ridge weights for the centred `x` and `y`, or None if double precision is needed."""
    row_count, node_count = x.shape
    is_large = node_count >= _MIN_NODE_COUNT and row_count >= 2 * node_count >= 4 * y.shape[1]
    if not (is_large and _is_sample_well_conditioned(x, x_mean, ridge)):
        return None
    augmented_matrix = np.empty((row_count, node_count + y.shape[1]), np.float32)
    np.subtract(x, x_mean, out=augmented_matrix[:, :node_count], casting="same_kind")
    np.subtract(y, y_mean, out=augmented_matrix[:, node_count:], casting="same_kind")
    gram = blas.ssyrk(1.0, augmented_matrix.T, lower=True)
    target_squares = gram.diagonal()[node_count:]
    if not (
        (_MEAN_SQUARE_RANGE[0] < target_squares / row_count) & (target_squares / row_count < _MEAN_SQUARE_RANGE[1])
    ).all():
        return None
    eigenvalue_error = _estimate_eigenvalue_error(node_count, gram.diagonal()[:node_count].mean(dtype=float))
    gram[np.diag_indices(node_count)] += ridge
    cholesky_factor, lapack_status = lapack.spotrf(gram[:node_count, :node_count], lower=True, clean=False)
    min_eigenvalue = 0.0 if lapack_status else _estimate_min_eigenvalue(cholesky_factor)
    if not eigenvalue_error < _MAX_WEIGHT_ERROR * min_eigenvalue:
        return None
    weights = lapack.spotrs(cholesky_factor, gram[node_count:, :node_count].T, lower=True)[0]
    explained_squares = np.einsum(
        "dm,dm->m", weights, gram[node_count:, :node_count].T + np.float32(ridge) * weights, dtype=float
    )
    min_errors = (1 - _GRAM_ERROR_FRACTION) * target_squares - explained_squares
    # On held-out rows the weight error has a first-order effect, through sampling noise and the ridge's bias.
    negligible_excess = _MAX_SCORE_CHANGE**2 / (8 / row_count + 4 * min(ridge / min_eigenvalue, 1) / node_count)
    targets_to_refine = np.flatnonzero(
        ~(
            _estimate_refinement_gains(augmented_matrix, cholesky_factor, weights, ridge)
            < negligible_excess * min_errors
        )
    )
    refined_weights = weights.astype(float)
    if targets_to_refine.size:
        correction, excess_loss = _compute_refinement(
            augmented_matrix, cholesky_factor, weights, ridge, targets_to_refine
        )
        if not excess_loss.max() < _REFINABLE_EXCESS:
            return None
        refined_weights[:, targets_to_refine] += correction
    return refined_weights


def _estimate_refinement_gains(
    augmented_matrix: np.ndarray, cholesky_factor: np.ndarray, weights: np.ndarray, ridge: float
) -> np.ndarray:
    """Estimate how much refinement would reduce each target's squared error, from its gradient in random directions."""
    node_count, target_count = weights.shape
    if target_count <= _PROBE_COUNT:  # refining every target costs no more than probing
        return np.full(target_count, np.inf)
    probe_vectors = np.random.default_rng(0).standard_normal((node_count, _PROBE_COUNT), dtype=np.float32)
    probe_directions = blas.strsm(1.0, cholesky_factor, probe_vectors, lower=True, trans_a=True)
    prediction_changes = _multiply_matrices(
        augmented_matrix.T, np.pad(probe_directions, [(0, target_count), (0, 0)]), transposed=True
    )
    inner_products = _multiply_matrices(augmented_matrix.T, prediction_changes)
    gradients = inner_products[node_count:] - _multiply_matrices(
        weights, inner_products[:node_count] + np.float32(ridge) * probe_directions, transposed=True
    )
    return np.square(gradients, dtype=float).mean(axis=1)


def _compute_refinement(
    augmented_matrix: np.ndarray, cholesky_factor: np.ndarray, weights: np.ndarray, ridge: float, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the correction to the weights of `targets`, and the excess that it removes from each.

    It uses the rows of `augmented_matrix` directly, so the Gram matrix's rounding errors do not affect it.
    """
    node_count, target_count = weights.shape
    residual_map = np.vstack([-weights, np.eye(target_count, dtype=np.float32)])[:, targets]
    residuals = _multiply_matrices(augmented_matrix.T, residual_map, transposed=True)
    gradients = _multiply_matrices(augmented_matrix.T, residuals)[:node_count] - np.float32(ridge) * weights[:, targets]
    correction = lapack.spotrs(cholesky_factor, gradients, lower=True)[0]
    error_reduction = np.einsum("dm,dm->m", correction, gradients, dtype=float)
    return correction, error_reduction / (np.einsum("nm,nm->m", residuals, residuals, dtype=float) + 1e-300)


def _multiply_matrices(a: np.ndarray, b: np.ndarray, transposed: bool = False) -> np.ndarray:
    """Return a @ b, or aᵀ @ b if `transposed`. For one column, the matrix-vector routine is several times faster."""
    if b.shape[1] == 1:
        return blas.sgemv(1.0, a, b[:, 0], trans=transposed)[:, None]
    return blas.sgemm(1.0, a, b, trans_a=transposed)


def _estimate_eigenvalue_error(node_count: int, mean_eigenvalue: float) -> float:
    """Return the error that single precision causes in an eigenvalue of the Gram matrix."""
    return float(np.finfo(np.float32).eps) * math.sqrt(node_count) * mean_eigenvalue


def _estimate_min_eigenvalue(cholesky_factor: np.ndarray) -> float:
    """Return an upper bound on the smallest eigenvalue of the matrix whose Cholesky factor is `cholesky_factor`.

    Inverse iteration converges quickly if that eigenvalue is isolated.
    """
    vector = np.random.default_rng(0).standard_normal(len(cholesky_factor), dtype=np.float32)
    for _ in range(_INVERSE_ITERATIONS):
        vector /= blas.snrm2(vector)
        vector = blas.strsv(cholesky_factor, blas.strsv(cholesky_factor, vector, lower=True), lower=True, trans=1)
    return 1 / blas.snrm2(vector)


def _is_sample_well_conditioned(x: np.ndarray, x_mean: np.ndarray, ridge: float) -> bool:
    """Estimate the eigenvalues' noise floor from a sample of `x`, only to skip a fit that would be rejected."""
    row_count, node_count = x.shape
    sampled_states = x[:: max(row_count // _SAMPLED_ROWS, 1), -_SAMPLED_NODES:] - x_mean[-_SAMPLED_NODES:]
    variances = eigvalsh(blas.dsyrk(1 / len(sampled_states), sampled_states.T, lower=True), check_finite=False)
    if not (_MEAN_SQUARE_RANGE[0] < variances.mean() < _MEAN_SQUARE_RANGE[1] and ridge < _MEAN_SQUARE_RANGE[1]):
        return False
    noise_variance = max(variances[0], 0) / _compute_min_noise_eigenvalue(*sampled_states.shape)
    min_eigenvalue = row_count * noise_variance * _compute_min_noise_eigenvalue(row_count, node_count) + ridge
    return bool(
        _estimate_eigenvalue_error(node_count, row_count * variances.mean()) < _MAX_WEIGHT_ERROR * min_eigenvalue
    )


def _compute_min_noise_eigenvalue(row_count: int, column_count: int) -> float:
    """Return the smallest eigenvalue of the sample covariance of unit-variance white noise (Marchenko-Pastur)."""
    return (1 - math.sqrt(column_count / row_count)) ** 2
