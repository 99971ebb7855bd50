"""Writes run under RLIMIT_FSIZE in a subprocess, because the fault under test is a segmentation fault."""

import json
import subprocess
import sys

import h5py
import pytest

import labrc
from labrc.storage.hdf5 import check_chunks

WRITE_UNDER_LIMITS = """
import gc, json, resource
from pathlib import Path
import h5py, numpy as np
from labrc.core.errors import StorageError
from labrc.storage.hdf5 import create_hdf5, write_array

path = Path("data.h5")
arrays = {"small": np.arange(1.0, 99), "large": np.arange(1.0, 2e5), "scalar": np.array(7.0)}

def write_file():
    with create_hdf5(path) as file:
        for name, values in arrays.items():
            write_array(file, name, values).attrs["note"] = 5000 * "x"

write_file()
original = path.read_bytes()
size = len(original)
messages = []
for limit in [*range(0, 20_000, 997), *range(20_000, size, 200_000), *range(size - 12_000, size, 499), size - 1, size]:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    try:
        write_file()
        messages.append("saved")
    except StorageError as error:
        messages.append(str(error))
    gc.collect(0)
    assert path.read_bytes() == original and list(Path().iterdir()) == [path]
with h5py.File(path) as file:
    assert all(np.array_equal(file[name][()], values) for name, values in arrays.items())
print(json.dumps(messages))
"""


@pytest.fixture
def run_path(tmp_path):
    return labrc.run_task("memory", "ideal", nodes=10, train=200, validation=50, test=50, out=tmp_path / "run.h5").path


@pytest.mark.skipif(sys.platform == "win32", reason="RLIMIT_FSIZE is POSIX only")
def test_create_hdf5_write_fails_raises_storage_error_and_keeps_previous_file(tmp_path):
    process = subprocess.run([sys.executable, "-c", WRITE_UNDER_LIMITS], cwd=tmp_path, capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    *failures, last_message = json.loads(process.stdout)
    assert set(failures) == {"cannot write data.h5: File too large"}
    assert last_message == "saved"


@pytest.mark.parametrize(("chunks", "written_count"), [((4,), 0), ((4,), 8), (None, 0)])
def test_check_chunks_missing_chunk_raises(tmp_path, chunks, written_count):
    with h5py.File(tmp_path / "data.h5", "w") as file:
        dataset = file.create_dataset("values", (10,), "i2", chunks=chunks)
        dataset[:written_count] = 1
        with pytest.raises(labrc.InputError, match=f"dataset values has {written_count // 4} of its"):
            check_chunks("values", dataset)
        dataset[:] = 0
        check_chunks("values", dataset)


@pytest.mark.parametrize("name", ["states", "records/000000000-000"])
def test_load_run_dataset_without_chunks_raises(run_path, name):
    with h5py.File(run_path, "r+") as file:
        file.pop(name, None)
        file.create_dataset(name, (400, 10), "f8", chunks=(200, 10), fletcher32=True)
    with pytest.raises(labrc.InputError, match=rf"run\.h5: it is damaged: dataset {name} has 0 of its 2 chunks"):
        labrc.load_run(run_path)


def test_load_run_file_open_in_h5py_succeeds(run_path):
    with h5py.File(run_path) as file:
        assert labrc.load_run(run_path).score == file.attrs["score"]


def test_load_run_flock_unavailable_succeeds(run_path):
    fcntl = pytest.importorskip("fcntl")
    with run_path.open("rb") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)  # any flock call by HDF5 would fail
        assert labrc.load_run(run_path).states.shape[1] == 10
