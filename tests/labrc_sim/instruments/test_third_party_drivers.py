"""Unmodified PyMeasure and QCoDeS drivers against the emulators."""

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore")
CONNECTION_OPTIONS = {"visa_library": "@py", "read_termination": "\n", "write_termination": "\n"}


def get_socket_address(simulator, role):
    return f"TCPIP::127.0.0.1::{simulator.servers[role].port}::SOCKET"


def test_gs200_pymeasure_driver_sets_bias(virtual_bench):
    pytest.importorskip("pymeasure")
    from pymeasure.instruments.yokogawa import YokogawaGS200

    source = YokogawaGS200(get_socket_address(virtual_bench, "bias"), **CONNECTION_OPTIONS)
    source.source_mode, source.source_range, source.current_limit = "voltage", 10, 0.01
    source.source_level, source.source_enabled = 0.25, True
    assert (source.source_level, source.source_enabled, virtual_bench.plant.bias_v) == (0.25, True, 0.25)
    source.trigger_ramp_to_level(2.0, 0.5)
    assert source.check_errors() == [] and virtual_bench.plant.bias_v == 2
    source.adapter.close()


def test_trueform_pymeasure_driver_plays_waveform(virtual_bench):
    pytest.importorskip("pymeasure")
    from pymeasure.instruments.agilent import Agilent33500

    awg = Agilent33500(get_socket_address(virtual_bench, "awg"), **CONNECTION_OPTIONS)
    awg.data_volatile_clear()
    awg.data_arb("steps", [0, 32767, -32767, 0, 0, 0, 0, 0])
    awg.arb_file, awg.shape, awg.arb_filter, awg.arb_srate, awg.amplitude = "steps", "ARB", "OFF", 1e6, 2
    awg.burst_ncycles, awg.trigger_source, awg.burst_state, awg.output = 1, "BUS", True, True
    awg.trigger()
    assert awg.check_errors() == [] and (awg.arb_srate, awg.output) == (1e6, True)
    np.testing.assert_allclose(virtual_bench.plant.rf.compute_volts(0, 4), [0, 1, -1, 0])
    awg.adapter.close()


@pytest.mark.bench(instruments={"bias": "e3631a"})
def test_e3631a_pymeasure_driver_sets_bias(virtual_bench):
    pytest.importorskip("pymeasure")
    from pymeasure.instruments.keysight import KeysightE3631A

    supply = KeysightE3631A(get_socket_address(virtual_bench, "bias"), **CONNECTION_OPTIONS)
    supply.write("SYST:REM")  # PyMeasure assumes GPIB; the emulator is on a serial line
    supply.ch_2.voltage_setpoint, supply.ch_2.current_limit, supply.output_enabled = 6, 0.01, True
    assert (supply.ch_2.voltage, supply.ch_1.voltage_setpoint) == pytest.approx((6, 0))
    assert supply.check_errors() == [] and virtual_bench.plant.bias_v == pytest.approx(6)
    supply.adapter.close()


def test_gs200_and_trueform_qcodes_drivers_set_outputs(virtual_bench):
    pytest.importorskip("qcodes")
    from qcodes.instrument_drivers.Keysight import Keysight33522B
    from qcodes.instrument_drivers.yokogawa import YokogawaGS200

    source = YokogawaGS200("source", get_socket_address(virtual_bench, "bias"), visalib="@py")
    source.voltage_range(10)
    source.voltage(-0.5)
    source.output("on")
    assert source.voltage() == virtual_bench.plant.bias_v == -0.5
    awg = Keysight33522B("awg", get_socket_address(virtual_bench, "awg"), visalib="@py")
    awg.ch1.function_type("DC")
    awg.ch1.offset(0.75)
    awg.ch1.burst_state("OFF")
    awg.ch1.output("ON")
    assert awg.error() == (0, "No error") and virtual_bench.plant.rf.idle_v == awg.ch1.offset() == 0.75
    source.close()
    awg.close()


@pytest.mark.bench(instruments={"digitizer": "ds1000z"}, dark_v=0.37, noise_v=0)
def test_ds1000z_qcodes_driver_reads_true_volts(virtual_bench):
    pytest.importorskip("qcodes")
    from qcodes.instrument_drivers.rigol import RigolDS1074Z

    scope = RigolDS1074Z("scope", get_socket_address(virtual_bench, "digitizer"), visalib="@py")
    scope.channels[0].vertical_scale(0.1)
    scope.write(":CHAN1:PROB 1;OFFS -0.2;:STOP")
    np.testing.assert_allclose(scope.channels[0].trace(), np.full(1200, 0.37), atol=0.004)
    scope.close()
