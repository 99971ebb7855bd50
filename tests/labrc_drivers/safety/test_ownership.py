"""Closing, exclusive access, and rigs in notebooks."""

import sys

import numpy as np
import pytest

import labrc
from labrc_drivers import InstrumentError, StoppedError

OFF = (False, False)
TASK_SIZES = {"nodes": 30, "train": 300, "validation": 100, "test": 100}


@pytest.fixture
def open_notebook_reservoir(virtual_bench, rig_path, monkeypatch):
    """Return a function that opens a reservoir without a `with` block, as a notebook does, on the simulated clock."""
    monkeypatch.setattr("labrc_drivers.rig.SystemClock", lambda: virtual_bench.clock)
    rig_path.write_text(rig_path.read_text().replace("keep_warm = true", ""))
    return lambda: labrc.open_reservoir(rig_path, nodes=30)


def test_run_task_caller_owned_rig_stays_open_with_outputs_off(rig, get_outputs):
    for _ in range(2):
        assert labrc.run_task("memory", rig, **TASK_SIZES).score > 2
        assert get_outputs() == OFF
    rig.laser.ramp_to(5)
    rig.close()
    assert get_outputs() == OFF


def test_reopening_closes_idle_reservoir(open_notebook_reservoir, get_outputs):
    old_reservoir = open_notebook_reservoir()
    with open_notebook_reservoir() as new_reservoir:
        with pytest.raises(StoppedError, match="opened again"):
            old_reservoir.run([0.0])
        old_reservoir.close()
        assert new_reservoir.run([0.0]).shape == (1, 30) and get_outputs() == (True, True)
        with pytest.raises(InstrumentError, match="twice in this one"):
            open_notebook_reservoir()
        assert get_outputs() == (True, True)


def test_unreferenced_reservoir_turns_outputs_off(open_notebook_reservoir, get_outputs, wait_until):
    reservoir = open_notebook_reservoir()
    reservoir.run([0.0])
    del reservoir
    wait_until(lambda: get_outputs() == OFF)


def test_notebook_interrupt_turns_outputs_off_and_error_does_not(open_notebook_reservoir, get_outputs):
    def raise_interrupt(stage, done, total):
        if stage == "recording":
            raise KeyboardInterrupt

    reservoir = open_notebook_reservoir()
    inputs = np.random.default_rng(0).uniform(-1, 1, 100)
    initial_states = reservoir.run(inputs)
    with pytest.raises(labrc.InputError):
        reservoir.run([np.nan])
    assert get_outputs() == (True, True)
    with pytest.raises(KeyboardInterrupt):
        labrc.run_task("memory", reservoir, progress=raise_interrupt)
    assert get_outputs() == OFF
    assert np.std(reservoir.run(inputs) - initial_states) < 0.04
    reservoir.close()
    assert get_outputs() == OFF


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_forked_child_cannot_use_or_close_parent_rig(start_owner, get_outputs):
    program = """
        with open_active_rig() as rig:
            if os.fork() == 0:
                rig.laser.ramp_to(2)
            os.wait()
            wait_for_input()
    """
    process = start_owner(program)
    assert "a child process cannot use it" in process.communicate("\n")[1]


def test_exit_without_close_turns_outputs_off(start_owner, get_outputs):
    process = start_owner("rig = open_active_rig(); wait_for_input()")
    assert process.communicate("\n") == ("", "") and process.returncode == 0
    assert get_outputs() == (False, False)
