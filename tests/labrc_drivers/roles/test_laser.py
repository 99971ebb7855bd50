import numpy as np
import pytest

import labrc_drivers
from labrc_drivers import InstrumentError

INPUTS = np.random.default_rng(0).uniform(-1, 1, 300)


def test_run_interlock_opens_during_record_raises(reservoir, virtual_bench):
    reservoir.run(INPUTS[:1])
    virtual_bench.inject("interlock")
    with pytest.raises(InstrumentError, match="interlock is open"):
        reservoir.run(INPUTS)


def test_ramp_to_after_trip_leaves_laser_off(connect):
    simulator, rig = connect()
    rig.laser.ramp_to(5)
    simulator.devices["laser"].trip_protection()
    simulator.devices["laser"].tripped.clear()
    with pytest.raises(InstrumentError, match="turned off"):
        rig.laser.ramp_to(6)
    assert simulator.plant.power_mw == 0


def test_off_ineffective_driver_raises_unsafe_state(connect, monkeypatch):
    _, rig = connect()
    rig.laser.ramp_to(5)
    with monkeypatch.context() as patch:
        patch.setattr("labrc_drivers.vendors.thorlabs_itc4001.ITC4001._turn_off", lambda laser: None)
        with pytest.raises(labrc_drivers.UnsafeStateError, match="still on"):
            rig.make_safe()
