"""The positive rate of `beats_baselines`:  python -m benchmarks.false_positives [run_count] [name_filter]

In the null cases a linear fit is optimal, so every true `beats_baselines` is a false positive. In the signal
cases the target is a nonlinear function of the inputs. Every run has its own data, mask and detection noise.
"""

import sys

from benchmarks.measuring import print_heading, print_row
from support.noise_tasks import (
    NULL_CASES,
    SIGNAL_CASES,
    count_wins,
)

if __name__ == "__main__":
    run_count = int(sys.argv[1]) if sys.argv[1:] else 200
    name_filter = sys.argv[2] if sys.argv[2:] else ""
    print_heading("Case", "Signal", f"Wins in {run_count} runs")
    for name, make_case in (NULL_CASES | SIGNAL_CASES).items():
        if name_filter in name:
            print_row(name, "yes" if name in SIGNAL_CASES else "no", count_wins(make_case, run_count))
