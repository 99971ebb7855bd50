import numpy as np
import pytest

from labrc_calibration import Recorder
from labrc_drivers import InstrumentError
from labrc_sim import Quirks

from support.transcripts import acquire_record, replay_transcript

INVERTED_QUIRKS = Quirks().invert_fields()


def test_arm_stale_arm_bit_is_cleared(connect):
    _, rig = connect(instruments={"digitizer": "infiniivision"})
    recorder = Recorder(rig)
    for _ in range(3):
        recorder.record_volts()
    assert recorder.record_count == 3


def test_configure_channel_3_of_two_channel_model_raises(connect):
    _, rig = connect(
        instruments={"digitizer": "infiniivision"}, quirks=INVERTED_QUIRKS, tables={"digitizer": {"channel": 3}}
    )
    with pytest.raises(InstrumentError, match="no channel 3"):
        rig.digitizer.configure(1e6, 1e-3, -1, 1)


def test_infiniivision_matches_transcript():
    script = """
        > *IDN?
        < KEYSIGHT TECHNOLOGIES,DSO-X 3024T,MY57452230,07.30.2019051434
        !
        > :CHAN1:DISP 1
        > :CHAN2:DISP 0
        > :CHAN3:DISP 0
        > :CHAN4:DISP 0
        > :CHAN1:PROB 1
        > :CHAN1:COUP DC
        > :CHAN1:INV 0
        > :CHAN1:SCAL 0.2
        > :CHAN1:OFFS 0.4
        > :TIM:MODE MAIN
        > :TIM:RANG 0.01
        > :TIM:REF LEFT
        > :TIM:POS 0.001
        > :ACQ:TYPE NORM
        > :TRIG:MODE EDGE
        > :TRIG:EDGE:SOUR EXT
        > :TRIG:EDGE:LEV 0.75
        > :TRIG:EDGE:SLOP POS
        > :TRIG:SWE NORM !
        > :TIM:RANG?
        < +10.000E-03
        > :OPER:COND?
        < +4096
        > :AER?
        < +1
        > :SING !
        > :AER?
        < +0
        > :AER?
        < +1
        > :OPER:COND?
        < +4096
        > :TRIG:EDGE:SOUR?
        < EXT
        > :WAV:SOUR CHAN1
        > :WAV:FORM BYTE
        > :WAV:UNS 1
        > :WAV:POIN:MODE RAW
        > :WAV:POIN 10000 !
        > :WAV:PRE?
        < +0,+0,+2,+1,+1.0E-06,+0.0E+00,+0,+8.0E-03,+4.0E-01,+128
        > :WAV:DATA?
        < #800000002\x80\x01
    """
    with replay_transcript("digitizer", "infiniivision", script) as scope:
        record = acquire_record(scope, 1e6, 2e-6)
    np.testing.assert_allclose(record.volts(), [0.4, -0.616])  # (code - yref) × yinc + yorig
    assert record.is_clipped()  # code 1 means clipped low
