"""Rate networks: Eqs. 1 to 3 of Ortín et al. (2015).

Every node has the same in-degree, so the sparse product needs no row pointers.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from labrc_sim.physics.kernels import compile_kernel, compute_sin_squared

ACTIVATIONS = ("tanh", "sigmoid", "sin2")
_MAX_DENSE_EIGENSOLVER_NODES = 300


def build_links(topology: str, node_count: int, connection_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return source indices and weights, both shaped (node_count, in-degree), for a spectral radius or link weight of
    1.
    """
    if topology == "random":
        return _build_random_links(node_count, min(connection_count, node_count), seed)
    source_indices = np.roll(np.arange(node_count, dtype=np.uint16), 1)[:, None]
    weights = np.ones((node_count, 1))
    weights[: {"ring": 0, "chain": 1, "none": node_count}[topology]] = 0
    return source_indices, weights


def build_sparse_matrix(source_indices: np.ndarray, weights: np.ndarray) -> csr_array:
    node_count, in_degree = source_indices.shape
    return csr_array(
        (weights.flatten(), source_indices.flatten(), np.arange(node_count + 1) * in_degree), (node_count, node_count)
    )


@lru_cache(maxsize=4)
def _build_random_links(node_count: int, connection_count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, 4])
    source_indices = np.sort(
        [rng.choice(node_count, connection_count, replace=False) for _ in range(node_count)]
    ).astype(np.uint16)
    weights = rng.standard_normal(source_indices.shape)
    weight_matrix = build_sparse_matrix(source_indices, weights)
    if node_count <= _MAX_DENSE_EIGENSOLVER_NODES:
        eigenvalues = np.linalg.eigvals(weight_matrix.toarray())
    # Only the cycles have nonzero eigenvalues, and ARPACK cannot separate those of one cycle.
    elif connection_count == 1:
        eigenvalues = _compute_cycle_gains(source_indices[:, 0], weights[:, 0])
    else:
        from scipy.sparse.linalg import eigs

        # The eigenvalues cluster near the spectral radius, so k=1 may not converge to the largest.
        eigenvalues = eigs(weight_matrix, k=8, ncv=80, tol=1e-7, v0=np.ones(node_count), return_eigenvectors=False)
    return source_indices, weights / np.abs(eigenvalues).max()


def _compute_cycle_gains(source_indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the geometric mean of the absolute weights along a walk of 2**50 links from each node."""
    log_weights = np.log(np.abs(weights))
    for _ in range(50):
        log_weights = (log_weights + log_weights[source_indices]) / 2
        source_indices = source_indices[source_indices]
    return np.exp(log_weights)


@compile_kernel
def _compute_tanh(x: float) -> float:
    """Return tanh(x) to 1e-15, by a Padé approximant at x/16 and four argument doublings.

    A libm call would prevent vectorisation of the calling loop.
    """
    x = min(max(x, -20.0), 20.0) / 16
    x_squared = x * x
    numerator = x * (135135 + x_squared * (17325 + x_squared * (378 + x_squared)))
    denominator = 135135 + x_squared * (62370 + x_squared * (3150 + x_squared * 28))
    for _ in range(4):
        numerator, denominator = 2 * numerator * denominator, denominator * denominator + numerator * numerator
    return numerator / denominator


@cache
def compile_network_kernel(activation: str, in_degree: int) -> Any:
    """Return a kernel specialised for `activation` and `in_degree`, so that the compiler can unroll the sums."""
    activation_index = ACTIVATIONS.index(activation)

    @compile_kernel
    def advance_network(
        drive: Any,
        out: Any,
        initial_state: Any,
        source_indices: Any,
        weights: Any,
        leak: float,
        kappa: float,
        phi: float,
    ) -> None:
        """Write one state to `out` for each row of `drive`, starting from `initial_state`. `drive` is overwritten."""
        for row_index in range(len(drive)):
            net_input = drive[row_index]
            state = out[row_index - 1] if row_index else initial_state
            next_state = out[row_index]
            for node_index in range(state.size):
                weighted_sum = net_input[node_index]
                for link_index in range(in_degree):
                    weighted_sum += (
                        weights[np.uint64(node_index * in_degree + link_index)]
                        * state[source_indices[np.uint64(node_index * in_degree + link_index)]]
                    )
                net_input[node_index] = weighted_sum
            for node_index in range(state.size):
                if activation_index == 0:
                    value = _compute_tanh(net_input[node_index])
                elif activation_index == 1:
                    value = 0.5 + 0.5 * _compute_tanh(0.5 * net_input[node_index])
                else:
                    value = kappa * compute_sin_squared(net_input[node_index] + phi)
                next_state[node_index] = (1 - leak) * state[node_index] + leak * value

    return advance_network
