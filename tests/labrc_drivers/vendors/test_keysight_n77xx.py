import pytest

from support.transcripts import replay_transcript


def test_n7711a_turn_on_sets_exact_wavelength_and_brillouin_suppression(connect):
    keys = {"wavelength_nm": 1550.116, "brillouin_linewidth_hz": 5e8}
    simulator, rig = connect(instruments={"laser": "n7711a"}, tables={"laser": keys})
    rig.laser.ramp_to(5)
    laser = simulator.devices["laser"]
    assert (1e9 * laser.wavelength_m, laser.linewidth_hz, laser.is_modulated) == pytest.approx(
        (1550.116, 5e8, 1), rel=1e-9
    )


def test_n7711a_matches_transcript():
    script = """
        > *IDN?
        < Keysight Technologies,N7711A,MY1,1.0
        !
        > SOUR1:POW? MIN
        < +1.00000000E+001
        > SOUR1:POW:UNIT?
        < 0
        > SOUR1:POW? MAX
        < +3.00000000E-002
        > SOUR1:POW:UNIT?
        < +1
        > SOUR1:POW:STAT?
        < 0
        > SOUR1:POW MIN !
        > *OPC?
        < 1
        > SOUR1:POW:STAT 1 !
        > *OPC?
        < 0
        > *OPC?
        < 1
        > SOUR1:POW?
        < +1.00000000E-002
        > SOUR1:POW:UNIT?
        < +1
        > SOUR1:POW 10.500000MW !
        > *OPC?
        < 1
        > SOUR1:POW:STAT?
        < 1
    """
    with replay_transcript("laser", "n7711a", script, b"\r\n", max_power_mw=20) as laser:
        laser.ramp_to(10.5)
        assert laser.get_power_range_mw() == pytest.approx((10, 20), abs=1e-4)


def test_n776xa_matches_transcript():
    completion_query = "> *OPC?\n< 1"
    script = f"""
        > *IDN?
        < Keysight Technologies,N7762A,MY1,1.13
        !
        > :OUTP3:STAT 0
        > :OUTP3:STAT?
        < 0
        > :OUTP3:POW:CONTR 0
        > :INP3:OFFS 0 !
        {completion_query}
        > :INP3:WAV 1310.000NM !
        {completion_query}
        > :INP3:ATT 12.000 !
        {completion_query}
        > :OUTP3:STAT 1 !
        {completion_query}
        > :INP3:ATT?
        < +1.20000000E+001
        > :INP3:ATT 11.000 !
        {completion_query}
        > :INP3:ATT 10.000 !
        {completion_query}
    """
    keys = {"min_db": 3, "max_db": 12, "channel": 3, "wavelength_nm": 1310}
    with replay_transcript("attenuator", "n776xa", script, b"\r\n", **keys) as attenuator:
        attenuator.ramp_to(10)


def test_n7731a_matches_transcript():
    script = "> *IDN?\n< Keysight Technologies,N7731A,MY1,1.0\n!\n> :ROUT1 A,2 !\n> *OPC?\n< 1\n> :ROUT1?\n< A,2;B,1"
    with replay_transcript("switch", "n7731a", script, b"\r\n") as switch:
        switch.move_to(2)
