import subprocess
import sys

import h5py
import numpy as np
import pytest

import labrc
from labrc.storage.records import get_dataset_name
from labrc.storage.run_writer import RunWriter

from support.killed_runs import BENCH, OPTIONS, kill_and_resume_run


def interrupt_training(stage, done, total):
    if stage == "training":
        raise KeyboardInterrupt


def drop_chunks(part_path, kept_count):
    """Rewrite a part as release 0.2.0 left it on a full disk: valid metadata, and `kept_count` of its 2 chunks."""
    name = get_dataset_name(part_path)
    with h5py.File(part_path, "r+") as file:
        codes, attributes = file[name][()], dict(file[name].attrs)
        del file[name]
        chunk_size = len(codes) // 2 + 1
        dataset = file.create_dataset(name, codes.shape, codes.dtype, chunks=(chunk_size,), fletcher32=True)
        dataset[: kept_count * chunk_size] = codes[: kept_count * chunk_size]
        dataset.attrs.update(attributes, lowest_code=-32768)  # with signed codes, zeros do not count as clipping


@pytest.fixture
def run_path(tmp_path):
    """An unfinished run with two repeats of one segment."""
    path = tmp_path / "run.h5"
    with pytest.raises(KeyboardInterrupt):
        labrc.run_task(
            "memory", nodes=30, out=path, train=200, test=50, validation=50, repeats=2, progress=interrupt_training
        )
    return path


@pytest.mark.parametrize(("repeat", "kept_count"), [(0, 0), (1, 1)])
def test_resume_part_with_missing_chunks_acquires_it_again(run_path, caplog, repeat, kept_count):
    expected_states = np.mean([record.states() for record in labrc.load_run(run_path).takes()], axis=0)
    part_path = run_path.with_suffix(".h5.parts") / f"records-000000000-{repeat:03d}.h5"
    drop_chunks(part_path, kept_count)
    run = labrc.resume_run(run_path)
    assert np.sqrt(np.mean((run.states - expected_states) ** 2)) < 0.1 * expected_states.std()
    assert [record.repeat for record in labrc.load_run(run_path).takes()] == [0, 1]
    assert part_path.name in caplog.text


def test_run_writer_damaged_rejected_part_deletes_only_that_part(run_path):
    record = next(labrc.load_run(run_path).takes()).record

    def save_rejected(*reasons):
        writer = RunWriter(run_path, resuming=True)
        writer.begin(labrc.load_run(run_path))
        for reason in reasons:
            writer.save_rejected(record, reason)
        writer.abandon()

    save_rejected("first", "second")
    drop_chunks(run_path.with_suffix(".h5.parts") / "rejected-0000.h5", kept_count=1)
    save_rejected("third")
    labrc.resume_run(run_path)
    with h5py.File(run_path) as file:
        assert [dataset.attrs["reason"] for dataset in file["rejected"].values()] == ["second", "third"]


def test_resume_unreadable_part_raises_and_keeps_it(run_path, monkeypatch):
    part_path = run_path.with_suffix(".h5.parts") / "records-000000000-001.h5"
    open_path = type(part_path).open

    def deny_part(path, *arguments, **keywords):
        if path == part_path:
            raise PermissionError(13, "Permission denied")
        return open_path(path, *arguments, **keywords)

    monkeypatch.setattr(type(part_path), "open", deny_part)
    with pytest.raises(labrc.InputError, match="Permission denied"):
        labrc.resume_run(run_path)
    assert part_path.exists()


@pytest.mark.parametrize("delay_s", [0.03, 0.2])
@pytest.mark.long
def test_killed_run_loses_no_record(tmp_path, delay_s):
    assert kill_and_resume_run(tmp_path, delay_s)[0]


@pytest.mark.long
def test_run_full_disk_keeps_records_and_resumes(tmp_path, cli):
    resource = pytest.importorskip("resource", reason="limits a file's size, which is POSIX only")
    (tmp_path / "bench.toml").write_text(BENCH)
    process = subprocess.run(
        [sys.executable, "-m", "labrc", "run", "memory", "--bench", "bench.toml", "--out", "run.h5", *OPTIONS],
        # Each record fits this limit, but the whole run file does not.
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5 * 10**6,) * 2),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert "cannot write run.h5: File too large" in process.stderr and "--resume run.h5" in process.stderr
    assert len(list(labrc.load_run("run.h5").takes())) == 8
    assert cli("run", "--resume", "run.h5")[0] == 0 and labrc.load_run("run.h5").score > 3
