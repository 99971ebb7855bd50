from support.transcripts import replay_transcript


def test_e3631a_matches_transcript():
    script = """
        > \x03SYST:REM
        > *IDN?
        < HEWLETT-PACKARD,E3631A,0,2.1-5.0-1.0
        !
        > OUTP:TRAC?
        < 0
        > OUTP?
        < 1
        > OUTP?
        < 1
        > APPL? N25V
        < "-5.000000,1.000000"
        > APPL N25V,-5.2500,0.01 !
        > SYST:LOC
    """
    with replay_transcript("bias", "e3631a", script, b"\r\n", serial=True, output="N25V", min_v=-12, max_v=0) as bias:
        bias.ramp_to(-5.25)
