"""How `predict` compares with the better of its two baselines, on series with a trend, a season or a random walk."""

import sys

import numpy as np

import labrc

from support.synthetic_series import KINDS, compute_baseline_ratio

LENGTHS = (100, 300, 1000, 3000)


if __name__ == "__main__":
    seeds = range(1000, 1000 + int(sys.argv[1]) if len(sys.argv) > 1 else 1010)
    with labrc.open_reservoir("virtual") as bench:
        for length in LENGTHS:
            ratios = np.array([compute_baseline_ratio(kind, length, seed, bench) for kind in KINDS for seed in seeds])
            print(f"{length} rows: {np.sum(ratios > 1.1)} of {ratios.size} over 1.1; worst {ratios.max():.3f}")
