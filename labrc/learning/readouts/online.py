"""Readouts that learn sample by sample, and so can track a non-stationary signal."""

import numpy as np
from numpy.typing import ArrayLike

from labrc.learning.readouts.linear import Readout
from labrc_drivers import InputError
from labrc_sim.compiling import compile_cached

# states are centred on the mean of these first rows, because a common offset slows learning
_CENTRING_SAMPLE_COUNT = 100


@compile_cached(nogil=True, fastmath={"reassoc", "contract"})
def _compute_dot_product(a: np.ndarray, b: np.ndarray) -> float:
    dot_product = 0.0
    for i in range(a.size):
        dot_product += a[i] * b[i]
    return dot_product


@compile_cached(nogil=True)  # no fastmath: RLS diverges unless its matrix stays exactly symmetric
def _update_weights(
    x: np.ndarray, y: np.ndarray, weights: np.ndarray, inverse_covariance: np.ndarray, rate: float, max_trace: float
) -> np.ndarray:
    """Apply RLS with the forgetting factor `rate`, or the normalised delta rule if `inverse_covariance` is empty."""
    predictions = np.empty_like(y)
    gain_vector = np.empty(x.shape[1])
    for row in range(len(x)):
        state = x[row]
        if inverse_covariance.size:
            for i in range(gain_vector.size):
                gain_vector[i] = _compute_dot_product(inverse_covariance[i], state)
            # Forgetting stops at max_trace, because `inverse_covariance` diverges in directions that are not excited.
            forgetting_factor = rate if np.trace(inverse_covariance) < max_trace else 1.0
            step_size = 1 / (forgetting_factor + _compute_dot_product(gain_vector, state))
            for i in range(gain_vector.size):
                for j in range(gain_vector.size):
                    inverse_covariance[i, j] = (
                        inverse_covariance[i, j] - step_size * (gain_vector[i] * gain_vector[j])
                    ) * (1 / forgetting_factor)
        else:
            gain_vector[:] = state
            step_size = rate / _compute_dot_product(state, state)
        for target in range(len(weights)):
            predictions[row, target] = _compute_dot_product(weights[target], state)
            weights[target] += step_size * (y[row, target] - predictions[row, target]) * gain_vector
    return predictions


class _OnlineReadout:
    def __init__(self, rate: float, ridge: float | None) -> None:
        self._rate = float(rate)
        self._ridge = ridge
        self._weights = np.empty((0, 0))

    def update(self, states: ArrayLike, targets: ArrayLike) -> np.ndarray:
        """Update the weights row by row. Return each row's prediction from before the update with its target."""
        x = np.asarray(states, dtype=float)
        y = np.asarray(targets, dtype=float)
        if x.ndim != 2 or y.ndim not in (1, 2) or len(x) != len(y) or not x.size or not np.isfinite(x.sum() + y.sum()):
            raise InputError(
                f"finite states (N, nodes) and targets (N,) or (N, m) are needed, not {x.shape} and {y.shape}"
            )
        shape = y.shape[1:]
        weight_count = x.shape[1] + 1
        if not self._weights.size:
            self._centre = x[:_CENTRING_SAMPLE_COUNT].mean(axis=0)
            self._shape = shape
            self._weights = np.zeros((y[0].size, weight_count))
            self._inverse = np.eye(weight_count) / self._ridge if self._ridge else np.empty((0, 0))
        if (weight_count, shape) != (self._weights.shape[1], self._shape):
            raise InputError(f"this readout began with {self._centre.size} nodes and targets shaped {self._shape}")
        x = np.column_stack([x - self._centre, np.ones(len(x))])
        y = np.ascontiguousarray(y.reshape(len(y), -1))
        return _update_weights(
            x, y, self._weights, self._inverse, self._rate, weight_count / (self._ridge or 1)
        ).reshape(len(y), *shape)

    def readout(self) -> Readout:
        """Return a Readout with a copy of the current weights."""
        if not self._weights.size:
            raise InputError("this readout has not seen any data")
        weights = self._weights[:, :-1].T.copy()
        intercept = self._weights[:, -1] - self._centre @ weights
        return Readout(weights.reshape(-1, *self._shape), intercept.reshape(self._shape))


class RecursiveLeastSquares(_OnlineReadout):
    """Ridge regression in which a sample's weight decays by `forgetting` at each step. O(nodes²) per sample.

    Parameters
    ----------
    forgetting
        Above 0 and at most 1. It remembers about 1 / (1 - forgetting) samples.
    ridge
        The penalty that it starts with.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> states = np.random.default_rng(0).normal(size=(500, 3))
    >>> targets = states @ [1.0, -2.0, 0.5] + 3
    >>> learner = labrc.RecursiveLeastSquares()
    >>> predictions = learner.update(states, targets)
    >>> learner.readout().weights.round(3).tolist()
    [1.0, -2.0, 0.5]
    """

    def __init__(self, forgetting: float = 0.999, ridge: float = 1e-4) -> None:
        if not (0 < forgetting <= 1 and 0 < ridge < np.inf):
            raise InputError(
                f"forgetting must be above 0 and at most 1, and ridge above 0, not {forgetting} and {ridge}"
            )
        super().__init__(forgetting, ridge)


class DeltaRule(_OnlineReadout):
    """Each update removes the fraction `rate` of the sample's error. O(nodes) per sample; converges more slowly than RLS.

    Parameters
    ----------
    rate
        Between 0 and 2.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> states = np.random.default_rng(0).normal(size=(500, 3))
    >>> targets = states @ [1.0, -2.0, 0.5] + 3
    >>> predictions = labrc.DeltaRule().update(states, targets)
    >>> np.allclose(predictions[-10:], targets[-10:])
    True
    """

    def __init__(self, rate: float = 0.5) -> None:
        if not 0 < rate < 2:
            raise InputError(f"the rate must be between 0 and 2, not {rate}")
        super().__init__(rate, None)
