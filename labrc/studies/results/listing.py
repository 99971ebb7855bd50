"""Discovery of the runs, sweeps and tunings in a directory, from their headers only."""

import json
import logging
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from labrc.core.errors import InputError
from labrc.core.labels import Labels
from labrc.core.provenance import Provenance
from labrc.storage.figure_metadata import FIGURE_SUFFIXES
from labrc.storage.hdf5 import TEXT, open_hdf5, read_attributes, read_labels
from labrc.storage.journal import read_journal, read_origins

Entry = dict[str, Any]  # the keys in COLUMNS, and one key for each option

COLUMNS = (
    "path", "kind", "task", "rig", "created", "metric", "score", "validation_score", "baseline", "complete",
    "simulated", "tags", "notes", "calibrated", "labrc_version",
)  # fmt: skip
_NON_RUN_SUFFIXES = frozenset((*FIGURE_SUFFIXES, ".csv", ".txt", ".html", ".json", ".toml", ".py", ".wav", ".npy"))
_OPTION_ATTRIBUTES = ("settings", "task_options", "training")
_ATTRIBUTE_TYPES = {
    **dict.fromkeys(
        ("task", "rig", "created", "metric", "labrc_version", "labels", "provenance", *_OPTION_ATTRIBUTES), TEXT
    ),
    **dict.fromkeys(("complete", "simulated"), bool),
    **dict.fromkeys(("score", "validation_score", "baseline"), float),
}
_HDF5_SIGNATURE = b"\x89HDF"


def find_results(directory: Path) -> list[Entry]:
    """Return an entry for each result under `directory`. An unreadable result is logged and skipped."""
    if not directory.is_dir():
        raise InputError(f"there is no directory {directory}")
    entries = []
    for path, is_study in _iterate_candidate_paths(directory):
        try:
            entry = _read_study_entry(path) if is_study else _read_run_entry(path)
        except (InputError, OSError) as error:
            logging.getLogger("labrc").warning("%s", error)
            continue
        if entry:
            entry.pop("trained_on", None)
            entries.append(dict.fromkeys(COLUMNS) | entry | {"path": str(path)})
    return entries


def _iterate_candidate_paths(directory: Path) -> Iterator[tuple[Path, bool]]:
    for parent_directory, subdirectories, file_names in os.walk(directory):
        if "request.json" in file_names and "journal.jsonl" in file_names:
            yield Path(parent_directory), True
        if "pyvenv.cfg" in file_names:
            subdirectories.clear()
        subdirectories[:] = sorted(
            name for name in subdirectories if not name.startswith(".") and not name.endswith(".parts")
        )
        for name in sorted(file_names):
            path = Path(parent_directory, name)
            if not name.startswith(".") and path.suffix.lower() not in _NON_RUN_SUFFIXES and path.is_file():
                yield path, False


def _read_run_entry(path: Path) -> Entry | None:
    with path.open("rb") as binary_file:
        if binary_file.read(len(_HDF5_SIGNATURE)) != _HDF5_SIGNATURE:
            return None
    with open_hdf5(path) as hdf5_file:
        if str(hdf5_file.attrs.get("format")) != "labrc-run":
            return None
        attributes = read_attributes(hdf5_file, _ATTRIBUTE_TYPES)
        entry: Entry = {name: value for name, value in attributes.items() if name in COLUMNS}
        entry |= {"kind": "run", **_build_label_columns(read_labels(attributes), json.loads(attributes["provenance"]))}
        for attribute_name in _OPTION_ATTRIBUTES:
            entry = json.loads(attributes[attribute_name]) | entry
    if entry.get("trained_mask"):
        entry["mask"] = "trained"
    return entry


def _read_study_entry(directory: Path) -> Entry:
    """Return the entry of a study, with the scores and settings that were best on validation data."""
    from labrc.studies.sweep.result import load_sweep
    from labrc.studies.tuning.result import select_answer
    from labrc.tasks import get_task_class

    request, entries = read_journal(directory)
    origins = read_origins(directory)
    request_time = datetime.fromtimestamp((directory / "request.json").stat().st_mtime, UTC).isoformat(
        timespec="seconds"
    )
    first_origin: Provenance = origins[0] if origins else {"time": request_time}
    entry: Entry = (
        first_origin.get("options", {})
        | request["options"]
        | _build_label_columns(Labels.from_origins(origins), first_origin)
    )
    entry |= {"task": request["task"], "rig": request["rig"], "created": first_origin["time"]}
    entry |= {
        "labrc_version": first_origin.get("labrc_version"),
        "metric": get_task_class(request["task"]).resolve_metric(request["options"]),
    }
    if "grid" in request:
        sweep = load_sweep(directory)
        entry |= {"kind": "sweep", "complete": len(sweep.points) == sweep.size, "simulated": sweep.simulated}
        entry |= next(iter(sweep.ranked()), {})
    else:
        answer = select_answer(entries)
        answer_fields: Entry = vars(answer) if answer else {}
        entry |= {"kind": "tuning", "complete": bool(answer_fields), **answer_fields.get("settings", {})}
        entry |= {name: answer_fields.get(name) for name in ("score", "validation_score", "baseline", "simulated")}
    if isinstance(entry.get("mask"), list):
        entry["mask"] = "trained" if entry.get("trained_mask") else "user"
    return entry


def _build_label_columns(labels: Labels, origin: Provenance) -> Entry:
    return {"tags": list(labels.tags), "notes": labels.notes, "calibrated": origin.get("calibration", {}).get("time")}
