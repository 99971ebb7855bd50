"""The generic node is tested on the simulator's optical amplifier, of which labrc has no model."""

from pathlib import Path

import numpy as np
import pytest

import labrc
from labrc.backends.base import OpenOptions
from labrc.backends.factory import open_backend, parse_settings
from labrc_drivers import Rig, RigFile
from labrc_sim import Bench, VirtualBench

from support.bench_states import RejectionLog

TASK_OPTIONS = {"train": 400, "validation": 150, "test": 150}


@pytest.fixture(scope="module")
def amplifier_bench():
    with VirtualBench(Bench(node="amplifier", awg_points=150_000)) as simulator:
        rig = Rig(RigFile.parse(simulator.rig()), simulator.clock)
        with rig, labrc.open_reservoir(rig) as reservoir:
            yield simulator, reservoir


def test_generic_node_opened_measures_delay_and_gives_states_in_volts(amplifier_bench):
    simulator, reservoir = amplifier_bench
    assert reservoir.calibration.delay_s.value == pytest.approx(247.2e-6, abs=2 * reservoir.calibration.delay_s.error)
    assert reservoir.calibration.delay_s.error < 0.06e-6
    steady_state_v = simulator.plant._build_loop(1.0).find_steady_state() * simulator.bench.tap_v_per_mw
    assert reservoir.run(np.zeros(50)).mean() == pytest.approx(steady_state_v, rel=0.05)
    assert labrc.load_calibration(labrc.save_calibration(reservoir.calibration)) == reservoir.calibration


@pytest.mark.long
def test_generic_node_interrupted_run_resumes_and_reanalyzes(amplifier_bench, cli):
    simulator, reservoir = amplifier_bench
    simulator.inject("missed_trigger", after=2, times=4)
    with pytest.raises(labrc.RecordError):
        labrc.run_task("narma10", reservoir, repeats=2, out="run.h5", **TASK_OPTIONS)
    run = labrc.resume_run("run.h5", reservoir)
    assert len({record.first_input for record in run.takes()}) > 1
    assert {record.repeat for record in run.takes()} == {0, 1}
    assert run.settings["node"] == "other" and "kappa" not in run.settings
    assert labrc.analyze("run.h5").score == pytest.approx(run.score) and cli("report", "run.h5")[0] == 0


def test_generic_node_sweep_sets_power_and_bias_directly(amplifier_bench):
    simulator, reservoir = amplifier_bench
    visited_setpoints = set()
    grid = {"power_mw": [3, 99], "bias_v": [-6, 1]}

    def log_setpoints(*progress):
        visited_setpoints.add((round(simulator.plant.power_mw), round(simulator.plant.bias_v)))

    options = {"skip_unreachable": True, "progress": log_setpoints, "nodes": 50, **TASK_OPTIONS}
    table = labrc.sweep("memory", grid, reservoir, **options).table
    assert visited_setpoints == {(3, -6), (3, 1)} and (table[table.power_mw == 3].score > 3).all()
    assert table[table.power_mw == 99].error.str.contains("laser's limit").all()


def test_generic_node_power_step_rejects_record(amplifier_bench):
    simulator, reservoir = amplifier_bench
    reservoir.run(np.zeros(10))
    reservoir.observer = RejectionLog()
    simulator.inject("light_step", size=0.4)
    reservoir.run(np.zeros(100))
    assert "the signal's amplitude changed" in reservoir.observer.reasons[0]


def test_generic_node_inapplicable_option_error_names_it(amplifier_bench, cli):
    _, reservoir = amplifier_bench
    with pytest.raises(labrc.InputError, match=r"kappa does not apply.*power_mw and bias_v"):
        reservoir.configure(kappa=0.5)
    with pytest.raises(labrc.InputError, match=r'power_mw does not apply without node = "other"'):
        labrc.open_reservoir(power_mw=3)
    with pytest.raises(labrc.InputError, match="needs a model of the node"):
        labrc.tune("memory", reservoir)
    with pytest.raises(labrc.LimitError, match="γ = 9 V"):
        labrc.run_task("memory", reservoir, gamma=9)
    Path("bench.toml").write_text('node = "amplifier"\nloop = {delay_s = 2e-4}')
    assert "delay_s" in cli("calibrate", "--bench", "bench.toml")[1]


def test_check_feasible_uncalibrated_generic_node_keeps_laser_off():
    settings = parse_settings("virtual", {"bench": Bench(node="amplifier")})
    with open_backend(settings, OpenOptions("virtual", is_idle=True)) as reservoir:
        reservoir.configure(power_mw=3)
        with pytest.raises(labrc.LimitError, match="laser's limit"):
            reservoir.configure(power_mw=99)
        assert reservoir.calibration is None and reservoir.simulator.plant.power_mw == 0


def test_check_feasible_other_trim_setting_does_not_change_steering():
    with labrc.open_reservoir(nodes=30) as reservoir:
        reservoir.node.check_feasible(parse_settings(reservoir, {"trim": False, "kappa": 0.5}))
        assert reservoir.steering.trim and reservoir.steering.point.kappa == 0.9
