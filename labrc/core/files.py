"""File access: errors that name the file, atomic writes, and reservation of output names."""

import os
import re
import tempfile
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from filelock import Timeout

from labrc.core.errors import InputError, StorageError
from labrc_drivers.file_locks import acquire_file_lock
from labrc_drivers.renaming import replace_file

_LOCK_LEASE_S = 30.0  # on a drive without flock, the time after which the lock of a killed job on another host expires


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Raise a failed read in the block as an InputError that names `path` and the cause."""
    try:
        yield
    except (OSError, ValueError, EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or str(error).strip()}") from None


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise a failed write in the block as a StorageError that names `path` and the cause."""
    try:
        yield
    except (OSError, RuntimeError) as error:  # h5py raises either for a full disk
        hdf5_errno = re.search(r"errno = (\d+)", str(error))
        cause = os.strerror(int(hdf5_errno[1])) if hdf5_errno else getattr(error, "strerror", None) or error
        raise StorageError(f"cannot write {path}: {cause}") from error


@contextmanager
def write_atomically(path: Path, scratch_directory: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` after the block has written it and it has been flushed to disk."""
    temporary_path = (scratch_directory or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        with translate_write_errors(path):
            temporary_path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary_path
            with temporary_path.open("r+b") as file:
                os.fsync(file.fileno())
            replace_file(temporary_path, path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def refuse_existing(*paths: Path) -> None:
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"{path} already exists, and labrc never overwrites: choose another name")


@contextmanager
def reserve_outputs(*paths: Path, may_exist: bool = False) -> Iterator[None]:
    """Lock the output `paths` of a job. Each must be writable, unlocked and, unless `may_exist`, new."""
    new_paths = () if may_exist else paths
    refuse_existing(*new_paths)
    with ExitStack() as reservations:
        for path in paths:
            reservations.enter_context(_reserve_output(path))
        refuse_existing(*new_paths)  # another job may have finished meanwhile
        yield


@contextmanager
def _reserve_output(path: Path) -> Iterator[None]:
    check_writable(path.parent, path)
    lock_path = path.with_name(f".{path.name}.lock")
    conflict_message = f"another process is writing {path}, or it is named twice: choose another name"
    with ExitStack() as cleanup_stack, lock_output(path, lock_path, conflict_message):
        cleanup_stack.callback(_remove_lock_file, lock_path)  # after the release: Windows cannot delete a locked file
        yield


def _remove_lock_file(lock_path: Path) -> None:
    with suppress(OSError):
        lock_path.unlink()


@contextmanager
def lock_output(path: Path, lock_path: Path, conflict_message: str) -> Iterator[None]:
    """Hold `lock_path`, the lock of the output `path`. If it is held, raise InputError with `conflict_message`."""
    with translate_write_errors(path):
        try:
            lock = acquire_file_lock(lock_path, lease_s=_LOCK_LEASE_S)
        except Timeout as error:
            if error.lock_file != str(lock_path):  # a marker file, which never expires if a crash left it empty
                conflict_message += f". If no such process exists, delete {error.lock_file}"
            raise InputError(conflict_message) from None
    try:
        yield
    finally:
        lock.release()


def check_writable(directory: Path, target_path: Path | None = None) -> None:
    """Raise StorageError unless `directory` is writable. The message names `target_path`, if given."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=directory, buffering=0) as probe_file:
            probe_file.write(b"labrc")  # an empty file can be created even on a full disk
    except FileExistsError:
        raise StorageError(f"cannot write {target_path or directory}: {directory} is not a directory") from None
    except OSError as error:
        raise StorageError(f"cannot write {target_path or directory}: {error.strerror}") from None


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def make_unique_path(kind: str, suffix: str, directory: Path = Path("runs")) -> Path:
    """Return a new path in `directory`. Its random part distinguishes commands that start in the same second."""
    return directory / f"{kind}-{datetime.now():%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}{suffix}"
