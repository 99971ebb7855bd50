"""Prediction of each row by a readout that was not trained on it."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import svd

from labrc.learning.readouts.linear import MIN_ROWS_PER_NODE, convert_to_matrices, fit_readout
from labrc_drivers import InputError

_RIDGES = np.logspace(-10, 0, 21)  # relative to the largest squared singular value
_NOMINAL_NESTED_ROW_COUNT = 2000
_MAX_NESTED_ROW_COUNT = _NOMINAL_NESTED_ROW_COUNT * 1.25
_MIN_NESTED_ROW_COUNT = 3  # two rows are left out at a time
_INNER_FOLDS = 5


class _Smoother:
    """Closed-form leave-one-out.

    If a ridge fit has the residuals R y, row i's leave-one-out residual is (R y)ᵢ / Rᵢᵢ.
    """

    def __init__(self, states: np.ndarray) -> None:
        centred_states = np.subtract(states, states.mean(axis=0), order="F")
        centred_states -= centred_states.mean(axis=0)  # remove the rounding error of the first centring
        left_vectors, singular_values, _ = svd(centred_states, full_matrices=False, overwrite_a=True)
        rank = int((singular_values > 4 * np.finfo(float).eps * np.sqrt(np.einsum("nd,nd", states, states))).sum())
        self.basis = left_vectors[:, :rank]
        self.squares = singular_values[:rank] ** 2
        self._leverage = np.square(self.basis, out=centred_states[:, :rank])
        self.ridges = _RIDGES * self.squares.max(initial=1e-300)
        self._interpolates = rank >= len(states) - 1
        # Otherwise, leaving out two rows makes the pseudo-inverse's closed form 0 / 0, and the smallest ridge replaces
        # it.
        is_overdetermined = rank < len(states) - 2 and self._leverage.sum(axis=1).max() + 1 / len(states) < 1 - 1e-6
        if rank and (self._interpolates or is_overdetermined):
            self.ridges = np.append(self.ridges, 0.0)

    def compute_residuals(self, targets: np.ndarray, ridge: float) -> np.ndarray:
        basis = self.basis
        centred_targets = targets - targets.mean(axis=0)
        projected_targets = basis.T @ centred_targets
        leverage = self._leverage
        # Outside the span of the states R is 1, and inside it ridge / (square + ridge).
        out_of_span_leverage = 1 - 1 / len(basis) - leverage.sum(axis=1)
        is_out_of_span = out_of_span_leverage > 1e-9
        # A row within the span is fitted exactly as the ridge tends to 0. The ridge then cancels from the ratio.
        inside_scale = np.where(is_out_of_span, ridge, 1.0)
        inverse_eigenvalues = 1 / (self.squares + ridge)
        numerator = is_out_of_span[:, None] * (centred_targets - basis @ projected_targets) + inside_scale[:, None] * (
            basis @ (inverse_eigenvalues[:, None] * projected_targets)
        )
        return (
            numerator
            / (is_out_of_span * out_of_span_leverage + inside_scale * (leverage @ inverse_eigenvalues))[:, None]
        )

    def select_ridge(self, targets: np.ndarray) -> float:
        return float(min(self.ridges, key=lambda ridge: np.square(self.compute_residuals(targets, ridge)).sum()))

    def compute_nested_residuals(self, targets: np.ndarray, ridges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's residual, and the one of `ridges` that leave-one-out chose for it on the other rows."""
        row_count = len(targets)
        min_errors = np.full(row_count, np.inf)
        chosen_residuals = np.empty_like(targets)
        chosen_ridges = np.zeros(row_count)
        for ridge in ridges:
            if ridge == 0 and self._interpolates:  # R / ridge gives the same result, and has a limit at 0
                residual_matrix = (self.basis / self.squares) @ self.basis.T
            else:
                residual_matrix = (
                    np.eye(row_count)
                    - 1 / row_count
                    - (self.basis * (self.squares / (self.squares + ridge))) @ self.basis.T
                )
            fit_residuals = residual_matrix @ targets
            diagonal = residual_matrix.diagonal()
            # [j, i]: leaving out row i subtracts this multiple of its residual from row j's
            coupling = residual_matrix / diagonal
            divisor = diagonal[:, None] - coupling * residual_matrix
            np.fill_diagonal(divisor, np.inf)
            squared_residuals = np.square(fit_residuals).sum(axis=1)
            errors = (
                (
                    squared_residuals[:, None]
                    - 2 * coupling * (fit_residuals @ fit_residuals.T)
                    + coupling**2 * squared_residuals
                )
                / divisor**2
            ).sum(axis=0)
            is_better = errors < min_errors
            min_errors[is_better] = errors[is_better]
            chosen_residuals[is_better] = (fit_residuals / diagonal[:, None])[is_better]
            chosen_ridges[is_better] = ridge
        return chosen_residuals, chosen_ridges


def leave_one_out(states: ArrayLike, targets: ArrayLike, ridge: float | str | None = None) -> np.ndarray:
    """Return each row's prediction by a readout fitted to all other rows, computed in closed form.

    Parameters
    ----------
    states
        Shaped (N, nodes).
    targets
        Shaped (N,) or (N, m), which is also the shape of the result.
    ridge
        A number, or "auto" to choose one for each row without looking at that row. The default is zero with at least
        two rows for each node, and otherwise "auto", because zero would fit the noise. Above 2500 rows, that default
        is one ridge for all rows, with the least leave-one-out error.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> states = np.random.default_rng(0).normal(size=(500, 3))
    >>> targets = states @ [1.0, -2.0, 0.5] + 3
    >>> np.allclose(labrc.leave_one_out(states, targets), targets)
    True
    """
    shape = np.shape(targets)
    states, targets = convert_to_matrices(states, targets)
    if ridge is None:
        ridge = _choose_default_ridge(states, targets)
    if ridge != "auto" and (isinstance(ridge, str) or not 0 <= ridge < np.inf):
        raise InputError(f'ridge must be zero or more, or "auto", not {ridge!r}')
    if isinstance(ridge, str):
        smoother = _create_nested_smoother(states)
        residuals, _ = smoother.compute_nested_residuals(targets, smoother.ridges)
    else:
        residuals = _Smoother(states).compute_residuals(targets, ridge)
    return (targets - residuals).reshape(shape)


def _choose_default_ridge(states: np.ndarray, targets: np.ndarray) -> float | str:
    row_count, node_count = states.shape
    if row_count >= MIN_ROWS_PER_NODE * node_count or row_count < _MIN_NESTED_ROW_COUNT:
        return 0.0
    return "auto" if row_count <= _MAX_NESTED_ROW_COUNT else choose_ridge(states, targets, None)


def classify_leave_one_out(states: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `leave_one_out(states, targets, "auto")` with an infinite ridge among the candidates, and where it is chosen.

    If the classes have equal means, leaving a row out biases every finite fit against that row's class, and the accuracy
    falls to 0. An infinite ridge is the constant readout, which scores at chance.
    """
    smoother = _create_nested_smoother(states)
    residuals, chosen_ridges = smoother.compute_nested_residuals(targets, np.append(smoother.ridges, np.inf))
    return targets - residuals, np.isinf(chosen_ridges)


def _create_nested_smoother(states: np.ndarray) -> _Smoother:
    if len(states) > _MAX_NESTED_ROW_COUNT:
        raise InputError(
            f"leave-one-out chooses a ridge for at most {_NOMINAL_NESTED_ROW_COUNT} rows: give fewer folds, or a ridge"
        )
    return _Smoother(states)


def choose_ridge(states: np.ndarray, targets: np.ndarray, groups: np.ndarray | None) -> float:
    """Return the ridge with the lowest leave-one-out error or, with `groups`, the median of the inner folds' ridges."""
    if groups is None:
        return _Smoother(states).select_ridge(targets)
    fold_ridges = []
    for fold in assign_folds(targets, groups, min(_INNER_FOLDS, np.unique(groups).size)):
        validation_data = states[fold], targets[fold]
        fold_ridges.append(
            fit_readout(np.delete(states, fold, 0), np.delete(targets, fold, 0), "auto", validation_data).ridge
        )
    return float(np.median(fold_ridges))


def assign_folds(targets: np.ndarray, groups: np.ndarray, folds: int) -> list[np.ndarray]:
    """Return the row indices of each fold. Folds are stratified by class, and no group is split."""
    _, first_indices, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
    by_class = np.argsort(targets[first_indices].argmax(axis=1), kind="stable")
    fold_of_group = np.empty(first_indices.size, int)
    fold_of_group[by_class] = np.arange(first_indices.size) % folds
    return [np.flatnonzero(fold_of_group[group_of_row] == fold) for fold in range(folds)]
