"""Killing `labrc run`, and verifying its resumption."""

import re
import subprocess
import sys
import time

import numpy as np

import labrc

BENCH = "awg_points = 100000\nnoise_v = 0.0\nloop_noise_rad = 0.0\n"
OPTIONS = ["--train", "800", "--validation", "100", "--test", "100", "--repeats", "2"]


def kill_and_resume_run(directory, delay_s):
    """Kill a run `delay_s` after it starts recording, and verify its resumption.

    Return its state and the elapsed time.
    """
    (directory / "bench.toml").write_text(BENCH)
    path, command = directory / "run.h5", [sys.executable, "-m", "labrc", "run", "memory", "--bench", "bench.toml"]
    with subprocess.Popen(
        [*command, "--out", path, *OPTIONS], cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        log = next(line for line in process.stderr if line.startswith("recording"))
        start_s = time.monotonic()
        try:
            process.wait(delay_s)
        except subprocess.TimeoutExpired:
            process.kill()
        elapsed_s, log = time.monotonic() - start_s, log + process.stderr.read()

    run = labrc.load_run(path)
    saved_codes = {
        (segment_record.first_input, segment_record.repeat): segment_record.record.codes
        for segment_record in run.takes()
    }
    announced_count, record_count = map(int, re.findall(r"recording (\d+)/(\d+)", log)[-1])
    # While record k is being acquired, record k - 1 may still be being written.
    assert len(saved_codes) >= (record_count if "training" in log else announced_count - 2), (
        "a finished record was lost"
    )

    resumed_run = labrc.resume_run(path)
    final_codes = {
        (segment_record.first_input, segment_record.repeat): segment_record.record.codes
        for segment_record in labrc.load_run(path).takes()
    }
    assert len(final_codes) == record_count and all(
        np.array_equal(final_codes[key], codes) for key, codes in saved_codes.items()
    )
    error = resumed_run.states - labrc.open_reservoir("continuous").run(resumed_run.inputs)
    assert np.sqrt(np.mean(error**2, axis=1)).max() < 3e-3, "the resumed states are wrong"
    assert sorted(file_path.name for file_path in directory.iterdir()) == ["bench.toml", "run.h5", "run.png"]
    return "complete" if run.outcome else f"{len(saved_codes)} of {record_count} records", elapsed_s
