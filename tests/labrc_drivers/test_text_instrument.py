import pytest

from labrc_drivers import InstrumentError, Rig, RigFile
from labrc_sim import VirtualBench


@pytest.fixture
def contents():
    with VirtualBench() as simulator:
        return simulator.rig()


def test_connect_model_in_serial_number_is_rejected(virtual_bench):
    virtual_bench.devices["awg"].identity = "Agilent Technologies,34461A,MY33522001,1"
    with pytest.raises(InstrumentError, match="not a Trueform"):
        Rig(RigFile.parse(virtual_bench.rig()), virtual_bench.clock)


def test_command_instrument_error_raises(connect):
    simulator, rig = connect()
    simulator.devices["laser"].trip_protection()
    with pytest.raises(InstrumentError, match="Interlock circuit is open"):
        rig.laser.ramp_to(5)


def test_connect_swapped_addresses_reports_both_identities():
    with VirtualBench() as simulator:
        rig_tables = simulator.rig()
        rig_tables["laser"]["address"], rig_tables["bias"]["address"] = (
            rig_tables["bias"]["address"],
            rig_tables["laser"]["address"],
        )
        with pytest.raises(InstrumentError, match=r"(?s)\[laser\].*YOKOGAWA.*\[bias\].*Thorlabs"):
            Rig(RigFile.parse(rig_tables), simulator.clock)
