"""The `python` driver's `output` and `output_states`."""

from contextlib import closing

import numpy as np
import pytest

from labrc_drivers import InputError, InstrumentError, Rig, RigFile
from labrc_drivers.connection import connect_instrument
from labrc_drivers.doctor import examine_rig

pytestmark = pytest.mark.filterwarnings("ignore:::qcodes")

BIAS_TABLE = {"driver": "python", "address": "source.voltage", "output": "source.output", "min_v": -2, "max_v": 2}
AWG_TABLE = {"driver": "python", "address": "play", "output": "awg.ch1.output"}
AWG_TABLE |= {"max_v": 2, "max_rate_hz": 1e6, "max_points": 100}
LASER_TABLE = {"driver": "python", "address": "set_power", "output": "laser.output", "max_power_mw": 10}


@pytest.fixture
def qcodes_objects(virtual_bench):
    pytest.importorskip("qcodes")
    from qcodes.instrument_drivers.Keysight import Keysight33522B
    from qcodes.instrument_drivers.yokogawa import YokogawaGS200

    with (
        closing(YokogawaGS200("source", virtual_bench.servers["bias"].address, visalib="@py")) as source,
        closing(Keysight33522B("awg", virtual_bench.servers["awg"].address, visalib="@py")) as awg,
    ):
        yield {"source": source, "awg": awg, "play": lambda volts, rate_hz: None}


class FakeLaser:
    """Records each value written to `output`, and raises for those in `rejected`."""

    def __init__(self, state, rejected=()):
        self.state = state
        self.rejected = rejected
        self.writes = []

    @property
    def output(self):
        return self.state

    @output.setter
    def output(self, value):
        if value in self.rejected:
            raise ValueError(f"{value} is rejected")
        self.writes.append(value)
        self.state = value


def connect_laser(laser, **keys):
    python_objects = {"laser": laser, "set_power": lambda power_mw: None}
    return connect_instrument(
        "laser", RigFile.parse({"laser": LASER_TABLE | keys}, ("laser",), python_objects).tables["laser"]
    )


def test_output_states_qcodes_instruments_are_switched(virtual_bench, qcodes_objects):
    tables = {
        "bias": BIAS_TABLE | {"output_states": ["off", "on"]},
        "awg": AWG_TABLE | {"output_states": ["OFF", "ON"]},
    }
    channel = virtual_bench.devices["awg"].channels[1]
    with Rig(RigFile.parse(virtual_bench.rig() | tables, objects=qcodes_objects), virtual_bench.clock) as rig:
        assert not channel.output and not virtual_bench.devices["bias"].output
        rig.bias.ramp_to(0.5)
        rig.awg.load(np.zeros(4), 1e6)
        assert channel.output and rig.bias.setpoint_v() == virtual_bench.plant.bias_v == 0.5
    assert not channel.output


@pytest.mark.parametrize(("role", "table"), [("bias", BIAS_TABLE), ("awg", AWG_TABLE)])
def test_connect_qcodes_without_output_states_is_refused(virtual_bench, qcodes_objects, role, table):
    file = RigFile.parse(virtual_bench.rig() | {role: table}, objects=qcodes_objects)
    with pytest.raises(InstrumentError, match="output_states"):
        Rig(file, virtual_bench.clock)
    (finding,) = examine_rig(RigFile({role: file.tables[role]}))
    assert "output_states" in str(finding.problems)


@pytest.mark.parametrize(
    ("state", "keys", "expected_writes"),
    [
        (False, {}, [False]),
        (1.0, {}, [True]),
        ("OFF", {"output_states": ["off", "on"]}, ["off"]),
        ("open", {"output_states": ["closed", "open"]}, ["open"]),
        (True, {"output_states": [True, False]}, [True]),
        ("DISABLED", {}, []),
    ],
)
def test_connect_writes_only_the_present_state(state, keys, expected_writes):
    laser = FakeLaser(state)
    with connect_laser(laser, **keys):
        assert laser.writes == expected_writes


def test_connect_unreadable_output_writes_nothing():
    class WriteOnlyLaser:
        def output(self, value):
            pytest.fail(f"connecting wrote {value}")

    with connect_laser(WriteOnlyLaser()) as driver:
        assert driver.get_problems() == []


def test_off_on_state_rejected_still_turns_off():
    laser = FakeLaser(True, rejected=[True])
    with connect_laser(laser) as driver:
        assert "output_states" in str(driver.get_problems())
        with pytest.raises(InstrumentError, match="output_states"):
            driver.ramp_to(1)
        driver.off()
    assert laser.writes == [False]


def test_off_failing_readback_still_turns_off():
    class UnresponsiveLaser(FakeLaser):
        @FakeLaser.output.getter
        def output(self):
            raise TimeoutError("no reply")

    laser = UnresponsiveLaser(True)
    with connect_laser(laser) as driver:
        with pytest.raises(InstrumentError, match="no reply"):
            driver.ramp_to(1)
        with pytest.raises(InstrumentError, match="no reply"):
            driver.off()
    assert laser.writes == [False]


def test_is_on_unknown_reading_counts_as_on():
    with connect_laser(FakeLaser("standby")) as driver:
        assert driver.is_on()
        assert "'standby'" in str(driver.get_notes())


@pytest.mark.parametrize("states", [["on", "off"], ["ON", "OFF"], [0, "off"], ["open", "open"], [True]])
def test_output_states_invalid_pair_is_refused(states):
    with pytest.raises(InputError, match=r"laser\.output_states = "):
        connect_laser(FakeLaser(False), output_states=states)
