"""Terminating a job on a served bench, and timing its outputs over sockets that share no code with the drivers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import tomllib
from contextlib import suppress
from pathlib import Path

import psutil

DEADLINE_S = 2.0
SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGKILL")
FULL_DISK = "full disk"
CLEANED_LOCKS = "cleaned lock directory"


def is_any_output_on(rig_file):
    tables, states = tomllib.loads(rig_file.read_text()), []
    for role in ("laser", "awg"):
        with socket.create_connection(("127.0.0.1", int(tables[role]["address"].split("::")[2])), 10) as connection:
            connection.sendall(b"OUTP1?\n")
            states.append(bool(int(connection.makefile().readline())))
    return any(states)


def measure_time_until(condition, timeout_s):
    """Return the seconds until `condition` is true, or infinity after `timeout_s`."""
    start_s = time.monotonic()
    while not condition():
        if time.monotonic() - start_s > timeout_s:
            return float("inf")
        time.sleep(0.02)
    return time.monotonic() - start_s


def forbid_file_writes(process):
    """Make every write to a file fail in `process`, as on a full disk. It needs Linux, but not root."""
    process.rlimit(psutil.RLIMIT_FSIZE, (0, 0))


def inject_file_fault(fault, lock_directory):
    """Apply `fault` to `lock_directory`, or to every process that uses it: the job and its watchdog."""
    if fault == CLEANED_LOCKS:
        shutil.rmtree(lock_directory, ignore_errors=True)
    elif fault == FULL_DISK:
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get("LABRC_LOCK_DIRECTORY") == lock_directory:
                forbid_file_writes(process)


def end_job(job, termination_method, rig_file, environment):
    """Terminate `job` by `termination_method`. Return the `labrc off` process, if one was started."""
    if termination_method in SIGNALS:
        job.send_signal(getattr(signal, termination_method))
    elif termination_method == "closed console":
        os.killpg(job.pid, signal.SIGKILL)
    elif termination_method == "process tree":  # emulate an editor's stop button
        for process in [*psutil.Process(job.pid).children(recursive=True), job]:
            process.kill()
    elif termination_method.endswith("labrc off"):
        if termination_method.startswith("suspended"):
            psutil.Process(job.pid).suspend()
        command = [sys.executable, "-m", "labrc", "off", "--rig", rig_file]
        return psutil.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    else:
        job.stdin.write(termination_method.encode() + b"\n")
    return None


def run_and_end_job(rig_file, style, termination_method, fault="", *, delay_s, home):
    """Return the seconds until both outputs were off, and whether either was on. Fail if one turns on again."""
    command = [sys.executable, Path(__file__).with_name("ending_job.py"), rig_file, style]
    lock_directory = str(Path(home, "locks"))
    environment = os.environ | {
        "LABRC_HOME": str(home),
        "LABRC_LOCK_DIRECTORY": lock_directory,
        "OPENBLAS_NUM_THREADS": "1",
    }
    options = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 0, "start_new_session": True}
    with subprocess.Popen(command, env=environment, cwd=home, **options) as job:
        try:
            assert measure_time_until(lambda: is_any_output_on(rig_file), 60) < 60, "the job never turned anything on"
            if termination_method == "normal exit":
                assert job.wait(300) == 0
                return measure_time_until(lambda: not is_any_output_on(rig_file), 10), True
            time.sleep(delay_s)
            assert job.poll() is None, "the job exited early"
            was_on = is_any_output_on(rig_file)
            inject_file_fault(fault, lock_directory)
            start_s = time.monotonic()
            off_process = end_job(job, termination_method, rig_file, environment)
            if off_process and fault == FULL_DISK:
                forbid_file_writes(off_process)
            off_s = measure_turn_off_time_s(rig_file, start_s)
            if off_process:
                assert off_process.wait(30) == 0
                with suppress(psutil.NoSuchProcess):
                    psutil.Process(job.pid).resume()
            assert measure_time_until(lambda: job.poll() is not None or is_any_output_on(rig_file), 30) < 30, (
                "the job kept running"
            )
            assert off_s > DEADLINE_S or not is_any_output_on(rig_file), "an output was turned on again"
            return off_s, was_on
        finally:
            with suppress(ProcessLookupError, AttributeError):  # Windows has no process groups of this kind
                os.killpg(job.pid, signal.SIGKILL)
            job.kill()


def measure_turn_off_time_s(rig_file, start_s):
    """Return the seconds until the outputs stayed off.

    It polls past the deadline, because a job could turn them on again.
    """
    off_since_s = 0.0
    while time.monotonic() - start_s < DEADLINE_S + 0.2:
        if is_any_output_on(rig_file):
            off_since_s = None
        elif off_since_s is None:
            off_since_s = time.monotonic() - start_s
        time.sleep(0.02)
    return float("inf") if off_since_s is None else off_since_s
