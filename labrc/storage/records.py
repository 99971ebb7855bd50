"""Raw records in HDF5: inside a finished run file, or as one part file each in the parts directory of an unfinished run."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any

import h5py

from labrc.core.errors import InputError
from labrc.demux.segment_record import SegmentRecord
from labrc.storage.hdf5 import check_chunks, open_hdf5, write_array
from labrc_drivers import Record

# The patterns are exact, so that a copy such as "… (1).h5" does not match.
RECORD_PART_PATTERN: str = f"records-{9 * '[0-9]'}-{3 * '[0-9]'}.h5"
REJECTED_PART_PATTERN: str = f"rejected-{4 * '[0-9]'}.h5"
ATTRIBUTE_PREFIXES = {"meters": "meter_", "setpoints": "setpoint_"}  # field -> prefix of its HDF5 attributes


def get_parts_directory(path: Path) -> Path:
    """Return the directory that holds the records of the unfinished run at `path`."""
    return path.with_name(path.name + ".parts")


def list_record_parts(path: Path) -> list[Path]:
    """Return the part files of the accepted records of the unfinished run at `path`, in order."""
    return sorted(get_parts_directory(path).glob(RECORD_PART_PATTERN))


def get_scalar_fields(instance: Record | SegmentRecord) -> dict[str, float]:
    scalar_fields = {field.name: getattr(instance, field.name) for field in _list_scalar_fields(instance)}
    for field_name, prefix in ATTRIBUTE_PREFIXES.items():
        scalar_fields |= {prefix + name: value for name, value in getattr(instance, field_name, {}).items()}
    return scalar_fields


def _list_scalar_fields(record_type: Any) -> list[Field[Any]]:
    """Return the scalar fields of `record_type`. Its first field holds the samples."""
    return [field for field in fields(record_type)[1:] if field.name not in ATTRIBUTE_PREFIXES]


def write_record(file: h5py.File, name: str, record: Record, attributes: Mapping[str, float | str]) -> None:
    write_array(file, name, record.codes).attrs.update({**get_scalar_fields(record), **attributes})


def read_records(path: Path) -> Iterator[SegmentRecord]:
    with open_hdf5(path) as file:
        for dataset_name in sorted(file["records"]):
            yield _read_segment_record(file, f"records/{dataset_name}")


def get_dataset_name(part_path: Path) -> str:
    """Return the name of the one dataset in a part file."""
    return part_path.stem.replace("-", "/", 1)


def check_part(part_path: Path) -> None:
    """Raise InputError unless the accepted or rejected record in `part_path` can be read completely."""
    dataset_name = get_dataset_name(part_path)
    with open_hdf5(part_path) as file:
        if part_path.match(RECORD_PART_PATTERN):
            _read_segment_record(file, dataset_name)
        else:
            _read_record(file, dataset_name)


def _read_record(file: h5py.File, name: str) -> Record:
    codes_dataset = file[name]
    check_chunks(name, codes_dataset)
    return Record(codes_dataset[()], **_read_scalar_attributes(codes_dataset, Record))


def _read_segment_record(file: h5py.File, name: str) -> SegmentRecord:
    record = _read_record(file, name)
    if record.is_clipped():  # a saved record is never clipped, and version 1 files have no checksums
        raise InputError(f"its record {name.removeprefix('records/')} is damaged")
    codes_dataset = file[name]
    readings_by_field: dict[str, Any] = {
        field_name: _read_prefixed_attributes(codes_dataset, prefix)
        for field_name, prefix in ATTRIBUTE_PREFIXES.items()
    }
    return SegmentRecord(record, **(_read_scalar_attributes(codes_dataset, SegmentRecord) | readings_by_field))


def _read_prefixed_attributes(dataset: h5py.Dataset, prefix: str) -> dict[str, float]:
    return {key.removeprefix(prefix): float(value) for key, value in dataset.attrs.items() if key.startswith(prefix)}


def _read_scalar_attributes(dataset: h5py.Dataset, record_type: type[Record | SegmentRecord]) -> dict[str, Any]:
    return {
        field.name: dataset.attrs[field.name].item()
        for field in _list_scalar_fields(record_type)
        if _is_field_expected(field, dataset)
    }


def _is_field_expected(field: Field[Any], dataset: h5py.Dataset) -> bool:
    """Return whether `dataset` should have `field`. Fields with defaults were added after format version 1."""
    return field.default is MISSING or field.name in dataset.attrs


def flatten_readings(result: Mapping[str, Any]) -> dict[str, Any]:
    """Return `result` with a separate key for each meter and each setpoint."""
    row = {name: value for name, value in result.items() if name not in ATTRIBUTE_PREFIXES}
    for field_name, prefix in ATTRIBUTE_PREFIXES.items():
        row |= {prefix + name: value for name, value in result.get(field_name, {}).items()}
    return row
