"""Terminates jobs on a served bench at random times, by each method:  python -m benchmarks.ending_campaign [jobs]

Separate sockets, which share no code with the drivers, measure how long the laser and the generator remain enabled.
"""

import random
import signal
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from labrc_sim import Bench

from benchmarks.measuring import print_heading, print_row
from support.job_endings import CLEANED_LOCKS, DEADLINE_S, FULL_DISK, SIGNALS, run_and_end_job
from support.served_bench import serve_bench

MAX_DELAY_S = 28.0  # This is measured from laser turn-on, and spans a calibration check and several runs.
BENCH_COUNT = 4

# Each case is (job style, termination method, optional file system fault injected before termination).
CASES = [
    *(("block", ending) for ending in (*SIGNALS, "os._exit", "crash", "process tree", "labrc off")),
    *(("thread", ending) for ending in ("SIGTERM", "SIGHUP", "return")),
    ("no block", "SIGINT"),
    ("no block", "closed console"),
    ("child", "return"),
    ("fork", "SIGKILL"),
    ("sweep", "SIGTERM"),
    ("sweep", "labrc off"),
    ("sweep", "suspended, labrc off"),
    ("twice", "normal exit"),
    *(("block", ending, fault) for ending in ("SIGKILL", "SIGTERM") for fault in (FULL_DISK, CLEANED_LOCKS)),
    *(("sweep", "labrc off", fault) for fault in (FULL_DISK, CLEANED_LOCKS)),
]


def run_jobs_on_bench(seeds):
    job_results = []
    with serve_bench(Bench()) as rig_file, tempfile.TemporaryDirectory() as directory:
        (calibrated_home := Path(directory, "calibrated")).mkdir()
        run_and_end_job(rig_file, "twice", "normal exit", delay_s=0, home=calibrated_home)
        for seed in seeds:
            rng, case = random.Random(seed), CASES[seed % len(CASES)]
            is_uncalibrated = rng.random() < 0.25 and case[0] != "twice"
            home_directory = Path(tempfile.mkdtemp(dir=directory)) if is_uncalibrated else calibrated_home
            job_results.append(
                (case, *run_and_end_job(rig_file, *case, delay_s=MAX_DELAY_S * rng.random(), home=home_directory))
            )
    return job_results


if __name__ == "__main__":
    for name in ("SIGINT", "SIGHUP", "SIGQUIT"):  # Under nohup or in the background, jobs would inherit SIG_IGN.
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_DFL)
    seeds = list(range(int(sys.argv[1]) if sys.argv[1:] else 200))
    random.Random(0).shuffle(seeds)
    with ThreadPoolExecutor(BENCH_COUNT) as pool:
        bench_results = list(
            pool.map(run_jobs_on_bench, (seeds[bench_index::BENCH_COUNT] for bench_index in range(BENCH_COUNT)))
        )
    results_by_case = defaultdict(list)
    for case, off_s, was_on in (result for results in bench_results for result in results):
        results_by_case[case].append((off_s, was_on))
    print_heading("Job", "Ending", "Jobs", "With an output on", "Slowest (s)")
    for case in (case for case in CASES if case in results_by_case):
        seconds, were_on = zip(*results_by_case[case], strict=True)
        print_row(case[0], ", ".join(case[1:]), len(seconds), sum(were_on), f"{max(seconds):.2f}")
    late_count = sum(off_s > DEADLINE_S for results in results_by_case.values() for off_s, _ in results)
    print(f"\n{len(seeds) - late_count} of {len(seeds)} were off within {DEADLINE_S:g} s")
    sys.exit(bool(late_count))
