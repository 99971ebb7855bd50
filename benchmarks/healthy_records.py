"""The false rejection rate of healthy records:  python -m benchmarks.healthy_records [benches]

The benches, digitisers, noise levels and settings are random, and the inputs are nonstationary within a record.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

from threadpoolctl import threadpool_limits

from support.record_rejections import count_rejections

if __name__ == "__main__":
    # The rejection thresholds were selected on seeds below 200.
    seeds = range(200, 200 + (int(sys.argv[1]) if sys.argv[1:] else 100))
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        accepted_counts, reasons = zip(*pool.map(count_rejections, seeds), strict=True)
    for seed, bench_reasons in zip(seeds, reasons, strict=True):
        for reason in bench_reasons:
            print(f"bench {seed}: {reason}")
    rejection_reasons = [reason for bench_reasons in reasons for reason in bench_reasons]
    reacquired_count = sum("does not hold its operating point" in reason for reason in rejection_reasons)
    print(
        f"{len(rejection_reasons) - reacquired_count} of {sum(accepted_counts) + len(rejection_reasons)} "
        "healthy records were rejected as unsteady"
    )
    print(f"{reacquired_count} more were reacquired for an error of φ or κ")
