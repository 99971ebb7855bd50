"""Comparison of full calibrations with the simulator's truth. benchmarks/calibration_accuracy.py uses 100 benches."""

import numpy as np
import pytest

import labrc
from labrc_calibration import OperatingPoint, Steering
from labrc_calibration.estimates import wrap_phase
from labrc_drivers.vendors.ni_daqmx import NIGenerator
from labrc_sim import Bench

from support.calibration_truth import compute_group_delay_s, compute_max_errors, evaluate_bench, record_true_points
from support.nonideal_rigs import HUM_AND_WANDER, LIMITED_BIAS_AND_DRIVE, RANDOM_INPUTS

RELATIVE_TOLERANCES = {"v_pi_v": 0.005, "rf_v_pi_v": 0.01, "kappa_per_mw": 0.015}
FAST_DIGITIZER = {"instruments": {"digitizer": "mso5"}}
# Each rig differs from the ideal first-order loop in one respect.
RIG_SETTINGS = {
    "monitor as slow as the loop": {},
    "monitor of 20 ns": {"monitor": {"poles_s": [20e-9]}},
    "two poles of 170 ns": {"response_s": 170e-9, "loop_filter": {"poles_s": [170e-9]}},
    "generator of 120 ns": {"generator": {"poles_s": [120e-9]}},
    "reflection in the cable": {"generator": {"reflections": [(0.08, 300e-9)]}},
    "hum and wander": HUM_AND_WANDER,
    "monitor AC-coupled": {"monitor": {"poles_s": [240e-9], "highpass_hz": 3e3}},
    "8.4 µs with a high-pass": {"delay_s": 8.4e-6, "response_s": 8e-9, "highpass_hz": 30e3},
    "520 ns": {"delay_s": 520e-9, "response_s": 1.6e-9, "loop": {"delay_s": 1e-6}, **FAST_DIGITIZER},
    "20 ms": {"delay_s": 20e-3, "response_s": 90e-6, "loop": {"delay_s": 12e-3}},
    "20 ms, without a delay hint": {"delay_s": 20e-3, "response_s": 90e-6},
    "AC-coupled monitor that inverts": {"monitor": {"highpass_hz": 3e3}, "tap_v_per_mw": -0.05},
    "generator AC-coupled": {"generator": {"highpass_hz": 300}},
    "many fringes": {"v_pi_v": 0.9, "rf_v_pi_v": 0.5, "null_v": 0.2, "loop": {"v_pi_v": 1.5, "rf_v_pi_v": 0.8}},
    "limited bias and drive": LIMITED_BIAS_AND_DRIVE,
    "limited drive with AC coupling": {
        "rf_v_pi_v": 6,
        "awg_limit_v": 1,
        "monitor": {"highpass_hz": 3e3},
        "noise_v": 0.005,
    },
}


@pytest.mark.parametrize("seed", [2, 7, 54])
@pytest.mark.long
@pytest.mark.calibrates
def test_calibrate_random_time_scale_reaches_ideal_capacity(seed):
    bench_result = evaluate_bench(seed)
    assert bench_result.error_message == ""
    assert abs(bench_result.kappa_error) < 0.015 and abs(bench_result.phase_error_rad) < 0.02
    assert bench_result.capacity > 0.9 * bench_result.ideal_capacity
    assert (
        bench_result.twin_capacity == pytest.approx(bench_result.capacity, rel=0.05)
        and bench_result.twin_explained_fraction > 0.98
    )


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.long
def test_calibrate_random_bench_matches_true_parameters(connect, seed):
    simulator, rig = connect(bench := Bench.random(seed))
    calibration = labrc.calibrate(rig).calibration
    for name, tolerance in RELATIVE_TOLERANCES.items():
        (estimate, error), expected = calibration.get_estimates()[name], getattr(bench, name)
        assert abs(estimate - expected) < min(4 * error, tolerance * expected), name
    assert calibration.delay_s.value + calibration.response_s.value == pytest.approx(
        compute_group_delay_s(bench), abs=15e-9
    )
    assert calibration.highpass_hz.value == pytest.approx(bench.highpass_hz, rel=0.3)
    assert calibration.snr_db.value > 21 and calibration.consistency.value > 0.98

    steering = Steering(calibration.recorder(rig), calibration)
    for point in (OperatingPoint(0.9, 2.0, True), OperatingPoint(0.5, 1.9, True), OperatingPoint(0.7, 0.2, False)):
        steering.move_to(point)
        steering.acquire(steering.recorder.frame(np.zeros(10)))
        assert abs(wrap_phase(simulator.plant.phi - point.phi)) < 0.01
        assert simulator.plant.kappa == pytest.approx(point.kappa, rel=0.01)
        assert abs(simulator.plant.bias_v) < 1.15 * bench.v_pi_v  # The bias is on the fringe nearest to 0 V.


@pytest.mark.calibrates
@pytest.mark.long
def test_calibrate_inverting_rig_with_offsets_gives_continuous_states():
    nonideal_settings = {
        "amplifier_sign": -1,
        "rf_polarity": -1,
        "extinction_db": 15,
        "dark_v": 0.3,
        "hysteresis_v": 0.5,
    }
    inputs = np.random.default_rng(0).uniform(-1, 1, 300)
    with labrc.open_reservoir(
        bench=Bench(version=1, **nonideal_settings, laser_threshold_a=0.02, trigger_jitter_s=1e-6), snr_db=None
    ) as reservoir:
        assert np.sqrt(np.mean((reservoir.run(inputs) - labrc.open_reservoir("continuous").run(inputs)) ** 2)) < 3e-3


@pytest.mark.calibrates
@pytest.mark.long
def test_calibrate_default_bench_takes_under_60_s_and_reopens_in_6_s(connect):
    simulator, rig = connect()
    calibration = labrc.calibrate(rig).calibration
    assert simulator.clock.now() < 60
    assert calibration.threshold_kappa.value == pytest.approx(1, abs=0.03)
    assert calibration.delay_s.value == pytest.approx(247.2e-6, abs=10e-9)
    assert calibration.response_s.value == pytest.approx(240e-9, rel=0.05)
    assert calibration.hum_v[0] == pytest.approx(simulator.bench.hum_v[0], rel=0.4)
    labrc.save_calibration(calibration)
    rig.make_safe()
    start_s = simulator.clock.now()
    with labrc.open_reservoir(rig):
        assert simulator.clock.now() - start_s < 6


@pytest.mark.parametrize("name", RIG_SETTINGS)
@pytest.mark.long
@pytest.mark.calibrates
def test_calibrate_nonideal_rig_runs_at_requested_point(name):
    bench = Bench(version=1, **RIG_SETTINGS[name])
    with labrc.open_reservoir(bench=bench, nodes=30 if bench.delay_s < 1e-6 else 200, gamma=0.12) as reservoir:
        true_points = record_true_points(reservoir)
        assert reservoir.run(RANDOM_INPUTS).std(axis=0).mean() > 0.02
    kappa_error, phase_error_rad = compute_max_errors(true_points, reservoir)
    assert abs(kappa_error) < 0.015 and abs(phase_error_rad) < 0.02
    calibration = reservoir.calibration
    assert calibration.kappa_per_mw.value == pytest.approx(bench.kappa_per_mw, abs=3 * calibration.kappa_per_mw.error)
    assert calibration.rf_v_pi_v.value == pytest.approx(bench.rf_v_pi_v, rel=0.01)
    delay_s, response_s = calibration.delay_s, calibration.response_s.value
    assert delay_s.value + response_s == pytest.approx(compute_group_delay_s(bench), abs=0.1 * response_s)
    assert delay_s.value == pytest.approx(bench.delay_s, abs=3 * delay_s.error)
    assert calibration.monitor_highpass_hz.value == pytest.approx(getattr(bench.monitor, "highpass_hz", 0), rel=0.05)


@pytest.mark.calibrates
@pytest.mark.long
def test_calibrate_shared_slow_clock_measures_kappa_within_error(monkeypatch):
    monkeypatch.setattr(NIGenerator, "_round_rate_hz", lambda self, rate_hz: 2e6 / round(2e6 / rate_hz))
    bench = Bench(instruments={"awg": "ni", "digitizer": "ni"}, generator={"poles_s": [70e-9]}, noise_v=0.005)
    with labrc.open_reservoir(bench=bench, nodes=50) as reservoir:
        reservoir.run(RANDOM_INPUTS)
        estimate, error = reservoir.calibration.kappa_per_mw
        assert abs(estimate - bench.kappa_per_mw) < min(2 * error, 0.02 * estimate)
