"""The effect of single-precision fitting on held-out scores:  python -m benchmarks.single_precision"""

import itertools

import numpy as np

import labrc
from labrc.learning.readouts.single_precision import solve_in_single

INPUTS = np.random.default_rng(6).uniform(-1, 1, 7300)
TARGETS = np.column_stack([np.roll(INPUTS, lag) for lag in range(60)])[300:]
TEST_ROWS = slice(4000, None)


def compute_max_score_change(states, row_count, ridge):
    """Return the largest relative change of the 60 targets' test errors, or None if labrc uses double precision."""
    training_means = states[:row_count].mean(axis=0), TARGETS[:row_count].mean(axis=0)
    weights = solve_in_single(states[:row_count], TARGETS[:row_count], *training_means, ridge)
    if weights is None:
        return None
    centred_states, centred_targets = states - training_means[0], TARGETS - training_means[1]
    double_weights = np.linalg.solve(
        centred_states[:row_count].T @ centred_states[:row_count] + ridge * np.eye(centred_states.shape[1]),
        centred_states[:row_count].T @ centred_targets[:row_count],
    )
    single_mse, double_mse = (
        np.mean((centred_states[TEST_ROWS] @ solution - centred_targets[TEST_ROWS]) ** 2, axis=0)
        for solution in (weights, double_weights)
    )
    return np.abs(single_mse / double_mse - 1).max()


if __name__ == "__main__":
    changes = []
    for nodes, snr_db, kappa in itertools.product((246, 700), (30, 40, 50, 60), (0.5, 0.9)):
        states = labrc.open_reservoir("ideal", nodes=nodes, snr_db=snr_db, kappa=kappa, seed=4).run(INPUTS)[300:]
        for row_count, ridge in itertools.product((int(2.4 * nodes), 4000), (0, 1e-4, 1e-3, 1e-2, 1)):
            changes.append(compute_max_score_change(states, row_count, ridge))
    single = [change for change in changes if change is not None]
    print(
        f"{len(single)} of {len(changes)} fits were in single precision; a score changed by {max(single):.3%} at most"
    )
