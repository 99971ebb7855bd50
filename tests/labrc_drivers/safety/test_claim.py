import os
import stat
import sys

import pytest

import labrc
from labrc_drivers import InstrumentError, Rig
from labrc_drivers.locks import InstrumentLock


def test_second_process_is_refused_for_any_temporary_directory_and_host_spelling(
    start_owner, rig_path, get_outputs, tmp_path
):
    process = start_owner(env=os.environ | dict.fromkeys(("TMPDIR", "TEMP", "TMP", "HOME"), str(tmp_path)))
    for host in ("127.0.0.1", "LocalHost", "127.1"):
        (other_rig_path := tmp_path / "other.toml").write_text(rig_path.read_text().replace("127.0.0.1", host))
        with pytest.raises(InstrumentError, match=rf"\[laser\].*in use by another.*process {process.pid}"):
            Rig(other_rig_path)
    assert get_outputs() == (True, True)  # the rejected open changed no output


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has other permissions")
def test_lock_files_are_writable_by_every_user(rig, lock_directory):
    lock = InstrumentLock(rig.laser.config.address).path
    assert stat.S_IMODE(lock_directory.stat().st_mode) == 0o777
    for path in (lock, lock.with_suffix(".holder"), lock.with_name("folder.lock")):
        assert stat.S_IMODE(path.stat().st_mode) == 0o666


def test_closed_rig_leaves_no_lock_files(lock_directory):
    with labrc.open_rig("virtual") as rig:
        names = [InstrumentLock(config.address).name for config in rig.file.tables.values()]
        assert all(any(lock_directory.glob(f"{name}.*")) for name in names)
    assert {path.name for path in lock_directory.iterdir()} <= {"folder.lock"}
