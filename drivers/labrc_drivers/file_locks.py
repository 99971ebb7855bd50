"""Exclusive file locks that also work on network drives."""

import errno
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, SoftFileLock

_ENOTSUPP = 524  # a Linux kernel code that Lustre and some NFS clients pass to user space
_FLOCK_UNAVAILABLE_ERRNOS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, _ENOTSUPP)
_LEASE_MARGIN_S = 1.0


def acquire_file_lock(
    path: Path, timeout_s: float = 0.0, mode: int = 0o644, lease_s: float | None = None
) -> BaseFileLock:
    """Acquire and return the lock at `path`, or raise `filelock.Timeout` after `timeout_s`.

    Where the file system has no `flock`, as on NFS without a lock daemon, the lock is a marker file beside `path`.
    filelock removes a marker whose process has ended on this host. `mode` sets the file's permissions.

    filelock cannot detect a process exit on another host. For a `path` that several hosts use, pass `lease_s`:
    the holder then refreshes its marker, and a contender waits `lease_s` before it removes an unchanged marker.
    """
    lock: BaseFileLock = FileLock(path, mode=mode, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(timeout=timeout_s)
    except OSError as error:
        if error.errno not in _FLOCK_UNAVAILABLE_ERRNOS:
            raise
        marker_path = path.with_name(f"{path.name}.soft")
        if lease_s is None:
            lock = SoftFileLock(marker_path, thread_local=False)
        else:
            lock = SoftFileLease(marker_path, lease_duration=lease_s, thread_local=False)
            timeout_s += lease_s + _LEASE_MARGIN_S
        lock.acquire(timeout=timeout_s)
    return lock
