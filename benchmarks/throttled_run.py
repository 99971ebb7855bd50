"""The host's overhead during a run, with links at 5 MB/s:  python -m benchmarks.throttled_run

On a simulated clock a run costs only its playback, transfers and instrument delays. In real time, against a server in
another process, it also costs the host's processing time, including saving.
"""

import os
import tempfile
from pathlib import Path

import labrc
from labrc_sim import Bench

from support.served_bench import serve_bench

BENCH = Bench(link_mb_per_s=5)


def measure_recording_time_s(reservoir, out):
    stage_times_s = {}

    def record_stage_time(stage, done, total):
        stage_times_s.setdefault(stage, reservoir.rig.clock.now())

    reservoir.run([0.0])
    labrc.run_task("memory", reservoir, repeats=2, out=out, progress=record_stage_time)
    return stage_times_s["training"] - stage_times_s["recording"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["LABRC_HOME"]:
        directory = Path(os.environ["LABRC_HOME"])
        with labrc.open_reservoir("virtual", bench=BENCH) as reservoir:
            ideal_s = measure_recording_time_s(reservoir, None)
        with serve_bench(BENCH) as path, labrc.open_reservoir(path) as reservoir:
            real_s = measure_recording_time_s(reservoir, directory / "run.h5")
    print(
        f"10,000 inputs twice: {real_s:.1f} s, against {ideal_s:.1f} s without host overhead: {real_s / ideal_s:.3f}×"
    )
