"""Timing and table output for the benchmarks."""

import os
import platform
import time


def measure_best_time_s(function, repeat_count=5):
    """Return the shortest of `repeat_count` timings of `function`, after one call that warms the caches."""
    function()
    durations_s = []
    for _ in range(repeat_count):
        time.sleep(0.2)  # The delay lets another library's worker threads stop busy-waiting.
        start_s = time.perf_counter()
        function()
        durations_s.append(time.perf_counter() - start_s)
    return min(durations_s)


def print_heading(*columns):
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
