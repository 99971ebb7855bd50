import numpy as np
import pandas as pd
import pytest

import labrc
from labrc_drivers import Rig, StoppedError, turn_off

OFF = (False, False)
TASK_SIZES = {"nodes": 30, "train": 300, "validation": 100, "test": 100}


def test_stop_during_sweep_keeps_finished_points(held_rig, rig_path, get_outputs, tmp_path):
    def request_stop(stage, done, total):
        if stage == "sweeping":
            turn_off(rig_path)

    with pytest.raises(StoppedError, match="labrc off"):
        grid = {"gamma": [0.1, 0.2, 0.3]}
        labrc.sweep("memory", grid, held_rig, out=tmp_path / "sweep", progress=request_stop, **TASK_SIZES)
    assert get_outputs() == OFF and len(pd.read_csv(tmp_path / "sweep" / "results.csv")) == 1


def test_stop_during_run_keeps_records_and_resumes_after_reopening(held_rig, rig_path, get_outputs, tmp_path):
    def request_stop(stage, done, total):
        if done == 2:
            turn_off(rig_path)

    with pytest.raises(StoppedError) as error_info:
        labrc.run_task("memory", held_rig, out=tmp_path / "run.h5", repeats=4, progress=request_stop, **TASK_SIZES)
    assert get_outputs() == OFF and "--resume" in error_info.value.__notes__[0]
    assert len(list(labrc.load_run(tmp_path / "run.h5").takes())) == 2
    held_rig.close()
    with Rig(rig_path, held_rig.clock) as reopened_rig:
        assert labrc.resume_run(tmp_path / "run.h5", reopened_rig).score > 2


def test_stop_during_dark_measurement_keeps_laser_off(held_rig, rig_path, get_outputs, monkeypatch):
    def fetch_then_stop(fetch=held_rig.digitizer.fetch):
        record = fetch()
        assert not get_outputs()[0]
        turn_off(rig_path)
        return record

    monkeypatch.setattr(held_rig.digitizer, "fetch", fetch_then_stop)
    with pytest.raises(StoppedError):
        labrc.calibrate(held_rig)
    assert get_outputs() == OFF and not held_rig.laser.is_on()


@pytest.mark.parametrize("turn_laser_on", [labrc.calibrate, labrc.open_reservoir, lambda rig: rig.laser.ramp_to(3)])
@pytest.mark.parametrize("is_turned_off_first", [False, True])
def test_undetected_trip_sets_latch(held_rig, virtual_bench, get_outputs, turn_laser_on, is_turned_off_first):
    held_rig.laser.ramp_to(5)
    held_rig.awg.load(np.ones(16), 1e6)
    virtual_bench.devices["laser"].trip_protection()
    virtual_bench.devices["laser"].tripped.clear()  # the interlock is closed again
    if is_turned_off_first:
        held_rig.laser.off()
    for _ in range(2):
        with pytest.raises(StoppedError, match=r"turned off.*until the rig is opened again"):
            turn_laser_on(held_rig)
        assert get_outputs() == OFF


def test_trip_while_laser_is_off_sets_latch(held_rig, virtual_bench, get_outputs):
    virtual_bench.devices["laser"].trip_protection()
    with pytest.raises(StoppedError, match="Interlock"):
        held_rig.laser.ramp_to(5)
    virtual_bench.devices["laser"].tripped.clear()
    with pytest.raises(StoppedError, match="Interlock"):
        held_rig.laser.ramp_to(5)
    assert get_outputs() == OFF
