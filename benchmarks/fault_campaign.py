"""Runs with random faults, each checked against the simulator's state:  python -m benchmarks.fault_campaign [runs]

`runs` is the number of runs with link and optical faults. Each file fault is injected in `runs` / 10 additional runs.
"""

import faulthandler
import math
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from threadpoolctl import threadpool_limits

from support.fault_injection import (
    FILE_FAULTS,
    run_with_file_fault,
    run_with_random_faults,
)


def call_with_timeout(function, *arguments):
    faulthandler.dump_traceback_later(120, exit=True)  # On timeout, the process exits with a traceback.
    return function(*arguments)


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 1000)
    pool = ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,))
    with tempfile.TemporaryDirectory() as os.environ["LABRC_HOME"], pool:
        verdicts, durations_s, healthy_counts, rejected_counts = zip(
            *pool.map(partial(call_with_timeout, run_with_random_faults), seeds), strict=True
        )
        file_seeds = range(math.ceil(len(seeds) / 10))
        file_verdicts = {
            kind: list(pool.map(partial(call_with_timeout, run_with_file_fault, kind), file_seeds))
            for kind in FILE_FAULTS
        }
    print(f"{len(seeds)} runs: {dict(Counter(verdicts))}; the longest took {max(durations_s):.1f} s")
    print(f"{sum(rejected_counts)} of {sum(healthy_counts)} healthy records were rejected")
    failed_cases = [seed for seed in seeds if verdicts[seed].isupper()]
    for kind, kind_verdicts in file_verdicts.items():
        print(f"{len(file_seeds)} runs with {kind}: {dict(Counter(kind_verdicts))}")
        failed_cases += [(kind, seed) for seed in file_seeds if kind_verdicts[seed].isupper()]
    sys.exit(str(failed_cases) if failed_cases else 0)
