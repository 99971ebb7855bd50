"""The owner runs in another process. The emulators run in this one, so they outlive it."""

import math
import os
import signal
import subprocess
import sys
import time
import warnings

import psutil
import pytest
import tomli_w

from labrc_drivers import Rig, WatchdogWarning
from labrc_sim import Bench, VirtualBench

from support.job_endings import CLEANED_LOCKS, DEADLINE_S, FULL_DISK, run_and_end_job
from support.served_bench import serve_bench

OFF = (False, False)
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals or fork")
THREAD_PROGRAM = "threading.Thread(target=lambda: (open_active_rig(), wait_for_input())).start()"
CHILD_PROGRAM = """
    import multiprocessing
    def run_child():
        global rig
        rig = open_active_rig()
        print("on", flush=True)
        time.sleep(0.3)
    process = multiprocessing.get_context("fork").Process(target=run_child)
    process.start()
    time.sleep(30)
"""
FORK_PROGRAM = """
    rig = open_active_rig()
    if os.fork() == 0:
        os.close(1), os.close(2), os.read(0, 1), os._exit(0)
    wait_for_input()
"""


def kill_process_tree(process):
    for member in [*psutil.Process(process.pid).children(recursive=True), process]:
        member.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_orphaned_child_does_not_hold_single_client_laser(virtual_bench, start_owner, get_outputs, wait_until):
    virtual_bench.servers["laser"].takes_one_client = True
    process = start_owner(
        "rig = open_active_rig()\nif not os.fork(): time.sleep(30); os._exit(0)\nrig.laser.ramp_to(2); wait_for_input()"
    )
    (child,) = [child for child in psutil.Process(process.pid).children() if child.cmdline()[1:3] == process.args[1:3]]
    process.kill()
    try:
        wait_until(lambda: get_outputs() == OFF, timeout_s=5)
    finally:
        child.kill()


@pytest.mark.parametrize(
    ("program", "end_process"),
    [
        pytest.param("with open_active_rig(): wait_for_input()", kill_process_tree, id="the process tree is killed"),
        pytest.param(
            "with open_active_rig(): wait_for_input(); os._exit(0)",
            lambda process: process.communicate("\n"),
            id="os._exit",
        ),
        *(
            pytest.param(program, end_process, id=name, marks=posix_only)
            for name, program, end_process in [
                (
                    "SIGQUIT",
                    "with open_active_rig(): wait_for_input()",
                    lambda process: process.send_signal(signal.SIGQUIT),
                ),
                (
                    "a crash",
                    "with open_active_rig(): wait_for_input()",
                    lambda process: process.send_signal(signal.SIGSEGV),
                ),
                (
                    "a closed console",
                    "with open_active_rig(): wait_for_input()",
                    lambda process: os.killpg(process.pid, signal.SIGKILL),
                ),
                ("SIGTERM with the rig in a thread", THREAD_PROGRAM, lambda process: process.terminate()),
                ("a multiprocessing child ends", CHILD_PROGRAM, lambda process: None),
                ("a fork outlives the owner", FORK_PROGRAM, lambda process: process.kill()),
            ]
        ),
    ],
)
def test_watchdog_any_owner_exit_turns_outputs_off(
    list_watchdogs, start_owner, get_outputs, wait_until, virtual_bench, program, end_process
):
    end_process(start_owner(program))
    wait_until(lambda: get_outputs() == OFF)
    wait_until(lambda: not list_watchdogs())
    assert virtual_bench.devices["laser"].tec


def test_watchdog_report_is_shown_once(list_watchdogs, start_owner, rig_path, get_outputs, virtual_bench):
    for role in ("laser", "awg"):
        virtual_bench.servers[role].takes_one_client = True
    (process := start_owner()).kill()
    process.wait()
    with pytest.warns(WatchdogWarning, match=rf"process {process.pid}\) left the .* so its watchdog turned it off"):
        rig = Rig(rig_path)  # opened immediately, so the rig must wait for the watchdog
    assert get_outputs() == OFF
    rig.close()
    with warnings.catch_warnings(action="error"):
        Rig(rig_path).close()


def test_watchdog_clean_exit_keeps_warm_laser_on(list_watchdogs, start_owner, get_outputs, wait_until):
    process = start_owner()
    assert list_watchdogs()
    process.communicate("\n")
    wait_until(lambda: not list_watchdogs())
    assert get_outputs() == (True, False)


@posix_only
def test_watchdog_new_owner_keeps_its_outputs(
    list_watchdogs, start_owner, rig_path, get_outputs, wait_until, monkeypatch
):
    monkeypatch.setattr("labrc_drivers.safety.claim._WATCHDOG_START_TIMEOUT_S", 0.1)
    process = start_owner()
    (old_watchdog,) = list_watchdogs()
    old_watchdog.suspend()
    process.kill()
    process.wait()
    with pytest.warns(WatchdogWarning, match="may still be on"), Rig(rig_path) as rig:
        rig.laser.ramp_to(2)
        old_watchdog.resume()
        wait_until(lambda: old_watchdog not in list_watchdogs())
        assert get_outputs() == (True, True)


def test_watchdog_killed_is_restarted(list_watchdogs, start_owner, get_outputs, wait_until):
    process = start_owner()
    (first_watchdog,) = list_watchdogs()
    first_watchdog.kill()
    psutil.wait_procs([first_watchdog], timeout=5)
    wait_until(lambda: set(list_watchdogs()) - {first_watchdog})
    process.kill()
    wait_until(lambda: get_outputs() == OFF)


@pytest.mark.long
def test_watchdog_unreachable_instrument_is_retried(
    list_watchdogs, start_owner, get_outputs, wait_until, virtual_bench, cli, rig_path
):
    process = start_owner()
    link_fault = virtual_bench.inject("closed", "laser", times=math.inf)
    process.kill()
    wait_until(lambda: link_fault.count > 3)
    assert get_outputs() == (True, False)
    link_fault.times = 0
    wait_until(lambda: get_outputs() == OFF and not list_watchdogs())
    assert "its watchdog turned it off" in cli("doctor", "--rig", rig_path)[1]


def test_watchdog_manual_laser_is_reported_as_possibly_on(virtual_bench, rig_path, start_owner, cli):
    virtual_bench.leave_untidy()  # emulate an operator who has turned the laser on
    rig_path.write_text(tomli_w.dumps(virtual_bench.rig() | {"laser": {"driver": "manual", "max_power_mw": 5}}))
    (process := start_owner("rig = Rig(sys.argv[1]); wait_for_input()")).kill()
    process.wait()
    assert "THE LASER MAY STILL BE ON" in cli("doctor", "--rig", rig_path)[1]


def test_rig_watchdog_start_failure_refuses_to_open(rig_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Exception, match="watchdog could not be started"):
        patch.setattr("sys.executable", str(rig_path.with_name("no-python")))
        Rig(rig_path)
    Rig(rig_path).close()


def test_virtual_bench_starts_no_watchdog(list_watchdogs, rig):
    time.sleep(0.1)
    assert rig.identities and not list_watchdogs()


@posix_only
@pytest.mark.parametrize(
    "case",
    [
        ("thread", "SIGHUP"),
        ("sweep", "SIGKILL"),
        ("block", "SIGKILL", FULL_DISK),
        ("sweep", "labrc off", CLEANED_LOCKS),
    ],
    ids=str,
)
@pytest.mark.long
def test_ended_job_outputs_are_off_within_deadline(case, tmp_path):
    with serve_bench(Bench()) as rig_file:
        off_s, was_on = run_and_end_job(rig_file, *case, delay_s=0.7, home=tmp_path)
    assert was_on and off_s < DEADLINE_S


def test_watchdog_closes_shutter_and_reports_python_laser(tmp_path, wait_until):
    (tmp_path / "own_laser.py").write_text("def power(mw): pass")
    with VirtualBench(Bench(instruments={"attenuator": "n776xa", "laser": "none"})) as simulator:
        laser = {"driver": "python", "address": "own_laser:power", "max_power_mw": 1}
        rig_tables = simulator.rig() | {"laser": laser}
        rig_tables["attenuator"] |= {"max_db": 1.0}
        (path := tmp_path / "rig.toml").write_text(tomli_w.dumps(rig_tables))
        simulator.devices["attenuator"].query_operation_complete = lambda: "1"
        program = (
            "import os, sys; from labrc_drivers import Rig; rig = Rig(sys.argv[1]); rig.light.ramp_to(1); os._exit(7)"
        )
        assert subprocess.run([sys.executable, "-c", program, path]).returncode == 7
        wait_until(lambda: not simulator.devices["attenuator"].is_open, DEADLINE_S)
        with pytest.warns(WatchdogWarning, match="LASER MAY STILL BE ON.*own Python"):
            Rig(path).release()
