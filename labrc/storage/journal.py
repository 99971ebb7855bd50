"""The directory from which a study resumes: its request, and one JSON line for each finished result."""

import json
import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from labrc.core.files import check_writable, lock_output, translate_read_errors, translate_write_errors, write_text
from labrc.core.labels import Labels
from labrc.core.provenance import Provenance, register_origin
from labrc_drivers import InputError

VERSION = 2
REFERENCE_FILE = "reference.npz"


def _to_json_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def read_journal(directory: Path) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the request and the results in `directory`. The study may still be running."""
    request_path = directory / "request.json"
    with translate_read_errors(request_path):
        request = json.loads(request_path.read_text("utf-8"))
        if not _is_request(request):
            raise InputError("it is not the request of a labrc sweep or tuning: choose another directory")
        if request["version"] > VERSION:
            raise InputError(f"its format is version {request['version']}, and this labrc reads up to {VERSION}")
    journal_path = directory / "journal.jsonl"
    with translate_read_errors(journal_path):
        complete_lines = journal_path.read_bytes().rpartition(b"\n")[0] if journal_path.exists() else b""
        entries = [json.loads(line) for line in complete_lines.splitlines()]
        for line_number, entry in enumerate(entries, 1):
            if not _is_entry(entry):
                raise InputError(f"its line {line_number} is not a result")
    return request, entries


def read_origins(directory: Path) -> list[Provenance]:
    """Return the origins stored in `directory`. Format version 1 has none."""
    path = directory / "origins.json"
    with translate_read_errors(path):
        origins = json.loads(path.read_text("utf-8")) if path.exists() else []
        if not isinstance(origins, list) or not all(
            isinstance(origin, dict) and "time" in origin for origin in origins
        ):
            raise InputError("it is not a list of origins")
    return origins


def _is_request(request: Any) -> bool:
    field_types = {"version": int, "task": str, "rig": str, "options": dict}
    return isinstance(request, dict) and all(
        isinstance(request.get(key), expected_type) for key, expected_type in field_types.items()
    )


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and (
        {"point", "reference"} <= entry.keys() or bool({"found", "tuning", "chosen"} & entry.keys())
    )


def drop_unfinished_line(path: Path) -> None:
    """Truncate `path` after its last complete line, because a killed process may have left a partial line."""
    if path.exists():
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)


def _describe_first_change(name: str, previous: Any, current_value: Any) -> str:
    if isinstance(previous, dict) and isinstance(current_value, dict):
        name = next(key for key in previous | current_value if previous.get(key, ...) != current_value.get(key, ...))
        previous = previous.get(name, "not given")
        current_value = current_value.get(name, "not given")
    return f"{name} was {previous!s:.100}, and is now {current_value!s:.100}"


class Journal:
    """A study's results, appended to `directory`. Without a directory, they are kept in memory only."""

    def __init__(self, directory: str | Path | None, request: Mapping[str, object]) -> None:
        self.entries: list[dict[str, Any]] = []
        self.origins: list[Provenance] = []
        self.version = VERSION  # a directory keeps the format version with which it was created
        self.directory = Path(directory) if directory else None
        self._resources = ExitStack()
        if self.directory:
            with ExitStack() as exit_stack:
                self._open_directory(
                    self.directory, json.loads(json.dumps(request, default=_to_json_value)), exit_stack
                )
                self._resources = exit_stack.pop_all()

    def _open_directory(self, directory: Path, request: dict[str, Any], exit_stack: ExitStack) -> None:
        request_path = directory / "request.json"
        self._journal_path = directory / "journal.jsonl"
        if request_path.exists():
            read_journal(directory)  # reject an unrelated directory before writing to it
        elif directory.exists() and (directory.is_file() or any(directory.glob("[!.]*"))):
            raise InputError(f"{directory} already exists, and labrc never overwrites: choose another directory")
        check_writable(directory)
        exit_stack.enter_context(
            lock_output(directory, directory / ".lock", f"another process is working in {directory}")
        )
        if not request_path.exists():
            write_text(request_path, json.dumps({"version": VERSION, **request}, indent=1))
        stored_request, self.entries = read_journal(directory)
        self.origins = read_origins(directory)
        self.version = stored_request.pop("version")
        changed_keys = [key for key in stored_request | request if stored_request.get(key) != request.get(key)]
        if changed_keys:
            change_description = _describe_first_change(
                changed_keys[0], stored_request.get(changed_keys[0]), request.get(changed_keys[0])
            )
            raise InputError(
                f"{directory} was begun with other {', '.join(changed_keys)} ({change_description}): undo that, or "
                "choose another directory"
            )
        with translate_write_errors(self._journal_path):
            self._file = exit_stack.enter_context(self._journal_path.open("ab", buffering=0))
            drop_unfinished_line(self._journal_path)

    @property
    def has_origin_from_0_2_0(self) -> bool:
        """Whether release 0.2.0, which stored its version as 0.1.0, wrote to this study."""
        return any(origin.get("labrc_version") == "0.1.0" for origin in self.origins)

    def check_resumable(self) -> None:
        """Raise InputError if the directory has format version 1, whose results used other defaults."""
        if self.version == 1:
            raise InputError(
                f"{self.directory} was begun by labrc 0.1.0, whose defaults differ, so it cannot be "
                "continued: choose another "
                f"--out. labrc report {self.directory} shows its finished results"
            )

    def add(self, entry: Mapping[str, object]) -> None:
        if self.directory:
            with translate_write_errors(self._journal_path):
                self._append_line(json.dumps(entry, default=_to_json_value).encode() + b"\n")
        self.entries.append(dict(entry))

    def _append_line(self, line: bytes) -> None:
        """Append all of `line` or none of it. On a nearly full disk, `write` returns a short count and no error."""
        try:
            while line:
                line = line[self._file.write(line) :]
            os.fsync(self._file.fileno())
        except OSError:
            with suppress(OSError):
                drop_unfinished_line(self._journal_path)
            raise

    def add_origin(self, origin: Provenance) -> int:
        """Store `origin` if it is new, and return the index by which entries refer to it."""
        previous_count = len(self.origins)
        origin_index = register_origin(self.origins, origin)
        if origin_index > previous_count:
            self._save_origins()
        return origin_index

    def add_labels(self, origin: Provenance) -> None:
        """Store only the notes and tags of `origin`, for a study that has no points left to measure."""
        if origin["notes"] or origin["tags"]:
            self.origins = self.origins or [origin]
            labels = Labels.from_origins([self.origins[-1], origin])
            self.origins[-1] |= {"notes": labels.notes, "tags": list(labels.tags)}
            self._save_origins()

    def _save_origins(self) -> None:
        if self.directory:
            write_text(self.directory / "origins.json", json.dumps(self.origins))

    def discard_request(self, *discardable_names: str) -> None:
        """Delete a request that produced no result, so that a corrected request can use the directory.

        Any file other than the journal's own and `discardable_names` counts as a result.
        """
        names = (*discardable_names, "journal.jsonl", "origins.json", REFERENCE_FILE, "request.json")
        if self.directory and not self.entries and all(path.name in names for path in self.directory.glob("[!.]*")):
            self._file.close()
            for name in names:
                (self.directory / name).unlink(missing_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._resources.close()
