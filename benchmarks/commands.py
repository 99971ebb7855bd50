"""Time and memory of each command and function, at 1× and 10× size:  python -m benchmarks.commands [WORD ...]

WORD selects the commands that contain it. "Cold" is the first invocation after installation, when
numba compiles. Needs Linux, where a child's peak memory is never reported below its parent's.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import labrc
from labrc_sim import Bench

from benchmarks.measuring import print_heading, print_row
from support.served_bench import serve_bench

SIZE_OPTIONS = "--train {train} --validation {held_out} --test {held_out}"
COMMANDS = [
    "--help",
    "init {name}.toml",
    "doctor --rig {rig}",
    "off --rig {rig}",
    "calibrate",
    f"run narma10 {SIZE_OPTIONS} --out {{name}}.h5 --save-model {{name}}.model",
    *(f"run narma10 --rig {rig} {SIZE_OPTIONS}" for rig in ("ideal", "continuous", "network", "liquid")),
    "run predict --rig ideal --data {size}.csv",
    "analyze {name}.h5",
    "report {name}.h5",
    "plot {name}.h5 --out {name}.pdf",
    "trace {name}.pdf",
    "list {size}000",
    "apply {name}.model --data {size}.csv",
    f"drive memory --rf-v-pi 3.7 {SIZE_OPTIONS} --out {{name}}.npy",
    "sweep memory --rig ideal --vary gamma=0.1:1:{points}",
    "tune narma10 --rig network --trials {points}",
    "compare narma10 --seeds {seeds}",
    "characterize",
]


def measure_command(command_line, cache_directory):
    """Run `command_line`, and return its time and peak memory as text."""
    start_s, environment = time.perf_counter(), os.environ | {"NUMBA_CACHE_DIR": str(Path(cache_directory).resolve())}
    command_arguments = [sys.executable, "-m", "labrc", *command_line.split()]
    process = subprocess.Popen(command_arguments, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, exit_status, resource_usage = os.wait4(process.pid, 0)
    return f"{time.perf_counter() - start_s:.1f} s, {resource_usage.ru_maxrss / 1024:.0f} MB" + " FAILED" * bool(
        exit_status
    )


def generate_function_cases(input_count):
    rng = np.random.default_rng(1)
    inputs, ideal_reservoir, virtual_reservoir = (
        rng.uniform(-1, 1, input_count),
        labrc.open_reservoir("ideal", snr_db=40),
        labrc.open_reservoir(),
    )
    states, drive = ideal_reservoir.run(inputs), ideal_reservoir.drive(inputs[: input_count // 10])
    trace, phases = (
        np.repeat(np.append(np.zeros(500), states[: input_count // 10]), 8),
        np.linspace(-8, 8, input_count // 10),
    )
    with virtual_reservoir:
        yield "Reservoir.run, virtual", lambda: virtual_reservoir.run(inputs)
    for rig in ("ideal", "continuous", "network", "liquid"):
        yield f"Reservoir.run, {rig}", lambda reservoir=labrc.open_reservoir(rig): reservoir.run(inputs)  # noqa: B008
    yield (
        "run_task, ideal",
        lambda: labrc.run_task(
            "memory", "ideal", train=input_count // 2, validation=input_count // 4, test=input_count // 4
        ),
    )
    yield "fit_readout", lambda: labrc.fit_readout(states, inputs)
    yield "leave_one_out", lambda: labrc.leave_one_out(states, inputs, 1e-3)
    yield "RecursiveLeastSquares", lambda: labrc.RecursiveLeastSquares().update(states, inputs)
    yield "DeltaRule", lambda: labrc.DeltaRule().update(states, inputs)
    yield "PDelta.fit (a tenth)", lambda: labrc.PDelta().fit(states[: input_count // 10], inputs[: input_count // 10])
    yield "ReservoirTransformer", lambda: labrc.ReservoirTransformer(rig="ideal").fit_transform(inputs[:, None])
    yield "demultiplex (a tenth)", lambda: labrc.demultiplex(trace, 8e6, drive, 1e-6)
    yield "fit_transfer_curve (a tenth)", lambda: labrc.fit_transfer_curve(phases, np.sin(phases / 3) ** 2)
    yield "plot", lambda: labrc.plot("default.h5" if input_count == 10_000 else "tenfold.h5")._repr_png_()
    yield "list_results (a tenth)", lambda: labrc.list_results(str(input_count // 10))
    yield "load_run", lambda: labrc.load_run("default.h5" if input_count == 10_000 else "tenfold.h5")


def measure_function(function):
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    start_s = time.perf_counter()
    function()
    return f"{1e3 * (time.perf_counter() - start_s):.0f} ms, {peak_bytes / 1e6:.0f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory), serve_bench(Bench()) as rig:
        os.environ["LABRC_HOME"] = directory
        for size in (1, 10):
            np.savetxt(f"{size}.csv", 0.25 + np.sin(np.arange(10_000 * size) ** 1.1 / 9) / 4, "%.5f")
        labrc.run_task("memory", nodes=10, train=100, validation=50, test=50, out="small.h5")
        for count in (1000, 10_000):
            Path(str(count)).mkdir()
            for index in range(count):
                Path(f"{count}/{index}.h5").hardlink_to("small.h5")
        print_heading("Command", "Cold", "Warm", "Ten times the size")
        for index, line in enumerate(COMMANDS):
            if sys.argv[1:] and not any(word in line for word in sys.argv[1:]):
                continue
            is_sized, cells = (
                any(f"{{{key}}}" in line for key in ("train", "size", "points", "seeds")) or ".h5" in line,
                [],
            )
            for name, size in (("cold", 1), ("default", 1), ("tenfold", 10))[: 2 + is_sized]:
                sizes = {"train": 4000 * size, "held_out": 3000 * size, "points": 20 * size, "seeds": 2 * size}
                cells.append(measure_command(line.format(name=name, size=size, rig=rig, **sizes), f"cache{index}"))
            print_row(line.partition(" --train")[0].partition(" {")[0].removesuffix(" --out"), *cells)
        if sys.argv[1:]:
            sys.exit()
        print_heading("Function, warm", "10,000 inputs", "100,000 inputs")
        for (name, default_case), (_, tenfold_case) in zip(
            generate_function_cases(10_000), generate_function_cases(100_000), strict=True
        ):
            print_row(name, measure_function(default_case), measure_function(tenfold_case))
