"""Accuracy and speed of demultiplexing external recordings:  python -m benchmarks.recordings"""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import labrc

from benchmarks.measuring import measure_best_time_s, print_heading, print_row
from support.synthetic_recordings import THETA_S, evaluate_random_recording, simulate_recording


def benchmark_large_trace(directory):
    """Print the time and the peak memory, excluding the state array, of `labrc demux` on 10⁹ samples of an ELM."""
    rng, reservoir = np.random.default_rng(0), labrc.open_reservoir("ideal", nodes=250, mode="elm", phi=0.8)
    drive = np.lib.format.open_memmap(directory / "drive.npy", "w+", np.float32, (200_000, 250))
    with (directory / "trace.raw").open("wb") as file:
        for start_index in range(0, len(drive), 2000):
            drive[start_index : start_index + 2000] = reservoir.drive(inputs := rng.uniform(-1, 1, 2000))
            codes = np.repeat((2000 * reservoir.run(inputs)).astype(np.int16).ravel(), 20)
            (codes + rng.integers(-100, 100, codes.size, dtype=np.int16)).tofile(file)
    drive.flush()
    command_arguments = [
        "demux",
        "trace.raw",
        "--dtype",
        "int16",
        "--drive",
        "drive.npy",
        "--theta",
        "1e-6",
        "--sample-rate",
        "2e7",
    ]
    program_source = (
        "import atexit, time; from labrc.cli.app import main; start = time.time();"
        "atexit.register(lambda: print(time.time() - start, open('/proc/self/status').read().split('VmHWM:')[1].split()[0]));"
        "main()"
    )
    duration_s, peak_kb = subprocess.check_output(
        [sys.executable, "-c", program_source, *command_arguments], cwd=directory
    ).split()[-2:]
    print_row(
        "`labrc demux`, 10⁹ samples",
        f"{float(duration_s):.0f} s, {(1024 * int(peak_kb) - 8 * drive.size) / 1e6:.0f} MB beyond the states",
    )


if __name__ == "__main__":
    print_heading("Quantity", "Measured")
    cases = []
    for seed in range(200, 300):
        with contextlib.suppress(labrc.LabrcError):
            cases.append(evaluate_random_recording(seed))
    timing_errors, state_errors, _ = np.array(cases).T
    print_row(
        f"Timing error in {len(cases)} random recordings ({100 - len(cases)} more refused)",
        f"median {np.median(timing_errors):.3f}, worst {timing_errors.max():.3f} nodes",
    )
    print_row(
        "State error divided by the noise of one sample",
        f"median {np.median(state_errors):.2f}, worst {state_errors.max():.2f}",
    )

    drive = labrc.open_reservoir("ideal").drive(np.random.default_rng(0).uniform(-1, 1, 10_000))
    samples = simulate_recording(drive, 10.008, 40, 12_345.6)[0]
    seconds = measure_best_time_s(lambda: labrc.demultiplex(samples, 1e7, drive, THETA_S))
    print_row("`demultiplex`, 10,000 inputs at 10 samples a node", f"{samples.size / seconds / 1e6:.0f} M samples/s")

    with tempfile.TemporaryDirectory() as directory:
        path, row_count = Path(directory, "scope.csv"), 10**7
        with path.open("w") as file:
            file.write("Model,X\nTIME,CH1\n")
            for block in np.split(np.column_stack([np.arange(row_count) * 1e-7 - 0.5, samples[:row_count]]), 100):
                file.write(("%.8e,%.4f\n" * len(block)) % tuple(block.ravel().tolist()))
        labrc_s, pandas_s = (
            measure_best_time_s(lambda: labrc.read_trace(path), 2),
            measure_best_time_s(lambda: pd.read_csv(path, skiprows=1), 2),
        )
        print_row("`read_trace`, 10⁷ rows", f"{labrc_s:.2f} s, {labrc_s / pandas_s:.2f}× the time of `pandas.read_csv`")
        benchmark_large_trace(Path(directory))
