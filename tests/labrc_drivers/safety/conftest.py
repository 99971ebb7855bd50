import subprocess
import sys
import textwrap
import time

import psutil
import pytest
import tomli_w

from labrc_drivers import Rig


@pytest.fixture
def held_rig(virtual_bench, rig_path):
    """A rig on the simulated clock, which `labrc off` can find by its rig file."""
    with Rig(rig_path, virtual_bench.clock) as rig:
        yield rig


PROGRAM_PRELUDE = """
import os, sys, threading, time, numpy
from labrc_drivers import Rig
def open_active_rig():
    rig = Rig(sys.argv[1])
    rig.laser.ramp_to(1)
    rig.awg.load(numpy.ones(16), 1e6)
    return rig
def wait_for_input():
    print("on", flush=True)
    sys.stdin.readline()
"""


@pytest.fixture
def rig_path(virtual_bench, tmp_path):
    """A rig file with `keep_warm`, for emulators with short real-time delays."""
    virtual_bench.devices["laser"].switch_on_delay_s = 0.0
    rig_tables = virtual_bench.rig()
    rig_tables["laser"] |= {"keep_warm": True, "temperature_c": 22.0, "timeout_s": 1.0}
    (path := tmp_path / "rig.toml").write_text(tomli_w.dumps(rig_tables))
    return path


@pytest.fixture
def get_outputs(virtual_bench):
    """Return a function that returns whether the laser and the generator are on."""
    return lambda: (virtual_bench.devices["laser"].output, virtual_bench.devices["awg"].channels[1].output)


@pytest.fixture
def list_watchdogs(tmp_path, monkeypatch):
    """Return a function that lists the watchdog processes of the rigs that this test opened, in any process."""
    monkeypatch.setenv("LABRC_TEST", str(tmp_path))

    def is_test_watchdog(process):
        command, environment = process.info["cmdline"] or [], process.info["environ"] or {}
        is_watchdog = "labrc_drivers.safety.watchdog_process" in command and "-I" not in command
        return is_watchdog and environment.get("LABRC_TEST") == str(tmp_path)

    return lambda: list(filter(is_test_watchdog, psutil.process_iter(["cmdline", "environ"])))


@pytest.fixture
def wait_until():
    def wait_until(condition, timeout_s=20):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait_until


@pytest.fixture
def start_owner(rig_path, get_outputs):
    """Return a function that starts `program` and returns its process once it waits for input with both outputs on."""
    processes = []

    def start_owner(program="with open_active_rig(): wait_for_input()", **options):
        command = [sys.executable, "-c", PROGRAM_PRELUDE + textwrap.dedent(program), rig_path]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(process := subprocess.Popen(command, text=True, start_new_session=True, **pipes, **options))
        assert process.stdout.readline() == "on\n", process.stderr.read()
        assert get_outputs() == (True, True)
        return process

    yield start_owner
    for process in processes:
        process.kill()
        process.communicate()
