"""The Tektronix AWG driver and the channels that it does not use."""

import struct

import numpy as np
import pytest

from labrc_drivers import InstrumentError

from support.transcripts import replay_transcript


@pytest.mark.parametrize("are_all_off", [False, True])
def test_load_other_channel_on_is_refused(connect, are_all_off):
    simulator, rig = connect(instruments={"awg": "awg5200"})
    device = simulator.devices["awg"]
    device.execute_message(f"OUTP:OFF {are_all_off:d};:OUTP2 1", None)
    assert "channel 2" in str(rig.awg.get_problems())
    with pytest.raises(InstrumentError, match="channel 2"):
        rig.awg.load(np.ones(16), 1e6)
    assert not device.is_second_channel_playing
    assert device.are_all_off == are_all_off


def test_load_other_channel_enabled_during_upload_is_refused(connect):
    simulator, rig = connect(instruments={"awg": "awg5200"})
    device = simulator.devices["awg"]
    device.execute_message("OUTP:OFF 1", None)
    execute = device.execute_message

    def execute_and_enable_second_output(message, payload):
        device.second_output |= payload is not None
        return execute(message, payload)

    device.execute_message = execute_and_enable_second_output
    with pytest.raises(InstrumentError, match="channel 2"):
        rig.awg.load(np.ones(16), 1e6)
    assert not device.is_second_channel_playing


def test_load_all_outputs_off_is_reported_then_released(connect):
    simulator, rig = connect(instruments={"awg": "awg5200"})
    simulator.devices["awg"].execute_message("OUTP:OFF 1", None)
    assert "All Outputs Off" in str(rig.awg.get_notes())
    assert simulator.devices["awg"].are_all_off
    rig.awg.load(np.ones(16), 1e6)
    rig.awg.fire()
    assert simulator.plant.rf.compute_volts(0, 1) == pytest.approx(1, abs=1e-3)


def test_awg70000_matches_transcript():
    samples = struct.pack("<6f", 0, 1, -0.5, 0, 0, 0).decode("latin-1")
    script = f"""
        > *IDN?
        < TEKTRONIX,AWG70001B,B010101,FV:7.1.0170.0
        !
        > WLIS:WAV:LMIN?
        < 5
        > WLIS:WAV:LMAX?
        < 2000000000
        > WLIS:WAV:GRAN?
        < 2
        > AWGC:CONF:CNUM?
        < 1
        > OUTP1:STAT 0
        > AWGC:STOP:IMM
        > INST:MODE AWG !
        > WLIS:LIST?
        < "mine,LABRC"
        > WLIS:WAV:DEL "LABRC" !
        > WLIS:WAV:NEW "LABRC",6 !
        > WLIS:WAV:DATA "LABRC",0,6,#224{samples}
        > WLIS:WAV:MARK:DATA "LABRC",0,3,#13\xc0\xc0\xc0
        > *OPC?
        < 1
        !
        > CLOC:JITT 0
        > CLOC:SRAT 5000000000.000000
        > SOUR1:DAC:RES 9
        > SOUR1:VOLT:LEV:IMM:AMPL 0.4
        > SOUR1:MARK1:VOLT:LEV:IMM:LOW 0
        > SOUR1:MARK1:VOLT:LEV:IMM:HIGH 1.4
        > OUTP1:WVAL:ANAL:STAT ZERO
        > OUTP1:WVAL:MARK1 LOW
        > SOUR1:RMOD TRIG
        > SOUR1:TINP ATR
        > SOUR1:CASS:WAV "LABRC" !
        > *OPC?
        < 1
        > SOUR1:VOLT:LEV:IMM:AMPL?
        < 400.0000000000E-3
        > CLOC:SRAT?
        < 5.0000000000E+9
        > OUTP:OFF 0
        > OUTP1:STAT 1
        > AWGC:RUN:IMM !
        > AWGC:RST?
        < 1
        > TRIG:IMM ATR !
    """
    with replay_transcript("awg", "awg5200", script, max_v=2, load_ohm=50, amplifier_gain=10) as awg:
        assert awg.load(np.array([0, 2, -1.0]), 5e9) == 5e9
        awg.fire()
