"""The p-delta rule for a pool of perceptrons (Auer, Burgsteiner and Maass 2008)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from labrc_sim.compiling import compile_cached


class PDelta:
    """A pool of perceptrons for each target, trained by the p-delta rule.

    Its output is the sum of the votes, squashed, in as many levels as the target needs. `fit` takes states shaped
    (N, nodes) and targets shaped (N,) or (N, m).

    Parameters
    ----------
    perceptrons
        The number of perceptrons in each pool.
    epochs
        Passes over the training rows.
    rate
        The first epoch's step. It falls to 2 % of that.
    margin
        A correct perceptron is still updated if its activation is below this. `rate` should be smaller.
    seed
        The seed of the initial weights and of the row order.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> states = np.random.default_rng(0).normal(size=(200, 3))
    >>> signs = np.sign(states[:, 0])
    >>> votes = labrc.PDelta().fit(states, signs).predict(states)
    >>> bool(np.mean(np.sign(votes) == signs) > 0.95)
    True
    """

    def __init__(
        self, perceptrons: int = 51, epochs: int = 30, rate: float = 0.03, margin: float = 0.05, seed: int = 0
    ) -> None:
        self.perceptrons = perceptrons
        self.epochs = epochs
        self.rate = rate
        self.seed = seed
        self.margin = margin  # with a larger rate, one update can cross the margin

    def fit(self, states: ArrayLike, targets: ArrayLike) -> Self:
        states = np.asarray(states, dtype=float)
        targets = np.asarray(targets, dtype=float)
        rng = np.random.default_rng(self.seed)
        self._mean = states.mean(axis=0)
        state_stds = states.std(axis=0)
        self._scale = np.where(state_stds > 1e-12, state_stds, np.inf) * np.sqrt(states.shape[1])
        self._midpoint = (targets.max(axis=0) + targets.min(axis=0)) / 2
        self._half_range = np.ptp(targets, axis=0) / 2
        scaled_targets = ((targets - self._midpoint) / np.maximum(self._half_range, 1e-300)).reshape(len(targets), -1)
        level_count = max(np.unique(target).size for target in scaled_targets.T)
        self._squash = float(
            max(min(level_count - 1, self.perceptrons // 2), 1)
        )  # the sum of votes that gives full output
        features = self._build_features(states)
        self.weights = rng.standard_normal((scaled_targets.shape[1], self.perceptrons, features.shape[1]))
        self.weights /= np.linalg.norm(self.weights, axis=2, keepdims=True)
        for perceptron_weights, target in zip(self.weights, np.ascontiguousarray(scaled_targets.T), strict=True):
            for epoch in range(self.epochs):
                _train_epoch(
                    perceptron_weights,
                    features,
                    target,
                    rng.permutation(len(target)),
                    self.rate * 0.02 ** (epoch / self.epochs),
                    self.margin,
                    self._squash,
                )
        return self

    def predict(self, states: ArrayLike) -> np.ndarray:
        features = self._build_features(np.asarray(states, dtype=float))
        votes = np.column_stack(
            [np.where(features @ perceptron_weights.T >= 0, 1, -1).sum(axis=1) for perceptron_weights in self.weights]
        )
        votes = np.clip(votes / self._squash, -1, 1) + 1e-6 * votes  # the last term breaks ties between classes
        return self._midpoint + self._half_range * votes.reshape(len(votes), *self._midpoint.shape)

    def _build_features(self, states: np.ndarray) -> np.ndarray:
        return np.column_stack([(states - self._mean) / self._scale, np.ones(len(states))])


@compile_cached(fastmath=True)
def _train_epoch(
    perceptron_weights: np.ndarray,
    features: np.ndarray,
    target: np.ndarray,
    order: np.ndarray,
    rate: float,
    margin: float,
    squash_scale: float,
) -> None:
    tolerance = 0.99 / squash_scale
    for row in order:
        feature_row = features[row]
        activations = perceptron_weights @ feature_row
        error = min(max((2 * np.sum(activations >= 0) - len(perceptron_weights)) / squash_scale, -1), 1) - target[row]
        for i in range(len(perceptron_weights)):
            vote = 1.0 if activations[i] >= 0 else -1.0
            if vote * error > tolerance:  # this vote contributed to the error
                weight_step = -vote * rate
            elif abs(activations[i]) < margin:  # this vote was correct, but within the margin
                weight_step = vote * rate
            else:
                continue
            weights = perceptron_weights[i]
            squared_norm = 0.0
            for j in range(feature_row.size):
                weights[j] += weight_step * feature_row[j]
                squared_norm += weights[j] ** 2
            weights *= 1 / np.sqrt(squared_norm)
