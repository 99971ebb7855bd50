import pytest

from labrc_calibration import Recorder, measure_dark, measure_timing, measure_transfer_curve


def test_routines_without_calibration_measure_true_parameters(connect):
    _, rig = connect(hysteresis_v=0.4, extinction_db=20, dark_v=-0.2, clock_error_ppm=-17)
    recorder = Recorder(rig)
    dark_measurement = measure_dark(recorder)
    rig.laser.ramp_to(15)
    rig.switch.move_to(2)
    curve = measure_transfer_curve(recorder, dark_measurement.dark_v.value)
    assert (curve.v_pi_v, curve.null_v, curve.hysteresis_v) == pytest.approx((4.6, -1.3, 0.4), abs=0.01)
    assert curve.extinction_db == pytest.approx(20, abs=0.5)
    assert measure_timing(recorder).clock_error_ppm.value == pytest.approx(-17, abs=0.05)
