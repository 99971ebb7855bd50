from support.transcripts import replay_transcript


def test_gs200_matches_transcript():
    script = """
        > *IDN?
        < YOKOGAWA,GS210,91T621492,2.02
        !
        > :OUTP?
        < 0
        > :OUTP?
        < 0
        > :SOUR:FUNC VOLT
        > :SOUR:LEV 0
        > :SOUR:RANG 10
        > :SOUR:PROT:CURR 0.01 !
        > :OUTP 1 !
        > :SOUR:LEV -0.100000 !
        > :OUTP?
        < 1E0
        > :SOUR:LEV?
        < -100E-3
    """
    with replay_transcript("bias", "gs200", script, min_v=-12, max_v=5) as bias:
        bias.ramp_to(-0.1)
        assert bias.setpoint_v() == -0.1
