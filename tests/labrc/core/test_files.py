"""Output locks on a drive without flock."""

import errno
import socket
import subprocess
import sys

import pytest

import labrc
from labrc.core import files
from labrc.storage.journal import Journal

fcntl = pytest.importorskip("fcntl")

REQUEST = {"task": "memory", "rig": "ideal", "options": {}}
LEASE_S = 0.5
EXIT_WITH_LOCK = f"""
import fcntl, os, pathlib
from labrc.core import files

def fail_flock(*arguments):
    raise OSError(524, "Unknown error 524")

fcntl.flock = fail_flock
files._LOCK_LEASE_S = {LEASE_S}
with files.reserve_outputs(pathlib.Path("run.h5")):
    os._exit(0)
"""


def disable_flock(monkeypatch, error_number=errno.ENOLCK):
    def fail_flock(*arguments):
        raise OSError(error_number, "No locks available")

    monkeypatch.setattr(fcntl, "flock", fail_flock)
    monkeypatch.setattr(files, "_LOCK_LEASE_S", LEASE_S)


@pytest.mark.parametrize("error_number", [errno.ENOLCK, errno.ENOSYS, 524])
def test_reserve_outputs_without_flock_succeeds_and_leaves_no_file(tmp_path, monkeypatch, error_number):
    disable_flock(monkeypatch, error_number)
    with files.reserve_outputs(tmp_path / "run.h5"):
        assert (tmp_path / ".run.h5.lock.soft").exists()
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_journal_without_flock_refuses_second_writer(tmp_path, monkeypatch):
    disable_flock(monkeypatch)
    monkeypatch.setattr(files, "_LOCK_LEASE_S", 3.0)
    with Journal(tmp_path, REQUEST) as journal:
        journal.add({"found": 1})
        with pytest.raises(labrc.InputError, match=r"another process is working in .* delete .*\.lock\.soft"):
            Journal(tmp_path, REQUEST)
    with Journal(tmp_path, REQUEST) as journal:
        assert journal.entries == [{"found": 1}]


@pytest.mark.parametrize("host_name", [socket.gethostname(), "another-host"], ids=["same_host", "another_host"])
def test_reserve_outputs_without_flock_killed_holder_takes_over(tmp_path, monkeypatch, host_name):
    subprocess.run([sys.executable, "-c", EXIT_WITH_LOCK], cwd=tmp_path, check=True)
    marker_path = tmp_path / ".run.h5.lock.soft"
    marker_text = marker_path.read_text()
    assert socket.gethostname() in marker_text
    marker_path.write_text(marker_text.replace(socket.gethostname(), host_name))
    disable_flock(monkeypatch)
    with files.reserve_outputs(tmp_path / "run.h5"):
        assert marker_path.read_text() != marker_text
    assert not list(tmp_path.iterdir())
