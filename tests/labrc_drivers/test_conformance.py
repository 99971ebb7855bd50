"""The conformance suite on every driver, with each unconfirmed behaviour enabled and disabled, and the memory task."""

import io
import re

import numpy as np
import pytest

import labrc
from labrc.testing.conformance import *  # noqa: F403
from labrc_drivers import InstrumentError, Rig, RigFile, UnsafeStateError
from labrc_drivers.registry import BUILT_IN
from labrc_sim import Bench, Quirks, VirtualBench

INSTRUMENT_SETS = {
    "default": {},
    "alternative drivers": {"laser": "n7711a", "bias": "e3631a", "switch": "n7731a", "digitizer": "ds1000z"},
    "NI generator": {"awg": "ni", "attenuator": "n776xa", "bias": "keithley2400", "digitizer": "infiniivision"},
    "NI bias": {"bias": "ni", "awg": "awg5200", "digitizer": "mso5"},
    "NI digitiser": {"digitizer": "ni", "bias": "keithley2450", "ni_card": "PXIe-6386"},
    "all NI": {"awg": "ni", "bias": "ni", "switch": "ni", "digitizer": "ni"},
}


class FakeTerminal(io.StringIO):
    """A fake terminal that applies each prompt to the plant, as an operator would."""

    def __init__(self, plant):
        super().__init__()
        self.plant = plant

    def readline(self):
        request = self.getvalue().splitlines()[-1]
        requested_value = float(re.findall(r"-?[\d.]*\d", request + " 0")[0])
        if "laser" in request:
            self.plant.set_laser(requested_value)
        elif "bias" in request:
            self.plant.set_bias(requested_value)
        else:
            self.plant.switch_state = int(requested_value)
        return "\n"


@pytest.fixture
def manual_rig():
    with VirtualBench() as simulator:
        rig_tables = simulator.rig() | {
            "laser": {"driver": "manual", "max_power_mw": 20},
            "bias": {"driver": "manual", "min_v": -9, "max_v": 9},
            "switch": {"driver": "manual"},
        }
        rig = Rig(RigFile.parse(rig_tables), simulator.clock)
        yield simulator, rig
        rig.release()


def test_instrument_sets_cover_every_driver():
    covered_drivers = {
        instrument_model
        for instrument_set in INSTRUMENT_SETS.values()
        for instrument_model in Bench(instruments=instrument_set).instruments
    }
    assert {
        (role, name) for role in BUILT_IN for name in BUILT_IN[role] if name not in ("manual", "python")
    } <= covered_drivers


@pytest.mark.parametrize("instrument_set", list(INSTRUMENT_SETS)[1:])
def test_memory_task_inherited_settings_reaches_expected_capacity(connect, instrument_set):
    simulator, rig = connect(instruments=INSTRUMENT_SETS[instrument_set], quirks=Quirks().invert_fields())
    rig.release()
    simulator.leave_untidy()
    with Rig(rig.file, simulator.clock) as reopened_rig:
        run = labrc.run_task("memory", reopened_rig)
    # The USB-6366 takes 2 samples per node and the others 12, so averaging removes less noise.
    assert run.score > (5.0 if instrument_set == "all NI" else 5.8) and simulator.plant.power_mw == 0


def test_ni_card_coerced_rate_and_long_record_give_correct_states():
    bench = Bench(version=1, instruments=INSTRUMENT_SETS["all NI"], delay_s=248.4e-6, response_s=2e-6)
    with labrc.open_reservoir(bench=bench, nodes=20, snr_db=None) as reservoir:
        assert reservoir.plan.layout.slot_s == pytest.approx(11.83e-6)  # 11.8286 µs in steps of 10 ns
        inputs = np.random.default_rng(0).uniform(-1, 1, 50_000)
        assert len(reservoir.plan.split_into_segments(len(inputs))) == 1
        start_s = reservoir.simulator.clock.now()
        states = reservoir.run(inputs)
        assert reservoir.simulator.clock.now() - start_s > 11
    expected = labrc.open_reservoir("continuous", nodes=20, theta=11.83e-6, tau=248.4e-6, response_time=2e-6).run(
        inputs
    )
    assert np.std(states - expected) < 5e-3


def test_planner_insufficient_rate_or_memory_names_the_cause():
    with pytest.raises(labrc.LimitError, match=r"1\.24 samples in a node.*fewer nodes"):
        labrc.open_reservoir(bench=Bench(instruments=INSTRUMENT_SETS["all NI"]), nodes=400)
    with pytest.raises(labrc.LimitError, match=r"memories hold \d+ inputs.*warm-up of"):
        labrc.open_reservoir(bench=Bench(awg_points=60_000), kappa=1.0)


def test_manual_drivers_with_operator_run_memory_task(manual_rig, monkeypatch):
    simulator, rig = manual_rig
    monkeypatch.setattr("sys.stdin", operator := FakeTerminal(simulator.plant))
    monkeypatch.setattr("sys.stderr", operator)
    test_laser_ramp_then_off_reports_each_state(rig)  # noqa: F405
    test_bias_ramp_obeys_rate_and_reads_back_setpoint(rig)  # noqa: F405
    test_switch_moved_reports_each_state(rig)  # noqa: F405
    initial_prompt_count = operator.getvalue().count("press Enter")

    class AdjustingObserver(labrc.Observer):
        def guide(self, guidance):
            simulator.operator.adjust_controls(
                guidance.kappa / guidance.wanted_kappa, guidance.phi - guidance.wanted_phi
            )

    with labrc.open_reservoir(rig, observer=AdjustingObserver()) as reservoir:
        assert labrc.run_task("memory", reservoir).score > 5.8
        with pytest.raises(labrc.LimitError, match="laser's limit of 0 to 20 mW"):
            reservoir.configure(kappa=1.5)
    assert simulator.plant.power_mw == 0 and operator.getvalue().count("press Enter") - initial_prompt_count <= 6


def test_manual_drivers_without_terminal_raise(manual_rig, monkeypatch):
    _, rig = manual_rig
    monkeypatch.setattr("sys.stdin", io.StringIO())
    with pytest.raises(InstrumentError, match="needs a terminal"):
        rig.bias.ramp_to(1)
    with pytest.raises(UnsafeStateError, match="LASER MAY STILL BE ON"):
        rig.close()
