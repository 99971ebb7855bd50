from datetime import timedelta

import pytest

import labrc
from labrc.backends.twin.drift import estimate_drift_rates
from labrc_calibration import Estimate
from labrc_sim import Bench

pytestmark = pytest.mark.calibrates


def test_make_twin_saved_to_file_keeps_responses_and_fringe(nonideal_bench, tmp_path):
    path = tmp_path / "twin.toml"
    path.write_text(labrc.make_twin(nonideal_bench.calibration, nonideal_bench.rig).to_toml())
    twin = Bench.load(path)
    assert twin.monitor.highpass_hz == pytest.approx(1e3, rel=0.05)
    assert twin.fringe_harmonics[0] == pytest.approx((0.015, 2.0), rel=0.15)
    after_reflection = twin.generator.step(500e-9 - twin.generator.first_tap_s)
    before_reflection = twin.generator.step(200e-9 - twin.generator.first_tap_s)
    assert after_reflection - before_reflection == pytest.approx(0.08 / 1.08, abs=0.025)
    assert twin.loop_filter.taps and (twin.drift_rad_per_h, twin.power_drift_per_h) == (0, 0)


def test_make_twin_drifting_saved_calibrations_sets_drift_rate(nonideal_bench, tmp_path, monkeypatch):
    monkeypatch.setenv("LABRC_HOME", str(tmp_path))
    current_calibration = nonideal_bench.calibration

    def build_earlier_calibration(hours, rad_per_h):
        null_v = current_calibration.null_v.value + rad_per_h * hours * 2 / 3.14159 * current_calibration.v_pi_v.value
        field_updates = {"time": current_calibration.time - timedelta(hours=hours), "null_v": Estimate(null_v, 0.003)}
        return current_calibration.model_copy(update=field_updates)

    assert (
        estimate_drift_rates(
            [current_calibration, build_earlier_calibration(1, 0.0), build_earlier_calibration(3, 0.0)]
        )
        == {}
    )
    for hours in (1, 2.5, 6):
        labrc.save_calibration(build_earlier_calibration(hours, 0.07))
    twin = labrc.make_twin(current_calibration)
    assert twin.drift_rad_per_h == pytest.approx(0.07, rel=0.01) and twin.power_drift_per_h == 0
