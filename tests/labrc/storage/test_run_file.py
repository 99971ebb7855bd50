"""Reading and writing run files."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

import labrc
from labrc_sim import Bench

TASK_SIZES = {"train": 300, "validation": 50, "test": 50, "nodes": 60, "bench": Bench(awg_points=50_000, delay_s=60e-6)}


@pytest.fixture(scope="module")
def saved_run(tmp_path_factory):
    return labrc.run_task("memory", out=tmp_path_factory.mktemp("run") / "run.h5", repeats=2, seed=4, **TASK_SIZES)


def test_load_run_partly_zeroed_file_is_rejected_or_intact(cli):
    run = labrc.run_task("memory", out="run.h5", nodes=60, train=100, validation=30, test=30)
    original_bytes = Path("run.h5").read_bytes()
    for range_start, range_stop in [
        (0.5, 1),
        (0.01, 0.5),
        *((fraction, fraction + 0.01) for fraction in np.arange(0, 0.99, 0.03)),
    ]:
        range_start, range_stop = int(range_start * len(original_bytes)), int(range_stop * len(original_bytes))
        Path("zeroed.h5").write_bytes(
            original_bytes[:range_start] + bytes(range_stop - range_start) + original_bytes[range_stop:]
        )
        try:
            assert labrc.analyze("zeroed.h5").score == pytest.approx(run.score)
            np.testing.assert_array_equal(labrc.load_run("zeroed.h5").states, run.states)
        except labrc.InputError as error:
            assert "zeroed.h5" in str(error)


def test_load_run_equals_saved_run(saved_run):
    run = labrc.load_run(saved_run.path)
    assert run.summary() == saved_run.summary() and run.seed == 4 and run.simulated is True
    assert run.calibration == saved_run.calibration and "DHO814" in run.instruments["digitizer"]
    for name in ("inputs", "targets", "mask", "states"):
        np.testing.assert_array_equal(getattr(run, name), getattr(saved_run, name))
    assert sorted(path.name for path in saved_run.path.parent.iterdir()) == ["run.h5", "run.png"]


def test_raw_records_reproduce_states(saved_run):
    states = np.zeros_like(saved_run.states)
    for segment_record in labrc.load_run(saved_run.path).takes():
        states[segment_record.first_input : segment_record.first_input + segment_record.inputs] += (
            segment_record.states() / 2
        )
    np.testing.assert_allclose(states, saved_run.states, atol=1e-9)


def test_run_file_follows_documented_layout(saved_run):
    with h5py.File(saved_run.path) as file:
        assert (file.attrs["format"], file.attrs["format_version"]) == ("labrc-run", 2)
        assert json.loads(file.attrs["settings"])["kappa"] == 0.9
        states = file["states"][()]
        test_states = states[file["inputs"].attrs["split"][2] :]
        np.testing.assert_allclose(
            test_states @ file["readout/weights"] + file["readout/intercept"], file["prediction"], atol=1e-9
        )
        codes = file["records/000000000-000"]
        attributes = codes.attrs
        decoded_states = (
            attributes["zero_v"] + attributes["volts_per_code"] * codes[()] - attributes["state_zero_v"]
        ) * attributes["state_per_v"]
        slot_end_samples = attributes["start_sample"] + attributes["samples_per_node"] * np.arange(1, 6001)
        assert np.std(decoded_states[slot_end_samples.astype(int)] - states[:100].ravel()) < 0.06


def test_run_task_existing_output_is_not_overwritten(saved_run):
    original_bytes = saved_run.path.read_bytes()
    # The second path would collide with the figure's path.
    for path in (saved_run.path, saved_run.path.with_suffix(".hdf5")):
        with pytest.raises(labrc.InputError, match="never overwrites"):
            labrc.run_task("memory", "ideal", out=path)
    assert saved_run.path.read_bytes() == original_bytes


def test_run_task_failure_before_recording_leaves_no_file(tmp_path):
    with pytest.raises(labrc.LimitError):
        labrc.run_task("memory", out=tmp_path / "run.h5", kappa=3)
    assert not list(tmp_path.iterdir())


@pytest.mark.long
def test_run_task_interrupted_keeps_records(tmp_path):
    def raise_interrupt(stage, done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        labrc.run_task("memory", out=tmp_path / "run.h5", progress=raise_interrupt, repeats=3, **TASK_SIZES)
    run = labrc.load_run(tmp_path / "run.h5")
    assert run.states is None and [segment_record.repeat for segment_record in run.takes()] == [0, 1]


def test_load_run_invalid_file_names_the_cause(tmp_path, saved_run):
    (tmp_path / "text.h5").write_text("hello")
    (tmp_path / "cut.h5").write_bytes(saved_run.path.read_bytes()[:5000])
    with h5py.File(tmp_path / "later.h5", "w") as file:
        file.attrs.update(format="labrc-run", format_version=99)
    for name, message in (
        ("text", "not an HDF5"),
        ("cut", "truncated"),
        ("later", "upgrade"),
        ("none", "No such file|File not found"),
    ):
        with pytest.raises(labrc.InputError, match=message):
            labrc.load_run(tmp_path / f"{name}.h5")
