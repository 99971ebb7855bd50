"""Lookup, by content digest, of the data file that a stored file names."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from labrc.config.option_registry import TASK_OPTIONS, select_file_options
from labrc.core.files import translate_read_errors
from labrc.core.unverified_path import UnverifiedPath


def select_data_options(names: Iterable[str]) -> list[str]:
    """Return the `names` of options that are a task's data files. Bench files are excluded."""
    return [
        name for name in select_file_options(names) if any(name in task.model_fields for task in TASK_OPTIONS.values())
    ]


def compute_digest(path: Path) -> str:
    """Return 64 bits of the SHA-256 of a file, or of the names and contents of all files in a directory."""
    if path.is_dir():
        files = [file for file in sorted(path.rglob("*")) if file.is_file()]
        digests = {file.relative_to(path).as_posix(): compute_digest(file) for file in files}
        return hashlib.sha256(repr(digests).encode()).hexdigest()[:16]
    with translate_read_errors(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def list_candidates(stored_path: Path, referring_path: Path) -> list[Path]:
    """Return the existing paths that `stored_path` in the file `referring_path` may refer to, the most likely first."""
    candidate_paths: dict[Path, Path] = {}
    for path in _generate_paths(stored_path, referring_path):
        if path.exists():
            candidate_paths.setdefault(path.resolve(), path)
    return list(candidate_paths.values())


def find_by_digest(stored_path: Path, digest: str, referring_path: Path) -> str:
    """Return the candidate that has `digest`, or else an `UnverifiedPath`."""
    candidate_paths = list_candidates(stored_path, referring_path)
    matching_path = next((path for path in candidate_paths if compute_digest(path) == digest), None)
    return str(matching_path) if matching_path else mark_unverified(stored_path, referring_path)


def mark_unverified(stored_path: Path, referring_path: Path) -> UnverifiedPath:
    """Return `stored_path` with the reason why none of its candidates is used."""
    candidate_paths = ", ".join(map(str, list_candidates(stored_path, referring_path)))
    cause = f"the content of {candidate_paths} differs from it" if candidate_paths else "it was not found"
    path = UnverifiedPath(stored_path)
    path.reason = f"{referring_path} was made with the data file {stored_path}, and {cause}"
    return path


def _generate_paths(stored_path: Path, referring_path: Path) -> Iterator[Path]:
    """Yield `stored_path`, then each of its suffixes under each parent directory of `referring_path`.

    The working directory of a relative path is unknown, and a directory may have been moved with its data.
    """
    yield stored_path
    path_parts = stored_path.parts[bool(stored_path.anchor) :]
    for first_index in range(len(path_parts)):
        for directory in referring_path.resolve().parents:
            yield directory.joinpath(*path_parts[first_index:])
