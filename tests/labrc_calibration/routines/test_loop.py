import pytest

import labrc


@pytest.mark.long
def test_measure_loop_excessive_gain_measures_at_lower_power(connect):
    _, rig = connect(kappa_per_mw=0.4)
    assert labrc.calibrate(rig, diagnose=False).calibration.kappa_per_mw.value == pytest.approx(0.4, rel=0.01)
