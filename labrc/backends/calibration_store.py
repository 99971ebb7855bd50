"""Saved calibrations: one directory for each set of instruments, with one JSON file for each calibration."""

import hashlib
import json
import logging
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from labrc.core.files import check_writable, translate_read_errors, write_text
from labrc_calibration import Calibration
from labrc_calibration.results.base import BaseCalibration
from labrc_calibration.results.node_calibration import NodeCalibration
from labrc_drivers.errors import InputError, format_validation_error
from labrc_drivers.home import get_home_directory


def _get_directory(identities: dict[str, str]) -> Path:
    return (
        get_home_directory()
        / "calibrations"
        / hashlib.sha256(json.dumps(identities, sort_keys=True).encode()).hexdigest()[:16]
    )


def check_calibrations_can_be_saved() -> None:
    """Raise an error if the directory is not writable. Call this before measuring a calibration."""
    check_writable(get_home_directory() / "calibrations")


def get_calibration_path(calibration: BaseCalibration) -> Path:
    """Return the file that holds `calibration`, or else an unused name for it.

    A revision has the `time` of its original, with hum or wander that was measured later. Its name has a number appended.
    """
    path = first_path = _get_directory(calibration.identities) / f"{calibration.time:%Y%m%d-%H%M%S-%f}.json"
    revision = 0
    while path.exists() and not _contains_calibration(path, calibration):
        revision += 1
        path = first_path.with_stem(f"{first_path.stem}_{revision:03d}")
    return path


def _contains_calibration(path: Path, calibration: BaseCalibration) -> bool:
    try:
        return load_calibration(path) == calibration
    except InputError:
        return False


def save_calibration(calibration: BaseCalibration) -> Path:
    """Save a calibration for the next time that the same instruments are opened, and return the file's path.

    Parameters
    ----------
    calibration
        A calibration from `labrc.calibrate`.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     calibration = labrc.calibrate(rig, diagnose=False).calibration
    >>> labrc.save_calibration(calibration).suffix
    '.json'
    """
    path = get_calibration_path(calibration)
    write_text(path, calibration.model_dump_json(indent=1))
    return path


def load_calibration(path: str | Path) -> Calibration | Any:
    """Read a saved calibration. For a rig with node = "other", it contains only timing and noise.

    Parameters
    ----------
    path
        The calibration's JSON file.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     calibration = labrc.calibrate(rig, diagnose=False).calibration
    >>> labrc.load_calibration(labrc.save_calibration(calibration)) == calibration
    True
    """
    with translate_read_errors(Path(path)):
        return parse_calibration(json.loads(Path(path).read_text(encoding="utf-8-sig")))


def parse_calibration(stored: object) -> BaseCalibration:
    """Return the calibration that the JSON value `stored` describes, or raise InputError."""
    try:
        return (NodeCalibration if isinstance(stored, dict) and "node" in stored else Calibration).model_validate(
            stored
        )
    except ValidationError as error:
        raise InputError(
            f"it is not a calibration that this labrc reads: {format_validation_error(error):.200}"
        ) from None


def load_saved_calibrations(identities: dict[str, str]) -> Iterator[BaseCalibration]:
    """Yield the readable calibrations of exactly the instruments in `identities`, newest first."""
    for path in sorted(_get_directory(identities).glob("*.json"), reverse=True):
        try:
            calibration = load_calibration(path)
            if calibration.identities == identities:
                yield calibration
        except InputError as error:
            logging.getLogger("labrc").warning("%s", error)


def load_latest_calibration(identities: dict[str, str]) -> BaseCalibration | None:
    return next(load_saved_calibrations(identities), None)


def load_initial_calibration(identities: dict[str, str]) -> BaseCalibration | None:
    """Return the newest calibration without its later revisions, or None if none is saved.

    Revisions only increase hum and wander. If a new session inherited them, one transient disturbance would widen the
    record tolerances permanently.
    """
    for _, revisions in groupby(load_saved_calibrations(identities), key=lambda calibration: calibration.time):
        return list(revisions)[-1]
    return None
