import numpy as np

from support.transcripts import acquire_record, replay_transcript


def test_mso5_matches_transcript():
    script = """
        > *IDN?
        < TEKTRONIX,MSO54,C1,CF:91.1CT FV:1.2
        !
        > HEAD 0
        > VERB OFF
        > ACQ:STATE OFF
        > DIS:GLO:CH1:STATE ON
        > DIS:GLO:CH2:STATE ON
        > CH1:COUP DC
        > CH1:POS 0
        > CH2:COUP DC
        > CH2:POS 0
        > CH1:SCA 0.2
        > CH1:OFFS 0.4
        > CH2:SCA 1
        > CH2:OFFS 0
        > HOR:MODE MAN
        > HOR:MODE:SAMPLER 1250000
        > HOR:MODE:RECO 10000
        > HOR:DEL:MOD OFF
        > HOR:POS 0
        > TRIG:A:TYP EDGE
        > TRIG:A:MOD NORM
        > TRIG:A:EDGE:SOU CH2
        > TRIG:A:EDGE:SLO RIS
        > TRIG:A:LEV:CH2 0.75
        > ACQ:MOD SAM
        > ACQ:STOPA SEQ !
        > HOR:MODE:SAMPLER?
        < 1.2500E+6
        > HOR:RECO?
        < 10000
        > TRIG:STATE?
        < SAV
        > ACQ:STATE ON !
        > TRIG:STATE?
        < ARM
        > TRIG:STATE?
        < REA
        > TRIG:STATE?
        < SAV
        > ACQ:STOPA?
        < SEQ
        > DAT:SOU CH1
        > DAT:ENC SRI
        > DAT:WID 2
        > DAT:STAR 1 !
        > WFMO:XINCR?
        < 800.0E-9
        > WFMO:XZERO?
        < 0.0E+0
        > WFMO:PT_OFF?
        < 1
        > WFMO:YMULT?
        < 1.0E-3
        > WFMO:YOFF?
        < 100
        > WFMO:YZERO?
        < 400.0E-3
        > DAT:STOP 2 !
        > CURV?
        < #14\x9c\xff\x2c\x01
    """
    with replay_transcript("digitizer", "mso5", script, error_check=("*ESR?", "0")) as scope:
        record = acquire_record(scope, 1.25e6, 0.8e-6)
    np.testing.assert_allclose(record.volts(), [0.2, 0.6])  # (code - YOFF) × YMULT + YZERO
    assert record.first_s == -800e-9
