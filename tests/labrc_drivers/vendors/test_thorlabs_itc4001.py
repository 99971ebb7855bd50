import pytest

from labrc_drivers import InstrumentError, Rig

from support.transcripts import replay_transcript


def test_itc4001_matches_transcript():
    script = """
        > *IDN?
        < THORLABS,ITC4001,M00404162,1.8.0/1.5.0/2.3.0
        !
        > OUTP?
        < 0
        > UNIT:TEMP C !
        > SOUR2:FUNC?
        < CURR
        > OUTP2 OFF
        > SOUR2:FUNC TEMP !
        > OUTP2 ON !
        > SOUR2:TEMP?
        < 2.500000E+01
        > MEAS:TEMP?
        < 2.503000E+01
        > SOUR:FUNC:MODE CURR
        > SOUR:FUNC:SHAP DC
        > SOUR:CURR 0
        > SOUR:AM OFF
        > SOUR:CURR:LIM 0.150000
        > OUTP:PROT:VOLT 2.5 !
        > SOUR:CURR:LIM?
        < 1.500000E-01
        > SOUR:CURR 0.010000 !
        > OUTP ON !
        > OUTP:DEL?
        < 2.000000E+00
        > MEAS:CURR?
        < 0.000000E+00
        > MEAS:CURR?
        < 1.001000E-02
        > SOUR:CURR 0.015000 !
        > STAT:MEAS:COND?
        < 0
        > OUTP?
        < 1
        > STAT:MEAS:COND?
        < 4
        > OUTP OFF
        > OUTP?
        < 0
        > OUTP?
        < 0
    """
    diode = {"max_current_a": 0.15, "compliance_v": 2.5, "threshold_a": 0.01, "slope_mw_per_a": 200}
    with replay_transcript("laser", "itc4001", script, max_power_mw=20, **diode) as laser:
        laser.ramp_to(1)
        with pytest.raises(InstrumentError, match="interlock"):
            laser.check()
        laser.off()


def test_ramp_to_unstable_temperature_turns_laser_off(connect, monkeypatch):
    simulator, rig = connect()
    simulator.leave_untidy()
    monkeypatch.setattr(simulator.devices["laser"], "measure_temperature_c", lambda: 60.0)
    rig.release()
    with Rig(rig.file, simulator.clock) as rig:
        with pytest.raises(InstrumentError, match="has not reached 25"):
            rig.laser.ramp_to(10)
        assert simulator.plant.power_mw == 0
