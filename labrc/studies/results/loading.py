"""Loading a stored result of any kind from its path."""

from pathlib import Path
from typing import TYPE_CHECKING

from labrc.core.errors import InputError
from labrc.core.provenance import Provenance
from labrc.storage.figure_metadata import FIGURE_SUFFIXES
from labrc.storage.journal import read_journal, read_origins

if TYPE_CHECKING:
    from labrc.storage.run import Run


def load_result(path: Path) -> object:
    """Return the run, calibration, sweep, tuning or comparison at `path`. Only that kind's modules are imported."""
    if directory := _find_study_directory(path):
        from labrc.studies.sweep.result import load_sweep
        from labrc.studies.tuning.result import load_tuning

        return load_sweep(directory) if "grid" in read_journal(directory)[0] else load_tuning(directory)
    if path.suffix.lower() in FIGURE_SUFFIXES:
        from labrc.studies.comparison import load_comparison

        return load_comparison(path)
    if path.suffix.lower() == ".json":
        from labrc.backends.calibration_store import load_calibration

        return load_calibration(path)
    return _load_run(path)


def load_origins(path: Path) -> list[Provenance]:
    directory = _find_study_directory(path)
    return read_origins(directory) if directory else _load_run(path).origins


def _load_run(path: Path) -> "Run":
    from h5py import is_hdf5

    from labrc.storage.run_file import load_run

    if path.is_file() and not is_hdf5(path):
        raise InputError(
            f"{path} is not a run file or a study's directory. For a table of numbers, give the figure beside it"
        )
    return load_run(path)


def _find_study_directory(path: Path) -> Path | None:
    """Return the study directory that `path` is or belongs to, or None if `path` is another file."""
    if path.name in ("results.csv", "settings.toml", "request.json", "journal.jsonl", "origins.json"):
        path = path.parent
    if not path.is_dir():
        return None
    if not (path / "request.json").exists():
        raise InputError(
            f"{path} is not the directory of a sweep or a tuning. labrc list shows the results in a directory"
        )
    return path
