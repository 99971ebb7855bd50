"""Coverage of the 95 % interval of an accuracy:  python -m benchmarks.intervals [run_count] [name_filter]

The reference value is the accuracy of the trained model on new rows from the same source.
"""

import sys

import numpy as np

from benchmarks.measuring import print_heading, print_row
from support.interval_coverage import (
    CASES,
)

if __name__ == "__main__":
    run_count = int(sys.argv[1]) if sys.argv[1:] else 200
    name_filter = sys.argv[2] if sys.argv[2:] else ""
    print_heading("Case", "Coverage")
    for name, check_coverage in CASES.items():
        if name_filter in name:
            print_row(name, f"{np.mean([check_coverage(seed) for seed in range(run_count)]):.1%}")
