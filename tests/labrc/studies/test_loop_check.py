"""A resumed sweep or tuning rejects a loop that differs from the loop of its first session."""

import pytest

import labrc
from labrc_sim import Bench

OPTIONS = {"train": 300, "validation": 100, "test": 100, "nodes": 30}
AXES = {"kappa": [0.8, 0.9]}


def interrupt_study(stage, done, total):
    if stage == "sweeping" or (stage == "searching" and done == 1):
        raise KeyboardInterrupt


def begin_sweep(rig, output_directory):
    with pytest.raises(KeyboardInterrupt):
        labrc.sweep("memory", AXES, rig, out=output_directory, progress=interrupt_study, **OPTIONS)


@pytest.fixture
def open_bench(connect, tmp_path, monkeypatch):
    """Return a function that connects a rig with the given bench options, whose identities are always the same."""
    monkeypatch.setenv("LABRC_HOME", str(tmp_path / "home"))

    def connect_rig(**bench_options):
        rig = connect(Bench(**bench_options))[1]
        for role, instrument in rig.instruments.items():
            instrument.identity = identities.setdefault(role, instrument.identity)
        return rig

    identities = {}  # an emulator's serial number depends on its bench
    return connect_rig


def test_sweep_resumed_after_node_changed_is_refused_until_restored(tmp_path):
    """An open reservoir is not calibrated again, so only the replay can detect the change."""
    output_directory = tmp_path / "sweep"
    with labrc.open_reservoir(trim=False) as reservoir:
        begin_sweep(reservoir, output_directory)
        plant = reservoir.simulator.plant
        original_bench = plant.bench
        plant.bench = original_bench.model_copy(update={"null_v": original_bench.null_v + 1})
        with pytest.raises(labrc.ChangedReservoirError, match="a stored input now gives"):
            labrc.sweep("memory", AXES, reservoir, out=output_directory, **OPTIONS)
        assert len(labrc.load_sweep(output_directory).points) == 1
        plant.bench = original_bench
        sweep = labrc.sweep("memory", AXES, reservoir, out=output_directory, **OPTIONS)
    assert ["score" in row for row in sweep.points] == [True, True]


@pytest.mark.long
def test_sweep_resumed_with_other_delay_is_refused_with_or_without_reference(open_bench, tmp_path):
    output_directory = tmp_path / "sweep"
    begin_sweep(open_bench(), output_directory)
    other_rig = open_bench(delay_s=260e-6)
    for _ in range(2):
        with pytest.raises(labrc.ChangedReservoirError, match=r"delay was 247\.\d+ µs and is now (259|260)"):
            labrc.sweep("memory", AXES, other_rig, out=output_directory, **OPTIONS)
        (output_directory / "reference.npz").unlink(missing_ok=True)  # emulate a directory written by release 0.2.0
    sweep = labrc.sweep("memory", AXES, open_bench(), out=output_directory, **OPTIONS)
    assert ["score" in row for row in sweep.points] == [True, True]


@pytest.mark.long
def test_sweep_resumed_with_other_instrument_is_refused(open_bench, tmp_path):
    rig = open_bench()
    begin_sweep(rig, tmp_path / "sweep")
    rig.digitizer.identity += "-REPLACED"
    with pytest.raises(labrc.ChangedReservoirError, match=r"its digitizer was .* and is now .*-REPLACED"):
        labrc.sweep("memory", AXES, rig, out=tmp_path / "sweep", **OPTIONS)


@pytest.mark.long
def test_tune_resumed_with_other_delay_is_refused(open_bench, tmp_path):
    options = {"trials": 2, "steps": 0, "out": tmp_path / "tuning", **OPTIONS}
    rig = open_bench()
    with pytest.raises(KeyboardInterrupt):
        labrc.tune("memory", rig, progress=interrupt_study, **options)
    assert (tmp_path / "tuning" / "reference.npz").exists()
    assert labrc.tune("memory", rig, **options).trials == 2
    with pytest.raises(labrc.ChangedReservoirError, match="delay was 247"):
        labrc.tune("memory", open_bench(delay_s=260e-6), **options | {"trials": 3})
