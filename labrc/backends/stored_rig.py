"""Validation of a rig name that was read from a stored file.

Opening a rig file imports the modules that it names and drives the instruments at its addresses, and a stored file may
come from anyone. Pass every rig name that was read from one through `resolve_stored_rig` before any other use.
"""

from pathlib import Path

from labrc.backends.settings import BACKENDS
from labrc.core.errors import InputError
from labrc_drivers.opened_rigs import find_rig_mismatch

_RIG_OPTION = "--rig (in Python, rig=)"


def resolve_stored_rig(stored_rig: str, source: str, option: str = _RIG_OPTION) -> str:
    """Return `stored_rig` if it is a backend's name or the absolute path of a rig file that this user has opened.

    Otherwise raise InputError, which names the stored file as `source` and the way to give a rig as `option`.
    """
    if stored_rig.lower() in BACKENDS:
        return stored_rig
    if not Path(stored_rig).is_absolute():  # A relative path depends on the working directory.
        raise InputError(f"{source} has {stored_rig!r} as its rig, and no rig file's full path: give one with {option}")
    if mismatch := find_rig_mismatch(stored_rig):
        raise InputError(
            f"{source} names the rig file {stored_rig}, but {mismatch}. A rig file can run Python code and turn a "
            f"laser on, so give one that you trust with {option}"
        )
    return stored_rig
