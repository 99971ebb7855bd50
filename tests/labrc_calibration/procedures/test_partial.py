"""Calibration of rigs that lack instruments. benchmarks/any_rig.py covers every combination."""

import json
from pathlib import Path

import numpy as np
import pytest

import labrc
from labrc_sim import Bench

from support import partial_rigs

MINIMAL_INSTRUMENTS = partial_rigs.MANUAL_INSTRUMENTS | {"switch": "none"}
RANDOM_INPUTS = np.random.default_rng(0).uniform(-1, 1, 200)


@pytest.mark.parametrize("name", ["No switch", "No loop (an ELM)", "Attenuator alone", "κ and φ by hand"])
@pytest.mark.long
@pytest.mark.calibrates
def test_calibrate_partial_rig_reaches_ideal_capacity(name):
    capacity, ideal_capacity, kappa_error, phase_error_rad, prompt_count = partial_rigs.evaluate_modulator_rig(
        partial_rigs.MODULATOR_BENCHES[name]
    )
    assert capacity > 0.9 * ideal_capacity and abs(kappa_error) < 0.02 and abs(phase_error_rad) < 0.02
    assert prompt_count == ("hand" in name)


@pytest.mark.calibrates
@pytest.mark.long
def test_calibrate_minimal_inverting_ac_coupled_rig_runs_with_operator():
    bench = Bench(
        instruments=MINIMAL_INSTRUMENTS, highpass_hz=40, amplifier_sign=-1, tap_v_per_mw=-0.05, hand_bias_v=2.0
    )
    operator = partial_rigs.OperatorPromptCounter()
    with labrc.open_reservoir(bench=bench, observer=operator) as reservoir:
        calibration, plant = reservoir.calibration, reservoir.simulator.plant
        assert calibration.highpass_hz.value == pytest.approx(40, rel=0.1) and calibration.modes == ("esn",)
        assert {"v_pi_v", "kappa_per_mw"} <= set(calibration.unmeasured) - calibration.get_estimates().keys()
        reservoir.run(RANDOM_INPUTS)
        assert operator.prompt_count == 1
        plant.set_laser(0.9 * plant.power_mw)
        reservoir.run(RANDOM_INPUTS)
        assert operator.prompt_count == 2 and plant.kappa == pytest.approx(0.9, rel=0.02)
        with pytest.raises(labrc.LimitError, match="an ELM needs the loop open, and this rig has no switch"):
            reservoir.configure(mode="elm")
        with pytest.raises(labrc.InputError, match=r"no \[laser\] table"):
            reservoir.rig.laser.ramp_to(1)
        assert labrc.refine_twin(reservoir).share_of_repeatable > 0.97


@pytest.mark.calibrates
@pytest.mark.long
def test_calibrate_without_loop_rejects_esn_mode_and_delay_hint(cli):
    with pytest.raises(labrc.CalibrationError, match=r"has delay_s = \S+, but there is no echo"):
        labrc.open_reservoir(bench=Bench(instruments=MINIMAL_INSTRUMENTS, has_loop=False, loop={"delay_s": 2e-4}))
    Path("bench.toml").write_text(Bench(instruments=MINIMAL_INSTRUMENTS, has_loop=False).to_toml())
    output = json.loads(cli("calibrate", "--bench", "bench.toml", "--json")[1])
    assert (
        output["modes"] == ["elm"]
        and "delay_s" not in output
        and output["rf_v_pi_v"]["value"] == pytest.approx(3.7, rel=0.01)
    )
    with pytest.raises(labrc.LimitError, match="an ESN needs a loop"):
        labrc.load_calibration(output["file"]).check_mode("esn")


@pytest.mark.calibrates
def test_calibrate_limited_generator_range_requires_rf_v_pi():
    with pytest.raises(labrc.CalibrationError, match="give the exact rf_v_pi_v"):
        labrc.open_reservoir(bench=Bench(instruments=MINIMAL_INSTRUMENTS, awg_limit_v=1, rf_v_pi_v=6))
