"""The score improvement from `labrc tune` on virtual benches.

    python -m benchmarks.tuning tasks SANTA_FE_FILE    four tasks at 50 and 246 nodes, on the default bench
    python -m benchmarks.tuning benches                NARMA10 on ten random benches
    python -m benchmarks.tuning drift                  NARMA10 before and after ten hours

Each search uses seed 0 and one core, and two run concurrently. Its result is scored with five other seeds: on new data
for a generated task, with new noise, and with other masks where those are random.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits

import labrc
from labrc_sim import Bench

from benchmarks.measuring import print_heading, print_row

SEEDS = range(1, 6)
BENCH_SEEDS = range(300, 310)


def measure_mean_score(task, reservoir, options):
    return np.mean([labrc.run_task(task, reservoir, seed=seed, **options).score for seed in SEEDS])


def tune_default_bench(case):
    task, options = case
    start_s = time.perf_counter()
    with labrc.open_reservoir("virtual") as bench:
        tuning_result = labrc.tune(task, bench, **options)
        duration_s = time.perf_counter() - start_s
        scores = *tuning_result.scores().values(), measure_mean_score(task, bench, tuning_result.settings)
    return (
        task,
        options["nodes"],
        *(f"{score:.3g}" for score in scores),
        f"{duration_s:.0f} s",
        f"{tuning_result.bench_time_s:.0f} s",
    )


def tune_random_bench(seed):
    try:
        with labrc.open_reservoir(bench=Bench.random(seed)) as bench:
            tuning_result = labrc.tune("narma10", bench)
            scores = *tuning_result.scores().values(), measure_mean_score("narma10", bench, tuning_result.settings)
    except labrc.LabrcError as error:
        return seed, str(error)
    return seed, *(score and f"{score:.3g}" for score in scores), f"{tuning_result.bench_time_s:.0f} s"


def benchmark_drift():
    with labrc.open_reservoir(bench=Bench(drift_rad_per_h=0.1, power_drift_per_h=-0.01)) as bench:
        settings = labrc.tune("narma10", bench).settings
        initial_score = measure_mean_score("narma10", bench, settings)
        model = labrc.Model.from_run(labrc.run_task("narma10", bench, **settings))
        test_run = labrc.run_task("narma10", "ideal", seed=9, nodes=1)
        inputs = 0.25 + 0.25 * test_run.inputs

        def score_model():
            return np.mean((model.predict(inputs, bench) - test_run.targets)[100:] ** 2) / test_run.targets.var()

        initial_model_score = score_model()
        bench.simulator.clock.advance(hours=10)
        print(f"The same readout: {initial_model_score:.3g}, then {score_model():.3g}")
        print(f"A retrained readout: {initial_score:.3g}, then {measure_mean_score('narma10', bench, settings):.3g}")


if __name__ == "__main__":
    columns = ("Default setting", "Tuned settings", "Trained mask", "Linear baseline", "Five more seeds")
    with ProcessPoolExecutor(2, initializer=threadpool_limits, initargs=(1,)) as pool:
        if sys.argv[1] == "tasks":
            tasks = {"narma10": {}, "memory": {}, "mackey-glass": {}, "predict": {"data": sys.argv[2]}}
            cases = [(task, {**options, "nodes": nodes}) for nodes in (246, 50) for task, options in tasks.items()]
            print_heading("Task", "Nodes", *columns, "Duration", "Bench time")
            for cells in pool.map(tune_default_bench, cases):
                print_row(*cells)
        elif sys.argv[1] == "benches":
            print_heading("Bench", *columns, "Bench time")
            for cells in pool.map(tune_random_bench, BENCH_SEEDS):
                print_row(*cells)
        else:
            benchmark_drift()
