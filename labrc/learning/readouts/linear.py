"""The linear readout: least squares with an intercept, for any number of targets in one solve."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas, lapack, lstsq, qr_multiply, svd

from labrc.learning.readouts.single_precision import solve_in_single
from labrc_drivers import InputError

# The Gram matrix squares the condition number. Above this reciprocal condition its solution keeps five digits or more.
_SAFE_GRAM_RCOND = 1e-11
_RIDGE_GRID = np.logspace(-24, 0, 49)  # relative to the largest squared singular value
MIN_ROWS_PER_NODE = 2  # least squares multiplies the noise variance by rows / (rows - nodes), which is 2 here
_HOLDOUT_STRIDE = 5


@dataclass(frozen=True)
class Readout:
    """prediction = states @ weights + intercept

    Parameters
    ----------
    weights
        Shaped (nodes,) or (nodes, m).
    intercept
        A number, or shaped (m,).
    ridge
        The penalty that it was fitted with.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> labrc.Readout(np.array([1.0, 2.0]), np.array(0.5)).predict([[1, 1], [0, 2]]).tolist()
    [3.5, 4.5]
    """

    weights: np.ndarray
    intercept: np.ndarray
    ridge: float = 0.0

    def __repr__(self) -> str:
        return f"Readout(weights shaped {np.shape(self.weights)}, ridge={self.ridge:.3g})"

    def predict(self, states: ArrayLike) -> np.ndarray:
        """Return predictions shaped (N,) or (N, m) for `states` shaped (N, nodes)."""
        states = np.asarray(states, dtype=float)
        if states.ndim != 2 or states.shape[1] != len(self.weights):
            raise InputError(f"this readout takes states shaped (N, {len(self.weights)}), not {states.shape}")
        prediction = _multiply_matrices(states, self.weights.reshape(len(self.weights), -1))
        prediction += self.intercept
        return prediction.reshape(len(states), *self.weights.shape[1:])


def fit_readout(
    states: ArrayLike,
    targets: ArrayLike,
    ridge: float | str | None = None,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
) -> Readout:
    """Fit a linear readout, which minimises |targets - prediction|² + ridge × |weights|².

    The normal equations are used only where they are well conditioned; otherwise an SVD keeps small singular values.
    A large fit of noisy states is made in single precision, checked, and refined if necessary. Scores stay within 0.05 %.

    Parameters
    ----------
    states
        Shaped (N, nodes).
    targets
        Shaped (N,) or (N, m).
    ridge
        Zero gives the Moore-Penrose solution. "auto" takes the one with the least squared error on `validation`,
        and zero is among its candidates. The default is zero with at least two rows for each node. With fewer, zero
        would fit the noise, so the ridge is chosen on `validation`, or else on every fifth row.
    validation
        A pair (states, targets) of other rows.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> states = np.random.default_rng(0).normal(size=(500, 3))
    >>> targets = states @ [1.0, -2.0, 0.5] + 3
    >>> labrc.fit_readout(states, targets).weights.round(6).tolist()
    [1.0, -2.0, 0.5]
    """
    x, y = convert_to_matrices(states, targets)
    x_mean = x.mean(axis=0)
    y_mean = y.mean(axis=0)
    if not (np.isfinite(x_mean).all() and np.isfinite(y_mean).all()):
        raise InputError("states and targets must be finite numbers")
    if ridge is None:
        ridge = _choose_default_ridge(x, y, validation)
    if ridge == "auto":
        if validation is None:
            raise InputError('ridge="auto" needs validation data: pass validation=(states, targets)')
        validation_x, validation_y = convert_to_matrices(*validation)
        if (validation_x.shape[1], validation_y.shape[1]) != (x.shape[1], y.shape[1]) or not np.isfinite(
            validation_x.sum() + validation_y.sum()
        ):
            raise InputError("validation data must be finite, with as many nodes and targets as the training data")
        ridge, weights = _choose_ridge(x - x_mean, y - y_mean, validation_x - x_mean, validation_y - y_mean, x_mean)
    elif isinstance(ridge, str) or not 0 <= ridge < np.inf:
        raise InputError(f'ridge must be zero or more, or "auto", not {ridge!r}')
    else:
        single_precision_weights = solve_in_single(x, y, x_mean, y_mean, ridge)
        weights = (
            _solve_ridge(x - x_mean, y - y_mean, ridge, x_mean)
            if single_precision_weights is None
            else single_precision_weights
        )
    intercept = y_mean - np.einsum("n,nt", x_mean, weights)
    shape = np.shape(targets)[1:]
    return Readout(weights.reshape(-1, *shape), intercept.reshape(shape), float(ridge))


def _choose_default_ridge(x: np.ndarray, y: np.ndarray, validation: tuple[ArrayLike, ArrayLike] | None) -> float | str:
    row_count, node_count = x.shape
    if row_count >= MIN_ROWS_PER_NODE * node_count:
        return 0.0
    if validation is not None:
        return "auto"
    if row_count < 2 * _HOLDOUT_STRIDE:  # too few rows for a validation split
        return 0.0
    is_held_out = np.arange(row_count) % _HOLDOUT_STRIDE == 0
    return fit_readout(x[~is_held_out], y[~is_held_out], "auto", (x[is_held_out], y[is_held_out])).ridge


def convert_to_matrices(states: ArrayLike, targets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    x = np.asarray(states, dtype=float, order="C")
    y = np.asarray(targets, dtype=float)
    if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y) or not x.size or not y.size:
        raise InputError(
            f"states shaped (N, nodes) need targets shaped (N,) or (N, targets), not {x.shape} and {y.shape}"
        )
    return x, np.ascontiguousarray(y.reshape(len(y), -1))


def _multiply_matrices(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return a @ b through SciPy's BLAS.

    NumPy has a separate BLAS, and two thread pools would contend for the cores.
    """
    return blas.dgemm(1.0, b.T, a.T).T


def _compute_gram(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower triangle of xᵀx, and xᵀy."""
    return blas.dsyrk(1.0, x.T, lower=True), blas.dgemm(1.0, x.T, y.T, trans_b=True)


def _solve_ridge(x: np.ndarray, y: np.ndarray, ridge: float, x_mean: np.ndarray) -> np.ndarray:
    if x.shape[0] > x.shape[1]:
        weights = _solve_by_cholesky(*_compute_gram(x, y), ridge)
    else:  # the same solution from the smaller matrix; centring has made it singular unless there is a ridge
        dual_weights = _solve_by_cholesky(blas.dsyrk(1.0, x.T, trans=True, lower=True), y, ridge) if ridge else None
        weights = None if dual_weights is None else blas.dgemm(1.0, x.T, dual_weights)
    if weights is not None:
        return weights
    return _Spectrum.from_svd(x, y).compute_weights(ridge) if ridge else _solve_by_pseudo_inverse(x, y, x_mean)


def _solve_by_cholesky(gram: np.ndarray, moments: np.ndarray, ridge: float) -> np.ndarray | None:
    """Return the ridge solution, or None if `gram` is too ill-conditioned. `gram` is overwritten."""
    gram[np.diag_indices_from(gram)] += ridge
    trace = gram.trace()  # bounds the largest eigenvalue
    cholesky_factor, lapack_status = lapack.dpotrf(gram, lower=True, overwrite_a=True, clean=False)
    if lapack_status or (
        ridge <= _SAFE_GRAM_RCOND * trace and lapack.dpocon(cholesky_factor, trace, uplo="L")[0] <= _SAFE_GRAM_RCOND
    ):
        return None
    return lapack.dpotrs(cholesky_factor, moments, lower=True)[0]


def _estimate_rounding_floor(x: np.ndarray, x_mean: np.ndarray) -> float:
    """Return the largest singular value that rounding errors could produce. It scales with the uncentred states."""
    return float(4 * np.finfo(float).eps * np.sqrt(np.einsum("nd,nd", x, x) + len(x) * np.square(x_mean).sum()))


def _solve_by_pseudo_inverse(x: np.ndarray, y: np.ndarray, x_mean: np.ndarray) -> np.ndarray:
    """Return the minimum-norm solution, dropping only the singular values below the rounding floor."""
    x = x - x.mean(axis=0)  # remove the rounding error of the first centring
    squared_row_norms = np.einsum("nd,nd->n", x, x)
    rounding_floor = _estimate_rounding_floor(x, x_mean)
    if squared_row_norms.sum() <= rounding_floor**2:
        return np.zeros((x.shape[1], y.shape[1]))
    max_norm_row = x[squared_row_norms.argmax()]
    max_singular_value = np.linalg.norm(np.einsum("nd,d", x, max_norm_row)) / np.linalg.norm(
        max_norm_row
    )  # an estimate
    return lstsq(x, y, cond=rounding_floor / max_singular_value, check_finite=False, overwrite_a=True)[0]


@dataclass(frozen=True)
class _Spectrum:
    """xᵀx = basis × diag(squares) × basisᵀ, with `moments` = basisᵀ xᵀy. Each ridge then needs one matrix product."""

    basis: np.ndarray
    squares: np.ndarray
    moments: np.ndarray

    @classmethod
    def from_svd(cls, x: np.ndarray, y: np.ndarray) -> _Spectrum:
        node_count = x.shape[1]
        if node_count < len(x) // 2:  # the R factor of [x, y] has the same solutions, in fewer rows
            augmented_matrix = np.empty((len(x), node_count + y.shape[1]), order="F")
            augmented_matrix[:, :node_count] = x
            augmented_matrix[:, node_count:] = y
            triangular_factor = np.triu(
                lapack.dgeqrt(min(32, node_count), augmented_matrix, overwrite_a=True)[0][:node_count]
            )
            x = triangular_factor[:, :node_count]
            y = triangular_factor[:, node_count:]
        left_vectors, singular_values, right_vectors = svd(x, full_matrices=False, check_finite=False)
        return cls(
            right_vectors.T, singular_values**2, singular_values[:, None] * _multiply_matrices(left_vectors.T, y)
        )

    @classmethod
    def from_gram_or_svd(cls, x: np.ndarray, y: np.ndarray) -> _Spectrum:
        if x.shape[0] > x.shape[1]:
            gram, moments = _compute_gram(x, y)
            eigenvalues, basis, lapack_status = lapack.dsyevd(gram, lower=True)
            if not lapack_status and eigenvalues[0] > _SAFE_GRAM_RCOND * eigenvalues[-1]:
                return cls(basis, eigenvalues, _multiply_matrices(basis.T, moments))
        return cls.from_svd(x, y)

    def truncate_below(self, rounding_floor: float) -> _Spectrum:
        """Drop the singular values up to `rounding_floor`, so that a ridge of 0 gives the pseudo-inverse."""
        is_resolved = self.squares > rounding_floor**2
        return _Spectrum(self.basis[:, is_resolved], self.squares[is_resolved], self.moments[is_resolved])

    def shrink_moments(self, ridge: float) -> np.ndarray:
        return self.moments / (self.squares + ridge)[:, None]

    def compute_weights(self, ridge: float) -> np.ndarray:
        return _multiply_matrices(self.basis, self.shrink_moments(ridge))


def _choose_ridge(
    x: np.ndarray, y: np.ndarray, validation_x: np.ndarray, validation_y: np.ndarray, x_mean: np.ndarray
) -> tuple[Any, np.ndarray]:
    rounding_floor = _estimate_rounding_floor(x, x_mean)
    x -= x.mean(axis=0)  # remove the rounding error of the first centring
    spectrum = _Spectrum.from_gram_or_svd(x, y).truncate_below(rounding_floor)
    if not spectrum.squares.size:
        return 0.0, np.zeros((x.shape[1], y.shape[1]))
    ridges = _RIDGE_GRID * spectrum.squares.max()
    # smaller ridges are equivalent to 0
    ridges = np.append(0.0, ridges[ridges >= 1e-3 * spectrum.squares.min()])
    rotated_states = _multiply_matrices(validation_x, spectrum.basis)
    # QR reduces the row count, and changes the errors only by a constant
    if y.shape[1] > 4 and len(rotated_states) > 2 * rotated_states.shape[1]:
        validation_y, rotated_states = qr_multiply(rotated_states, validation_y.T)
        validation_y = validation_y.T
    validation_errors = []
    for ridge_batch in np.array_split(
        ridges, min(max(y.shape[1], 4), ridges.size)
    ):  # several ridges share each product
        predictions = _multiply_matrices(
            rotated_states, np.hstack([spectrum.shrink_moments(ridge) for ridge in ridge_batch])
        )
        residuals = predictions.reshape(len(validation_y), ridge_batch.size, -1) - validation_y[:, None]
        validation_errors.append(np.einsum("nrt,nrt->r", residuals, residuals))
    ridge = ridges[np.concatenate(validation_errors).argmin()]
    return ridge, spectrum.compute_weights(ridge)
