"""The lock directory, and the lock that grants one process exclusive access to an instrument.

The operating system releases a lock when its process terminates, normally or abnormally.
"""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, Timeout

from labrc_drivers.addresses import normalize_address
from labrc_drivers.errors import InstrumentError
from labrc_drivers.file_locks import acquire_file_lock
from labrc_drivers.renaming import replace_file

SHARED_FILE_MODE = 0o666
_SHARED_DIRECTORY_MODE = 0o777
_DIRECTORY_LOCK_TIMEOUT_S = 10.0


def get_lock_directory() -> Path:
    """Return the directory that all users of this host share. It may not exist yet.

    It is not the temporary directory, because each user and each shell may have its own.
    """
    if directory := os.environ.get("LABRC_LOCK_DIRECTORY"):
        return Path(directory).absolute()
    parent_directory = os.environ.get("PUBLIC", r"C:\Users\Public") if sys.platform == "win32" else "/tmp"
    return Path(parent_directory, "labrc-locks")


def create_shared_directory(directory: Path) -> None:
    with suppress(FileExistsError):
        directory.mkdir(parents=True)
        directory.chmod(_SHARED_DIRECTORY_MODE)


@contextmanager
def lock_directory(directory: Path, timeout_s: float = _DIRECTORY_LOCK_TIMEOUT_S) -> Iterator[None]:
    """Serialise changes to the locks in `directory`, so that a lock file can be deleted without a race.

    An OSError in the block is raised as InstrumentError.
    """
    try:
        create_shared_directory(directory)
        lock = acquire_file_lock(directory / "folder.lock", timeout_s, SHARED_FILE_MODE)
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise InstrumentError(
            f"cannot use the lock directory {directory}, which needs free space and write access for every user: {error}"
        ) from None


def write_shared(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, with permissions that let another user read and replace it."""
    create_shared_directory(path.parent)
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary_path.write_text(text, encoding="utf-8")
        temporary_path.chmod(SHARED_FILE_MODE)
        replace_file(temporary_path, path)
    finally:
        remove_shared(temporary_path)


def read_shared(path: Path) -> str:
    """Return the text of `path`, or an empty string if it cannot be read."""
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def remove_shared(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


class InstrumentLock:
    """The lock of the instrument at `address`. Acquire and release it inside `lock_directory`."""

    def __init__(self, address: str) -> None:
        self.name = hashlib.sha256(normalize_address(address).encode()).hexdigest()[:16]
        self.path = get_lock_directory() / f"{self.name}.lock"
        self._file_lock: BaseFileLock | None = None
        self._inode = 0

    @property
    def is_held(self) -> bool:
        """Whether this object holds the lock, and its file has not been deleted or replaced since."""
        try:
            return self._file_lock is not None and Path(self._file_lock.lock_file).stat().st_ino == self._inode
        except OSError:
            return False

    def try_acquire(self) -> bool:
        """Return whether the lock is now held. A lock whose file was deleted is acquired again."""
        if self.is_held:
            return True
        self.release()
        try:
            self._file_lock = acquire_file_lock(self.path, mode=SHARED_FILE_MODE)
        except Timeout:
            return False
        self._inode = Path(self._file_lock.lock_file).stat().st_ino
        return True

    def release(self, remove_file: bool = True) -> None:
        """Release the lock if it is held. Outside `lock_directory`, `remove_file` must be false."""
        owns_file = self.is_held
        if self._file_lock is not None:
            self._file_lock.release()
            self._file_lock = None
        if owns_file and remove_file:
            remove_shared(self.path)
