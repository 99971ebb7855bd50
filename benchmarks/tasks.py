"""The tasks' default scores on the default virtual bench:  python -m benchmarks.tasks DATA_DIRECTORY

DATA_DIRECTORY contains spoken_digits.zip and japanese_vowels/. Each row has seed 0's score and the mean over five seeds.
"""

import sys
import time
from pathlib import Path

import numpy as np

import labrc

from benchmarks.measuring import print_heading, print_row

SEEDS = range(5)


def print_task_scores(name, task, rig="virtual", score_key="score", baseline_key="baseline", **options):
    start_s = time.perf_counter()
    summaries = [labrc.run_task(task, rig, seed=seed, **options).summary() for seed in SEEDS]
    duration_s = (time.perf_counter() - start_s) / len(SEEDS)
    scores = np.array([summary[score_key] for summary in summaries])
    mean_baseline = np.mean([summary[baseline_key] for summary in summaries])
    print_row(
        name,
        f"{scores[0]:.3g}",
        f"{scores.mean():.3g} ± {scores.std(ddof=1):.2g}",
        f"{mean_baseline:.3g}",
        f"{duration_s:.0f} s",
    )


def measure_free_run_step_s():
    times_s = []
    with labrc.open_reservoir("virtual") as bench:

        def record_time(stage, done, total):
            if stage == "running free":
                times_s.append(bench.rig.clock.now())

        run = labrc.run_task("mackey-glass", bench, free_run=20, progress=record_time)
    return np.diff(times_s).mean() / len(run.result.free_run.starts)


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    free_run_keys = {"score_key": "valid_steps", "baseline_key": "baseline_valid_steps"}
    print_heading("Task", "Seed 0", "Five seeds", "Linear baseline", "Time per run")
    print_task_scores(
        "Spoken digits, error rate", "sequences", data=directory / "spoken_digits.zip", metric="error-rate"
    )
    print_task_scores(
        "Japanese vowels, error rate", "sequences", data=directory / "japanese_vowels", metric="error-rate"
    )
    for task, metric in {"narma10": "NMSE", "lorenz": "NRMSE", "parity": "accuracy", "waveforms": "accuracy"}.items():
        print_task_scores(f"{task}, {metric}", task)
    print_task_scores("Mackey-Glass on ideal, valid steps", "mackey-glass", "ideal", free_run=1000, **free_run_keys)
    print_task_scores("Mackey-Glass, valid steps", "mackey-glass", free_run=60, **free_run_keys)
    print_task_scores("Lorenz, valid steps", "lorenz", free_run=40, **free_run_keys)
    print(f"\nFree running takes {measure_free_run_step_s():.3f} s of bench time for each start point and step")
