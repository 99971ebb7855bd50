"""A 41 × 41 map of memory capacity over κ and φ, against ReservoirPy on the same cores:  python -m benchmarks.memory_map

Both use the same mask, data, split, ridge and 50 lags, and one process per core. labrc adds lags if memory exceeds 50.
"""

import time

import numpy as np
import reservoirpy.nodes as rpy
import scipy.sparse
from joblib import Parallel, delayed

import labrc
from labrc.learning.metrics import compute_capacity
from labrc.tasks.memory import Memory

from benchmarks.measuring import print_heading, print_row

KAPPAS, PHIS, RIDGE = np.linspace(0.05, 1, 41), np.linspace(0, np.pi, 41), 1e-6


def score_with_reservoirpy(kappa, mask, problem):
    node_indices = np.arange(len(mask))
    ring_matrix = scipy.sparse.csr_array((np.ones(node_indices.size), (node_indices, np.roll(node_indices, 1))))
    scores = []
    for phi in PHIS:
        bias = 0.3 * mask[:, 1] + phi
        network = rpy.Reservoir(
            W=ring_matrix, Win=0.3 * mask[:, :1], bias=bias, activation=lambda u: kappa * np.sin(u) ** 2
        )
        states = network.run(problem.inputs)
        readout = rpy.Ridge(ridge=RIDGE).fit(states[problem.train], problem.targets[problem.train])
        scores.append(compute_capacity(problem.targets[problem.test], readout.run(states[problem.test])))
    return scores


def time_call(function):
    start_s = time.perf_counter()
    return np.ravel(function()), time.perf_counter() - start_s


if __name__ == "__main__":
    print_heading("Map", "labrc", "ReservoirPy", "Ratio", "Median difference in capacity")
    grid, data = {"kappa": KAPPAS, "phi": PHIS}, (labrc.open_reservoir("ideal").mask(), Memory().build_problem(0, None))
    labrc_scores, labrc_s = time_call(lambda: labrc.sweep("memory", grid, "ideal", ridge=RIDGE).table["score"])
    peer_scores, peer_s = time_call(
        lambda: Parallel(-1)(delayed(score_with_reservoirpy)(kappa, *data) for kappa in KAPPAS)
    )
    print_row(
        "41 × 41",
        f"{labrc_s:.1f} s",
        f"{peer_s:.1f} s",
        f"{peer_s / labrc_s:.1f}×",
        f"{np.median(np.abs(labrc_scores - peer_scores)):.2f}",
    )
