"""After an instrument is reset, a run gives correct states or an error, and later runs give correct states."""

import numpy as np
import pytest

import labrc
from labrc_sim import Bench

INPUTS = np.random.default_rng(0).uniform(-1, 1, 100)
MAX_STATE_RMS_ERROR = 0.03  # Detection noise alone gives 0.02.
OTHER_INSTRUMENTS = {"bias": "keithley2400", "switch": "n7731a", "digitizer": "mso5", "awg": "awg5200"}
BENCHES = [
    pytest.param({}, id="default"),
    pytest.param({"hysteresis_v": 0.2}, id="hysteresis", marks=pytest.mark.long),
    pytest.param({"instruments": OTHER_INSTRUMENTS}, id="mso5", marks=pytest.mark.long),
    pytest.param({"instruments": {"bias": "e3631a", "digitizer": "infiniivision"}}, id="e3631a", marks=pytest.mark.long),
    pytest.param({"instruments": {"bias": "keithley2450", "digitizer": "ds1000z"}}, id="ds1000z", marks=pytest.mark.long),
]  # fmt: skip
ROLES = ["awg", "digitizer", "bias", "switch"]


def reset_instrument(simulator, role):
    """Send *RST. The OSW22 has no reset command, so toggle it instead, as a power cycle may do."""
    device = simulator.devices[role]
    with simulator.plant.lock:
        device.execute_message(
            f"S {3 - int(device.execute_message('S?', None))}" if device.driver == "osw22" else "*RST", None
        )
    simulator.clock.sleep(1)


def compute_rms_error(states, expected_states):
    return np.sqrt(np.mean((states - expected_states) ** 2))


class ResettingObserver(labrc.Observer):
    """Resets the instrument of `role` once, before the second record of a run."""

    simulator = None
    role = None

    def progress(self, stage, done=0, total=0):
        if self.role and stage == "recording" and done == 1:
            reset_instrument(self.simulator, self.role)
            self.role = None


@pytest.mark.parametrize("bench_options", BENCHES)
@pytest.mark.parametrize("trim", [True, False])
def test_run_instrument_reset_between_or_during_runs_gives_same_states(bench_options, trim):
    observer = ResettingObserver()
    options = {"bench": Bench(**bench_options), "nodes": 50, "repeats": 2, "trim": trim}
    with labrc.open_reservoir(observer=observer, **options) as reservoir:
        observer.simulator = reservoir.simulator
        expected_states = reservoir.run(INPUTS)
        for role in ROLES:
            reset_instrument(reservoir.simulator, role)
            assert compute_rms_error(reservoir.run(INPUTS), expected_states) < MAX_STATE_RMS_ERROR, role
            observer.role = role
            assert compute_rms_error(reservoir.run(INPUTS), expected_states) < MAX_STATE_RMS_ERROR, role
            assert observer.role is None


@pytest.mark.long
@pytest.mark.parametrize("role", ROLES)
def test_run_other_node_instrument_reset_gives_same_states(role):
    with labrc.open_reservoir(bench=Bench(node="amplifier"), nodes=50, bias_v=2.0, gamma=0.5) as reservoir:
        expected_states = reservoir.run(INPUTS)
        noise_rms = compute_rms_error(reservoir.run(INPUTS), expected_states)
        reset_instrument(reservoir.simulator, role)
        assert compute_rms_error(reservoir.run(INPUTS), expected_states) < 1.2 * noise_rms


def test_sweep_generator_reset_after_first_point_scores_every_point():
    def reset_after_first_point(stage, done, total):
        if stage == "sweeping" and done == 0:
            reset_instrument(reservoir.simulator, "awg")

    options = {"train": 300, "validation": 100, "test": 100, "progress": reset_after_first_point}
    with labrc.open_reservoir(nodes=30) as reservoir:
        sweep_result = labrc.sweep("memory", {"kappa": [0.5, 0.7, 0.9]}, reservoir, **options)
    assert ["score" in row for row in sweep_result.points] == [True] * 3


@pytest.mark.parametrize(
    ("instruments", "role"),
    [
        ({}, "laser"),
        pytest.param({"attenuator": "n776xa"}, "attenuator", marks=pytest.mark.long),
        pytest.param({"attenuator": "n776xa", "laser": "n7711a"}, "laser", marks=pytest.mark.long),
    ],
)
def test_run_light_source_reset_with_bias_keeps_light_off(instruments, role):
    with labrc.open_reservoir(bench=Bench(instruments=instruments), nodes=50) as reservoir:
        reservoir.run(INPUTS)
        for reset_role in (role, "bias"):
            reset_instrument(reservoir.simulator, reset_role)
        for _ in range(2):
            with pytest.raises(labrc.StoppedError):
                reservoir.run(INPUTS)
            assert reservoir.simulator.plant.power_mw == 0
