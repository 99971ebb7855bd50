"""Closes instrument connections in a forked child.

An orphaned worker could otherwise hold an instrument that accepts one client, and nothing could turn it off. Closing
the link in the child could end the parent's session, so only the child's descriptors are replaced.
"""

import os
import stat
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple


class _Descriptor(NamedTuple):
    number: int
    device: int  # `device` and `inode` detect reuse of the descriptor number
    inode: int


_descriptors_by_owner: weakref.WeakKeyDictionary[object, set[_Descriptor]] = weakref.WeakKeyDictionary()


@contextmanager
def close_on_fork(owner: object) -> Iterator[None]:
    """Mark the sockets and devices that the block opens, through any library, for closing in forked children."""
    earlier_descriptors = _list_connection_descriptors()
    yield
    _descriptors_by_owner[owner] = _list_connection_descriptors() - earlier_descriptors


def _list_connection_descriptors() -> set[_Descriptor]:
    descriptors = set()
    for entry in Path("/dev/fd").glob("*"):  # empty on Windows, which has no fork
        with suppress(OSError):
            file_status = os.fstat(int(entry.name))
            if stat.S_ISSOCK(file_status.st_mode) or stat.S_ISCHR(file_status.st_mode):
                descriptors.add(_Descriptor(int(entry.name), file_status.st_dev, file_status.st_ino))
    return descriptors


def _replace_inherited_descriptors() -> None:
    inherited_descriptors = set().union(*_descriptors_by_owner.values())
    if inherited_descriptors:
        open_descriptors = inherited_descriptors & _list_connection_descriptors()
        with Path(os.devnull).open("r+b") as null_device:
            for descriptor in open_descriptors:
                os.dup2(null_device.fileno(), descriptor.number, inheritable=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_inherited_descriptors)
