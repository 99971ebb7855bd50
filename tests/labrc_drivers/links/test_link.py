"""Recovery from faults of the links."""

import math

import numpy as np
import pytest

import labrc
from labrc_drivers import Rig, RigFile, TransientError
from labrc_sim import Bench, VirtualBench
from labrc_sim.optics.faults import BLOCK_FAULT_KINDS, FAULT_KINDS

from support.fault_injection import WIRING, run_with_random_faults

INPUTS = np.random.default_rng(0).uniform(-1, 1, 300)


class RecordCounter(labrc.Observer):
    def __init__(self):
        self.first_inputs = []

    def taken(self, take):
        self.first_inputs.append(take.first_input)


@pytest.fixture(scope="module")
def shared_bench():
    with VirtualBench(Bench(awg_points=60_000).with_snr(55)) as simulator:
        rig_tables = simulator.rig()
        for role in simulator.servers:
            rig_tables[role]["timeout_s"] = 0.15
        with Rig(RigFile.parse(rig_tables), simulator.clock) as rig, labrc.open_reservoir(rig) as reservoir:
            yield simulator, reservoir


@pytest.mark.parametrize("kind", [kind for kind in FAULT_KINDS if kind != "interlock"])
def test_run_transient_fault_reacquires_only_the_affected_record(shared_bench, kind):
    simulator, reservoir = shared_bench
    reservoir.run(INPUTS[:1])
    fault = simulator.inject(
        kind, on="DATA?" if kind != "missed_trigger" else "", after=1, seconds=0.05 if "port" in kind else 0.4
    )
    reservoir.observer = counter = RecordCounter()
    error = reservoir.run(INPUTS) - labrc.open_reservoir("continuous", **WIRING).run(INPUTS)
    assert fault.count == 1 and np.sqrt(np.mean(error**2, axis=1)).max() < 0.01
    assert counter.first_inputs == [segment.start for segment in reservoir.plan.split_into_segments(len(INPUTS))]


@pytest.mark.parametrize("kind", ["empty_block", "short_block", "closed", "missed_trigger"])
@pytest.mark.long
def test_run_persistent_fault_raises_transient_error(shared_bench, kind):
    simulator, reservoir = shared_bench
    fault = simulator.inject(kind, times=math.inf, on="STAT?" if kind == "closed" else "")
    with pytest.raises(TransientError, match=r"DHO800.*tried 4 times"):
        reservoir.run(INPUTS)
    fault.times = 0
    assert kind not in BLOCK_FAULT_KINDS or fault.count == 4


@pytest.mark.parametrize("seed", [*range(6), 91])
@pytest.mark.long
def test_run_random_faults_gives_no_wrong_states(seed):
    assert run_with_random_faults(seed)[0] in ("correct", "refused", "not triggered")
