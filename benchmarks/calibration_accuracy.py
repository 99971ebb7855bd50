"""Calibration error on random simulated benches:  python -m benchmarks.calibration_accuracy [first seed] [count]

The benches span all supported time scales, and include response types that calibration does not model.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measuring import print_heading, print_row
from support.calibration_truth import (
    evaluate_bench,
)


def print_report(results):
    for bench_result in results:
        if bench_result.error_message:
            print(f"bench {bench_result.seed}: {bench_result.error_message}")
    completed_results = [bench_result for bench_result in results if bench_result.errors]
    changed_phi_count = sum(bool(bench_result.infeasible_phi_count) for bench_result in completed_results)
    print(
        f"{len(completed_results)} of {len(results)} calibrated and ran; "
        f"{changed_phi_count} at another φ, because 0.4π was outside the bias range\n"
    )
    print_heading("Error of", "95th percentile", "Worst", "Within twice the stated error")

    def print_errors(name, errors, coverage=""):
        errors = np.abs(errors)
        print_row(
            name,
            f"{np.nanpercentile(errors, 95):.4f}",
            f"{np.nanmax(errors):.4f} ({completed_results[np.nanargmax(errors)].seed})",
            coverage,
        )

    print_errors("κ during the run", [bench_result.kappa_error for bench_result in completed_results])
    print_errors("Resting phase during the run", [bench_result.phase_error_rad for bench_result in completed_results])
    for name in completed_results[0].errors:
        absolute_errors, stated_errors = np.abs([bench_result.errors[name] for bench_result in completed_results]).T
        print_errors(name, absolute_errors, f"{np.mean(absolute_errors <= 2 * stated_errors):.0%}")
    print_errors(
        "Capacity deficit relative to the ideal",
        [max(1 - bench_result.capacity / bench_result.ideal_capacity, 0) for bench_result in completed_results],
    )
    print_errors(
        "The twin's capacity",
        [bench_result.twin_capacity / bench_result.capacity - 1 for bench_result in completed_results],
    )
    print_errors(
        "Repeatable variance not explained by the twin",
        [max(1 - bench_result.twin_explained_fraction, 0) for bench_result in completed_results],
    )


if __name__ == "__main__":
    first_seed, bench_count = map(int, sys.argv[1:] or (1000, 100))  # Development used seeds below 1000.
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        print_report(list(pool.map(evaluate_bench, range(first_seed, first_seed + bench_count))))
