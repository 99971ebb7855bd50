"""The complete hardware path, compared with the delay differential equation."""

import gc
import weakref

import numpy as np
import pytest

import labrc
from labrc.backends.bench import virtual
from labrc.backends.calibration_store import load_latest_calibration
from labrc.backends.record_store import RecordStore
from labrc_sim import Bench, Quirks

from support.bench_states import INPUTS, compute_state_errors
from support.fault_injection import WIRING

SHORT_INPUTS = INPUTS[:600]
INVERTED_QUIRKS = Quirks().invert_fields()
TASK_OPTIONS = {"train": 300, "validation": 100, "test": 100}
WANDER_RAD = 0.02


class MemoryStore(RecordStore):
    def __init__(self, records=()):
        self.records = list(records)
        self.rejection_reasons = []

    def load_records(self):
        return list(self.records)

    def save_record(self, segment_record):
        self.records.append(segment_record)

    def save_rejected(self, record, reason):
        self.rejection_reasons.append(reason)


@pytest.fixture(scope="module")
def default_bench():
    with labrc.open_reservoir("virtual") as reservoir:
        yield reservoir


def add_wander(simulator):
    bench_overrides = {"phase_wander_rad": WANDER_RAD, "wander_hz": 40, "hum_v": (0.02,)}
    simulator.plant.bench = simulator.plant.bench.model_copy(update=bench_overrides)


def assert_is_current(stored_calibration, reservoir):
    assert stored_calibration["phase_wander_rad"][0] == pytest.approx(WANDER_RAD, rel=0.5)
    assert stored_calibration == reservoir.steering.calibration.model_dump(mode="json")


@pytest.mark.parametrize(
    ("bench_options", "settings"),
    [
        ({"clock_error_ppm": 50}, {}),
        ({"clock_error_ppm": -50, "closed_state": 2, "load_ohm": 1e6}, {"phi": 0.22}),
        ({"quirks": INVERTED_QUIRKS, "latency_s": 9e-5}, {"mode": "elm", "gamma": 1}),
        ({"v_pi_v": 3.1, "rf_v_pi_v": 2.2, "null_v": 2.0}, {"nodes": 800, "kappa": 0.6}),
        ({"tap_v_per_mw": -0.3}, {"nodes": 31, "mismatch": 3}),
    ],
)
@pytest.mark.long
def test_run_noise_free_across_segments_matches_continuous_model(bench_options, settings):
    bench = Bench(version=1, awg_points=65_536 if settings.get("nodes") != 800 else 200_000, **bench_options)
    with labrc.open_reservoir("virtual", bench=bench, snr_db=None, **settings) as reservoir:
        inputs = np.resize(SHORT_INPUTS, max(600, 2 * reservoir.plan.inputs_per_segment + 50))
        assert len(reservoir.plan.split_into_segments(len(inputs))) >= 3
        state_errors = compute_state_errors(reservoir, inputs, **settings)
    assert (
        np.sqrt(np.mean(state_errors**2, axis=1)).max() < 3e-3
    )  # This covers every row, including segment boundaries.
    assert np.abs(state_errors).max() < 0.02


def test_run_fast_monitor_state_is_optical_power_at_slot_end():
    bench = Bench(fringe_harmonics=(), adc_nonlinearity=0)
    with labrc.open_reservoir(bench=bench, snr_db=None) as reservoir:
        states = reservoir.run(SHORT_INPUTS)
    power_states, filter_states = (
        labrc.open_reservoir("continuous", **wiring_options).run(SHORT_INPUTS) for wiring_options in (WIRING, {})
    )
    assert np.std(states - power_states) < 3e-3 and np.std(states - filter_states) > 0.015


@pytest.mark.long
def test_run_full_length_record_with_50_ppm_clock_error_stays_aligned():
    with labrc.open_reservoir("virtual", bench=Bench(version=1, clock_error_ppm=-50), snr_db=None) as reservoir:
        state_errors = compute_state_errors(reservoir, np.resize(SHORT_INPUTS, 4500))
    assert np.sqrt(np.mean(state_errors**2, axis=1)).max() < 3e-3


def test_run_default_bench_has_24_db_sample_snr_and_averages_samples(default_bench):
    first_states, second_states = default_bench.run(SHORT_INPUTS), default_bench.run(SHORT_INPUTS)
    sample_noise = default_bench.calibration.noise_v.value * default_bench.calibration.state_per_v
    assert 20 * np.log10(np.sqrt(np.mean(first_states**2)) / sample_noise) == pytest.approx(24, abs=0.3)
    assert (first_states - second_states).std() / np.sqrt(2) < 0.45 * sample_noise


@pytest.mark.long
def test_run_last_node_state_is_independent_of_next_input():
    settings = {"mode": "elm", "mask": np.tile([1.0, 0], (5, 1)), "phi": 0.8}
    inputs = np.random.default_rng(1).uniform(-1, 1, 20_000)
    with labrc.open_reservoir("virtual", snr_db=None, **settings) as reservoir:
        state_errors = compute_state_errors(reservoir, inputs, **settings)
    assert abs(np.corrcoef(state_errors[:-1, -1], inputs[1:])[0, 1]) < 0.03


@pytest.mark.long
def test_run_drive_beyond_generator_limit_is_wrapped_by_one_period():
    with labrc.open_reservoir("virtual", bench=Bench(version=1), mode="elm", gamma=2.5, snr_db=None) as reservoir:
        assert np.abs(compute_state_errors(reservoir, mode="elm", gamma=2.5)).max() < 5e-3


def test_configure_and_run_beyond_rig_limits_raise_and_keep_operating_point(default_bench):
    with pytest.raises(labrc.LimitError, match=r"κ = 2 needs 29\.\d mW.*20 mW"):
        default_bench.configure(kappa=2)
    with pytest.raises(labrc.LimitError, match="Use fewer nodes"):
        default_bench.configure(nodes=20_000)
    with pytest.raises(labrc.LimitError, match=r"4\.5 V.*Lower γ"):
        default_bench.run(100 * SHORT_INPUTS)
    assert default_bench.simulator.plant.kappa == pytest.approx(0.9, rel=0.01)


def test_configure_instrument_error_keeps_previous_kappa(default_bench, monkeypatch):
    def raise_instrument_error(rate_hz):
        raise labrc.InstrumentError("unplugged")

    with monkeypatch.context() as patch_context, pytest.raises(labrc.InstrumentError):
        patch_context.setattr(default_bench.rig.awg, "get_nearest_rate_hz", raise_instrument_error)
        default_bench.configure(kappa=0.5)
    default_bench.run(INPUTS[:10])
    assert default_bench.settings.kappa == 0.9 == pytest.approx(default_bench.simulator.plant.kappa, rel=0.01)


def test_measure_with_store_saves_records_and_returns_their_telemetry(default_bench):
    store = MemoryStore()
    default_bench.run(INPUTS[:1])
    default_bench.simulator.inject("dropout", size=0.9, seconds=50e-6)
    measurement = default_bench.measure(SHORT_INPUTS, store)
    (segment_record,) = store.records
    assert len(store.rejection_reasons) == 1 and "dropout" in store.rejection_reasons[0]
    np.testing.assert_allclose(measurement.states, segment_record.states(), atol=1e-6)
    assert measurement.state_noise == segment_record.compute_state_noise()
    assert measurement.telemetry == {
        "phase_error_rad": segment_record.phase_error_rad,
        "kappa_error": segment_record.kappa_error,
        "setpoints": segment_record.setpoints,
    }


@pytest.mark.parametrize("source", ["store", "observer"])
def test_measure_all_records_already_saved_acquires_nothing(default_bench, monkeypatch, source):
    store = MemoryStore()
    expected = default_bench.measure(INPUTS[:50], store).states
    record_count = default_bench.record_count
    if source == "observer":
        monkeypatch.setattr(default_bench.observer, "earlier_records", store.load_records)
    np.testing.assert_array_equal(
        default_bench.measure(INPUTS[:50], store if source == "store" else None).states, expected
    )
    assert default_bench.record_count == record_count


def test_reservoir_last_reference_deleted_is_freed_without_garbage_collection(connect):
    reservoir = labrc.open_reservoir(connect()[1], nodes=30)
    reservoir.run(INPUTS[:10])
    weak_reference = weakref.ref(reservoir)
    gc.disable()
    try:
        del reservoir
        assert weak_reference() is None
    finally:
        gc.enable()


@pytest.mark.calibrates
def test_open_infeasible_kappa_turns_laser_off(monkeypatch):
    simulators = []
    simulator_class = virtual.VirtualBench

    def create_simulator(*args, **kwargs):
        simulators.append(simulator_class(*args, **kwargs))
        return simulators[0]

    monkeypatch.setattr(virtual, "VirtualBench", create_simulator)
    with pytest.raises(labrc.LimitError):
        labrc.open_reservoir("virtual", kappa=5)
    assert simulators[0].plant.power_mw == 0 and simulators[0].devices["laser"].setpoint_a > 0


@pytest.mark.long
def test_run_wander_increases_stores_revised_calibration(tmp_path):
    with labrc.open_reservoir(phi="0.07pi") as reservoir:
        add_wander(reservoir.simulator)
        labrc.run_task("memory", reservoir, out=tmp_path / "run.h5", **TASK_OPTIONS)
        assert_is_current(labrc.load_run(tmp_path / "run.h5").calibration, reservoir)


def test_run_interrupted_after_wander_increases_stores_revised_calibration(tmp_path):
    def interrupt_second_record(stage, done, total):
        if stage == "recording" and done == 1:
            raise KeyboardInterrupt

    path = tmp_path / "run.h5"
    with labrc.open_reservoir(phi="0.07pi", repeats=2) as reservoir:
        add_wander(reservoir.simulator)
        with pytest.raises(KeyboardInterrupt):
            labrc.run_task("memory", reservoir, out=path, progress=interrupt_second_record, **TASK_OPTIONS)
        assert_is_current(labrc.load_run(path).calibration, reservoir)


def test_sweep_wander_increases_stores_revised_calibration():
    with labrc.open_reservoir(phi="0.07pi") as reservoir:
        add_wander(reservoir.simulator)
        sweep_result = labrc.sweep("memory", {"gamma": [0.1]}, reservoir, **TASK_OPTIONS)
        assert_is_current(sweep_result.origins[sweep_result.points[0]["origin"] - 1]["calibration"], reservoir)


@pytest.mark.long
def test_hardware_reservoir_wander_increases_saves_revision(connect, tmp_path, monkeypatch):
    monkeypatch.setenv("LABRC_HOME", str(tmp_path))
    simulator, rig = connect()
    with labrc.open_reservoir(rig, phi="0.07pi") as reservoir:
        initial_calibration = reservoir.calibration
        add_wander(simulator)
        labrc.run_task("memory", reservoir, **TASK_OPTIONS)
        assert_is_current(load_latest_calibration(rig.identities).model_dump(mode="json"), reservoir)
        assert reservoir.load_saved_calibration(rig) == initial_calibration
