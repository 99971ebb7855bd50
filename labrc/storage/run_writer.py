"""Incremental saving of a run, so that a killed process or a full disk loses no finished record.

An interrupted write corrupts an HDF5 file. Each record therefore goes into its own part file beside the run
file. At the end the parts are merged into a new file, which atomically replaces the run file.
"""

import logging
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

import h5py

from labrc.core.files import refuse_existing, reserve_outputs, translate_read_errors
from labrc.demux.segment_record import SegmentRecord
from labrc.storage.hdf5 import create_hdf5
from labrc.storage.records import (
    RECORD_PART_PATTERN,
    REJECTED_PART_PATTERN,
    check_part,
    get_dataset_name,
    get_parts_directory,
    get_scalar_fields,
    write_record,
)
from labrc.storage.run import Run
from labrc.storage.run_file import write_run
from labrc_drivers import InputError, Record

_RECORD_PATTERNS = (RECORD_PART_PATTERN, REJECTED_PART_PATTERN)
_SCRATCH_PATTERNS = (".*.tmp", "lock")  # left by a killed process; "lock" only by release 0.1.0


def _get_record_name(segment_record: SegmentRecord) -> str:
    return f"records/{segment_record.first_input:09d}-{segment_record.repeat:03d}"


class RunWriter:
    def __init__(self, path: Path, resuming: bool = False) -> None:
        """Reserve `path`, so that a name in use or a read-only directory fails before the laser is turned on.

        With `resuming`, damaged part files are deleted, so that their records are acquired again.
        """
        if path.suffix.lower() == ".png":
            raise InputError(f"{path} is the name of the run's figure: give the run file a name that ends in .h5")
        if not resuming:
            refuse_existing(path)
        self.path = path
        self.parts = get_parts_directory(path)
        self._has_header = False
        self._is_resuming = resuming
        with ExitStack() as reservation:
            reservation.enter_context(reserve_outputs(path, path.with_suffix(".png"), may_exist=resuming))
            has_only_temporary_files = self.parts.is_dir() and set(self.parts.iterdir()) == set(
                self._list_parts(_SCRATCH_PATTERNS)
            )
            if not (resuming or has_only_temporary_files):
                refuse_existing(self.parts)
            if resuming:
                self._delete_damaged_parts()
            self._reservation = reservation.pop_all()

    def begin(self, header: Run) -> None:
        """Write `header`, the unfinished run from which a resumption starts."""
        with create_hdf5(self.path, self.parts) as file:
            write_run(file, header)
        self._has_header = True

    def save_record(self, segment_record: SegmentRecord) -> None:
        self._save_part(_get_record_name(segment_record), segment_record.record, get_scalar_fields(segment_record))

    def save_rejected(self, record: Record, reason: str) -> None:
        rejected_indices = [int(path.stem.removeprefix("rejected-")) for path in self.parts.glob(REJECTED_PART_PATTERN)]
        self._save_part(f"rejected/{max(rejected_indices, default=-1) + 1:04d}", record, {"reason": reason})

    def count_records(self) -> int:
        return len(self._list_parts(_RECORD_PATTERNS))

    def finish(self, run: Run, unsaved_records: Iterable[SegmentRecord] = ()) -> None:
        with create_hdf5(self.path, self.parts) as file:
            write_run(file, run)
            for segment_record in unsaved_records:
                write_record(
                    file, _get_record_name(segment_record), segment_record.record, get_scalar_fields(segment_record)
                )
            for path in self._list_parts(_RECORD_PATTERNS):
                dataset_name = get_dataset_name(path)
                with path.open("rb") as stream, h5py.File(stream) as part_file:
                    file.copy(part_file[dataset_name], dataset_name)
        self._has_header = False
        self.remove_parts()

    def abandon(self) -> bool:
        """Clean up after a failure. Return True, and keep the files, if there are records from which to resume."""
        if self._is_resuming or self._list_parts(_RECORD_PATTERNS):
            self._reservation.close()
            return True
        if self._has_header:
            self.path.unlink()
        self.remove_parts()
        return False

    def remove_parts(self) -> None:
        """Delete labrc's part files. The parts directory is kept if it contains other files."""
        with self._reservation, suppress(OSError):
            for path in self._list_parts(_RECORD_PATTERNS + _SCRATCH_PATTERNS):
                path.unlink()
            self.parts.rmdir()

    def _list_parts(self, patterns: tuple[str, ...]) -> list[Path]:
        return sorted(path for pattern in patterns for path in self.parts.glob(pattern))

    def _save_part(self, name: str, record: Record, attributes: Mapping[str, float | str]) -> None:
        if self._has_header:  # earlier records are calibration probes
            with create_hdf5(self.parts / f"{name.replace('/', '-')}.h5") as file:
                write_record(file, name, record, attributes)

    def _delete_damaged_parts(self) -> None:
        for path in self._list_parts(_RECORD_PATTERNS):
            try:
                check_part(path)
            except InputError as error:
                with translate_read_errors(path):
                    path.read_bytes()  # a permission or I/O error is not damage: it raises, and the file is kept
                    path.unlink()
                logging.getLogger("labrc").warning("%s. The file was deleted, and the run does not use it", error)
