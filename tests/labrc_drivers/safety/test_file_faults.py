"""Outputs are turned off despite faults of the lock directory or its disk."""

import errno
import shutil
import socket
import sys

import psutil
import pytest
from filelock import Timeout

from labrc_drivers import InstrumentError, Rig, StoppedError, WatchdogWarning, turn_off
from labrc_drivers.file_locks import acquire_file_lock
from labrc_drivers.locks import InstrumentLock
from labrc_drivers.safety.turn_off import refuse_if_stopped

from support.job_endings import forbid_file_writes

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="sets the resource limits of another process")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot delete a locked file")
OFF = (False, False)


@linux_only
def test_watchdog_full_disk_turns_outputs_off(list_watchdogs, start_owner, get_outputs, wait_until):
    process = start_owner()
    (watchdog,) = list_watchdogs()
    forbid_file_writes(watchdog)
    process.kill()
    wait_until(lambda: get_outputs() == OFF)


@posix_only
@pytest.mark.parametrize("is_recreatable", [True, False])
def test_watchdog_deleted_lock_directory_turns_outputs_off(
    start_owner, get_outputs, wait_until, lock_directory, is_recreatable
):
    process = start_owner()
    psutil.Process(process.pid).suspend()  # so that the owner cannot restore its files
    shutil.rmtree(lock_directory)
    if not is_recreatable:
        lock_directory.touch()
    process.kill()
    wait_until(lambda: get_outputs() == OFF)


def test_watchdog_blocked_lock_directory_turns_outputs_off(start_owner, get_outputs, wait_until, lock_directory):
    process = start_owner()
    lock = acquire_file_lock(lock_directory / "folder.lock", timeout_s=5)
    process.kill()
    wait_until(lambda: get_outputs() == OFF, timeout_s=8)  # shorter than the directory lock's timeout
    lock.release()


@linux_only
def test_watchdog_clean_close_on_full_disk_keeps_warm_laser_on(
    list_watchdogs, start_owner, get_outputs, wait_until, lock_directory
):
    process = start_owner()
    forbid_file_writes(psutil.Process(process.pid))
    shutil.rmtree(lock_directory)
    process.communicate("\n")
    wait_until(lambda: not list_watchdogs())
    assert process.returncode == 0 and get_outputs() == (True, False)


@posix_only
def test_owner_deleted_lock_directory_restores_its_claims(
    virtual_bench, start_owner, rig_path, get_outputs, wait_until, lock_directory
):
    virtual_bench.servers["laser"].takes_one_client = True
    process = start_owner("with open_active_rig() as rig: wait_for_input(); rig.laser.ramp_to(2)")
    file_names = {path.name for path in lock_directory.iterdir()}
    lock_directory.rename(lock_directory.with_suffix(".deleted"))
    wait_until(lambda: {path.name for path in lock_directory.glob("*")} == file_names)
    with pytest.raises(InstrumentError, match=f"in use by another.*process {process.pid}"):
        Rig(rig_path)
    assert get_outputs() == (True, True)
    turn_off(rig_path)
    assert get_outputs() == OFF and "stopped by labrc off" in process.communicate("\n")[1]


@posix_only
def test_turn_off_missing_holder_record_still_stops_the_holder(start_owner, rig_path, get_outputs, lock_directory):
    process = start_owner("with open_active_rig() as rig: wait_for_input(); rig.awg.load(numpy.ones(16), 1e6)")
    psutil.Process(process.pid).suspend()
    shutil.rmtree(lock_directory)
    turn_off(rig_path)
    psutil.Process(process.pid).resume()
    assert "stopped by labrc off" in process.communicate("\n")[1] and get_outputs() == OFF


@posix_only
def test_owner_claim_taken_by_another_process_stops(start_owner, rig_path, get_outputs, wait_until, lock_directory):
    process = start_owner("with open_active_rig() as rig: wait_for_input(); rig.laser.ramp_to(2)")
    psutil.Process(process.pid).suspend()
    shutil.rmtree(lock_directory)
    with Rig(rig_path):
        psutil.Process(process.pid).resume()
        wait_until(lambda: get_outputs() == OFF)
        assert "after its lock file was deleted" in process.communicate("\n")[1]
        with pytest.raises(InstrumentError, match="twice in this one"):
            Rig(rig_path)


def fail_write(*arguments, **keywords):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_turn_off_full_disk_reaches_a_usb_laser_through_its_holder(virtual_bench, rig_path, get_outputs, monkeypatch):
    virtual_bench.servers["laser"].takes_one_client = True
    with Rig(rig_path, virtual_bench.clock) as rig:
        rig.laser.ramp_to(1)
        monkeypatch.setattr("pathlib.Path.write_text", fail_write)
        assert turn_off(rig_path) == ["laser", "awg"] and get_outputs() == OFF
    with pytest.raises(StoppedError, match="labrc off"):
        refuse_if_stopped(rig_path)


def test_rig_full_lock_directory_is_refused_and_holds_no_lock(virtual_bench, rig_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InstrumentError, match=r"lock directory.*No space left"):
        patch.setattr("pathlib.Path.write_text", fail_write)
        Rig(rig_path, virtual_bench.clock)
    Rig(rig_path, virtual_bench.clock).close()


@posix_only
@pytest.mark.parametrize("error_number", [errno.ENOLCK, 524])
def test_instrument_lock_without_flock_is_exclusive(lock_directory, monkeypatch, error_number):
    def fail_flock(*arguments):
        raise OSError(error_number, "flock is not available")

    monkeypatch.setattr("fcntl.flock", fail_flock)
    lock_directory.mkdir(parents=True)
    first_lock, second_lock = InstrumentLock("GPIB::5"), InstrumentLock("GPIB::5")
    assert first_lock.try_acquire() and not second_lock.try_acquire()
    with pytest.raises(Timeout):
        acquire_file_lock(first_lock.path)
    first_lock.release()
    assert second_lock.try_acquire()
    second_lock.release()


@pytest.mark.parametrize("accepts_one_client", [False, True])
def test_watchdog_early_connection_turns_laser_off(
    virtual_bench, start_owner, get_outputs, wait_until, rig_path, accepts_one_client
):
    server = virtual_bench.servers["laser"]
    server.takes_one_client = accepts_one_client
    process = start_owner(
        """
        from labrc_drivers.safety import ownership, watchdog
        ownership.CONNECTS_EARLY = watchdog.CONNECTS_EARLY = True
        with open_active_rig(): wait_for_input()
        """
    )
    with socket.socket() as other_client:
        if not accepts_one_client:
            other_client.connect(("127.0.0.1", server.port))
            other_client.sendall(b"*IDN?\n")
            other_client.recv(100)
            server.takes_one_client = True  # after this assignment, only an existing connection can reach the laser
        process.kill()
        wait_until(lambda: get_outputs() == OFF)
    server.takes_one_client = False
    with pytest.warns(WatchdogWarning, match="its watchdog turned it off"):
        Rig(rig_path).close()
