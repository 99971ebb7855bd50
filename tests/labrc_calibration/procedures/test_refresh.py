import pytest

import labrc
from labrc_sim import Bench

SLOW_ROUTINES = {"transfer curve", "laser power", "dark level", "switch"}


@pytest.fixture(scope="module")
def saved_calibration():
    with labrc.open_rig(bench=Bench(hysteresis_v=0.3)) as rig:
        return labrc.calibrate(rig).calibration


@pytest.mark.calibrates
@pytest.mark.parametrize(
    ("changes", "expected_routines"),
    [
        ({}, set()),
        ({"null_v": 1.9, "delay_s": 247.3e-6, "rf_v_pi_v": 3.5, "kappa_per_mw": 0.06}, set()),
        ({"tap_v_per_mw": 0.045}, set()),
        ({"v_pi_v": 4.7}, SLOW_ROUTINES),
        ({"response_s": 300e-9}, SLOW_ROUTINES),
        ({"closed_state": 2}, SLOW_ROUTINES),
        ({"rf_polarity": -1}, SLOW_ROUTINES),
        ({"tap_v_per_mw": -0.05}, SLOW_ROUTINES),
        ({"noise_v": 0.02}, {"dark level"}),
    ],
)
@pytest.mark.long
def test_refresh_changed_parameters_repeats_only_affected_routines(
    connect, saved_calibration, changes, expected_routines
):
    simulator, rig = connect(hysteresis_v=0.3)
    bench = simulator.plant.bench = simulator.bench.model_copy(update=changes)
    calibration_report = labrc.calibrate(rig, saved_calibration, diagnose=False)
    assert calibration_report.measurements.keys() & SLOW_ROUTINES == expected_routines
    assert expected_routines or simulator.clock.now() < (7 if "null_v" in changes else 6)
    for name in ("v_pi_v", "null_v", "rf_v_pi_v", "kappa_per_mw", "tap_v_per_mw"):
        assert calibration_report.calibration.get_estimates()[name].value == pytest.approx(
            getattr(bench, name), rel=0.005
        ), name
    assert calibration_report.calibration.noise_v.value == pytest.approx(bench.noise_v, rel=0.02)
    assert calibration_report.calibration.delay_s.value == pytest.approx(bench.delay_s, abs=10e-9)
