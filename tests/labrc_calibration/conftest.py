import pytest

import labrc
from labrc_sim import Bench

from support.bench_states import INPUTS, RejectionLog


@pytest.fixture(scope="module")
def _shared_steady_bench():
    # Without fringe harmonics or wander, the continuous backend gives the expected states.
    bench = Bench(fringe_harmonics=(), phase_wander_rad=0, power_wander=0)
    with labrc.open_reservoir("virtual", bench=bench, phi="0.07pi") as reservoir:
        yield reservoir


@pytest.fixture
def steady_bench(_shared_steady_bench):
    """Return an open bench at φ = 0.07π, with its calibrated power, no pending fault and no probe due."""
    reservoir = _shared_steady_bench
    reservoir.simulator.plant.transmission = 1.0
    reservoir.simulator.plant.faults.pending.clear()
    reservoir.configure(kappa=0.9, trim=True)
    reservoir.run(INPUTS[:1])
    reservoir.observer = RejectionLog()
    return reservoir
