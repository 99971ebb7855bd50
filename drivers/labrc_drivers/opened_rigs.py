"""The per-user record of the rig files that were opened, and of their contents at that time.

Each rig file has one JSON record in `opened-rigs` under the labrc home directory. A missing or unreadable record means
"not opened", so a failed write can only cause a refusal.
"""

import hashlib
import json
import logging
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from labrc_drivers.home import get_home_directory
from labrc_drivers.rig_file import RigFile

VERSION = 1
_UPPER_LIMITS = ("max_v", "max_power_mw", "max")
_LOWER_LIMITS = ("min_v", "min")
_MODULE_ADDRESS = re.compile(r"\s*(\w+)[\w.]*:[\w.]+\s*")  # "mylab:smu.voltage"; the group is the top-level module


def record_opened_rig(file: RigFile) -> None:
    """Record that this user opened `file`. Does nothing for a rig that was not read from a path."""
    if file.path is None:
        return
    record_path = _get_record_path(str(file.path))
    try:
        record = {"version": VERSION, "path": str(file.path), "contents": _read_contents(file.path, file.text)}
        if record != _read_record(str(file.path)):
            record_path.parent.mkdir(parents=True, exist_ok=True)
            record_path.write_text(json.dumps(record, indent=1), encoding="utf-8")
    except OSError as error:  # a full disk must not prevent opening a rig
        logging.getLogger("labrc").warning("cannot record in %s that %s was opened: %s", record_path, file.path, error)


def find_rig_mismatch(path: str) -> str | None:
    """Return why `path` is not a rig file that this user opened, or None if it is one.

    Comments, layout and tightened limits may differ from the record. `path` is accessed only if it has a record,
    because accessing a network path contacts its host.
    """
    record = _read_record(path)
    if record is None:
        return "labrc has no record that you have opened it"
    try:
        if str(Path(path).resolve()) != path:
            return "it has become a link to another file since you opened it"
        contents = _read_contents(Path(path), Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        return f"it cannot be read ({getattr(error, 'strerror', None) or error})"
    previous = record["contents"]
    changed_keys = [key for key in previous | contents if not _is_accepted(key, previous.get(key), contents.get(key))]
    return f"{', '.join(changed_keys)} changed since you last opened it" if changed_keys else None


def _is_accepted(key: str, previous: object, current: object) -> bool:
    """Return whether `current` equals `previous`, or is a tighter value of the limit `key`."""
    if isinstance(previous, int | float) and isinstance(current, int | float):
        name = key.rpartition(".")[2]
        if name in _UPPER_LIMITS:
            return current <= previous
        if name in _LOWER_LIMITS:
            return current >= previous
    return current == previous


def _get_record_path(path: str) -> Path:
    digest = hashlib.sha256(path.encode(errors="backslashreplace")).hexdigest()
    return get_home_directory() / "opened-rigs" / f"{digest}.json"


def _read_record(path: str) -> dict[str, Any] | None:
    try:
        record = json.loads(_get_record_path(path).read_text(encoding="utf-8"))
    except OSError, ValueError:
        return None
    match record:
        case {"version": version, "contents": dict()} if version == VERSION:
            return record
    return None


def _read_contents(path: Path, text: str) -> dict[str, object]:
    """Return the values in `text` by dotted key, and the SHA-256 of each source file that they name beside `path`."""
    contents = dict(_flatten_table(tomllib.loads(text)))
    addresses = (_MODULE_ADDRESS.fullmatch(value) for value in contents.values() if isinstance(value, str))
    for module in sorted({address[1] for address in addresses if address}):
        for source in (*path.parent.glob(f"{module}.py"), *path.parent.glob(f"{module}/**/*.py")):
            contents[source.relative_to(path.parent).as_posix()] = hashlib.sha256(source.read_bytes()).hexdigest()
    return contents


def _flatten_table(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten_table(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
