"""Creating and opening labrc's HDF5 files, each of which names its format and version."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from labrc.core.files import translate_read_errors, write_atomically
from labrc.core.labels import Labels
from labrc_drivers import InputError

TEXT: Any = h5py.string_dtype()
_CHUNK_BYTES = 1 << 20
_READ_BUFFER_BYTES = 1024  # small, because HDF5 reads its metadata in short, scattered blocks


@contextmanager
def open_versioned(path: Path, format_versions: dict[str, int]) -> Iterator[h5py.File]:
    """Open `path` for reading. `format_versions` maps each accepted format name to its newest supported version."""
    with translate_read_errors(path):
        path.stat()
        if path.is_dir():
            raise InputError("it is a directory, not a run file. A sweep or a tuning resumes by repeating its command")
        if not h5py.is_hdf5(path):
            raise InputError("it is not an HDF5 file")
    with open_hdf5(path) as file:
        format_name = file.attrs.get("format")
        if format_name not in format_versions:
            raise InputError(f"it is not a {' or '.join(format_versions)} file")
        version = file.attrs["format_version"]
        if version > format_versions[format_name]:
            raise InputError(
                f"its format is version {version}, and this labrc reads up to {format_versions[format_name]}: upgrade labrc"
            )
        file.visititems(check_chunks)
        yield file


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    """Open `path` for reading, and raise any error in the block as InputError: a corrupt file can raise any type.

    HDF5 reads through a Python file object, so it takes no file lock, which some network drives lack. `locking=False`
    would fail while the calling program has the same file open with h5py's defaults.
    """
    with translate_read_errors(path):
        try:
            with path.open("rb", buffering=_READ_BUFFER_BYTES) as stream, h5py.File(stream) as file:
                yield file
        except KeyError as error:
            raise InputError(f"a part of it is missing or damaged: {error}") from None
        except (RuntimeError, TypeError, AttributeError, IndexError, OverflowError) as error:
            raise InputError(f"it is damaged: {error}") from None
        except OSError as error:
            if error.errno:
                raise
            raise InputError(f"it is damaged: {error}") from None


@contextmanager
def create_hdf5(path: Path, scratch_directory: Path | None = None) -> Iterator[h5py.File]:
    """Yield a new file that atomically replaces `path` when the block ends. A failed write raises StorageError.

    HDF5 flushes a dataset's buffers in a destructor, where h5py cannot raise: a full disk would lose the data and
    crash the process. So the chunk cache and the sieve buffer, which serves contiguous datasets, are both disabled.
    The temporary file has a unique name and needs no file lock.
    """
    access_properties = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    metadata_count, slot_count, _, preemption = access_properties.get_cache()
    access_properties.set_cache(metadata_count, slot_count, 0, preemption)
    access_properties.set_sieve_buf_size(0)
    access_properties.set_file_locking(False, ignore_when_disabled=True)
    access_properties.set_libver_bounds(h5py.h5f.LIBVER_EARLIEST, h5py.h5f.LIBVER_LATEST)  # h5py.File's default
    with (
        write_atomically(path, scratch_directory) as temporary_path,
        h5py.File(h5py.h5f.create(os.fsencode(temporary_path), fapl=access_properties)) as file,
    ):
        yield file


def check_chunks(name: str, node: h5py.HLObject) -> None:
    """Raise InputError if `node` is a dataset with missing chunks, which HDF5 would read as zeros."""
    if not isinstance(node, h5py.Dataset) or not node.size:
        return
    if node.chunks:
        expected_count = math.prod(
            math.ceil(dimension_size / chunk_size)
            for dimension_size, chunk_size in zip(node.shape, node.chunks, strict=True)
        )
        stored_count = node.id.get_num_chunks()
    else:
        expected_count = 1
        stored_count = int(node.id.get_storage_size() > 0)
    if stored_count < expected_count:
        raise InputError(
            f"it is damaged: dataset {name} has {stored_count} of its {expected_count} chunks, "
            "probably because the disk was full when it was written"
        )


def write_array(file: h5py.Group, name: str, values: np.ndarray) -> h5py.Dataset:
    """Write `values` as the dataset `name`, with a checksum so that corruption is detected."""
    if not values.ndim or not values.size:
        return file.create_dataset(name, data=values)
    chunk_row_count = min(max(_CHUNK_BYTES // values[0].nbytes, 1), len(values))
    chunk_row_count = math.ceil(
        len(values) / math.ceil(len(values) / chunk_row_count)
    )  # equal-sized chunks need no padding
    return file.create_dataset(name, data=values, chunks=(chunk_row_count, *values.shape[1:]), fletcher32=True)


def read_labels(attributes: Mapping[str, Any]) -> Labels:
    labels = json.loads(attributes.get("labels", "{}"))
    return Labels(labels.get("notes", ""), tuple(labels.get("tags", ())))


def read_attributes(file: h5py.File, dtypes: Mapping[str, Any]) -> dict[str, Any]:
    """Return the scalar attributes in `dtypes` that `file` has. This is four times as fast as `file.attrs`."""
    attribute_values = {}
    for name, dtype in dtypes.items():
        if h5py.h5a.exists(file.id, name.encode()):
            attribute = h5py.h5a.open(file.id, name.encode())
            if attribute.shape == ():
                value = np.zeros((), dtype)
                attribute.read(value, _get_memory_type(dtype))
                attribute_values[name] = value.item().decode() if dtype is TEXT else value.item()
    return attribute_values


@cache
def _get_memory_type(dtype: Any) -> Any:
    return h5py.h5t.py_create(np.dtype(dtype))
