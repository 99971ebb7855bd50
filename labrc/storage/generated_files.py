"""Rewriting the files that a study derives from its journal, without losing a user's edits."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from labrc.core.files import translate_read_errors, write_atomically, write_text
from labrc.storage.data_files import compute_digest

_DIGESTS_FILE = ".generated"  # in the study's directory: the digest of each file that labrc wrote, one per line


def is_generated(path: Path, study_directory: Path) -> bool:
    """Return whether labrc wrote exactly this content for the study."""
    return compute_digest(path) in _read_digests(study_directory)


def register_generated(path: Path, study_directory: Path) -> None:
    """Record that labrc wrote the current content of `path`."""
    digests = _read_digests(study_directory)
    digest = compute_digest(path)
    if digest not in digests:
        write_text(study_directory / _DIGESTS_FILE, "\n".join([*digests, digest]) + "\n")


def generate_numbered_paths(path: Path, label: str = "") -> Iterator[Path]:
    """Yield `path` with `label` and the numbers from 1 appended to its stem."""
    return (path.with_stem(f"{path.stem}{label}-{suffix_number}") for suffix_number in count(1))


@contextmanager
def preserve_edits(study_directory: Path, *paths: Path) -> Iterator[None]:
    """Back up each of `paths` whose content labrc did not write, for a block that rewrites them all."""
    backup_paths = {}
    for path in paths:
        if path.exists() and not is_generated(path, study_directory):
            backup_paths[path] = next(name for name in generate_numbered_paths(path, "-backup") if not name.exists())
            with write_atomically(backup_paths[path]) as temporary_path:
                shutil.copyfile(path, temporary_path)
    yield
    for path in paths:
        register_generated(path, study_directory)
    for path, backup_path in backup_paths.items():
        if compute_digest(backup_path) == compute_digest(path):
            backup_path.unlink()
        else:
            logging.getLogger("labrc").warning(
                "%s may have been edited, so its content is kept in %s", path, backup_path
            )


def _read_digests(study_directory: Path) -> list[str]:
    path = study_directory / _DIGESTS_FILE
    with translate_read_errors(path):
        return path.read_text("utf-8").split() if path.exists() else []
