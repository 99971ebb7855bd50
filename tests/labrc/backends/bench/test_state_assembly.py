import math

import pytest

import labrc
from labrc_sim import Bench

from support.bench_states import INPUTS, compute_max_row_error


@pytest.mark.long
def test_overlap_check_oscillating_loop_raises_inconsistent_error():
    reservoir = labrc.open_reservoir("virtual", bench=Bench(awg_points=140_000), kappa=1.3, phi=1.7, gamma=0)
    with reservoir, pytest.raises(labrc.InconsistentError, match="oscillates"):
        reservoir.run(INPUTS[:600])


@pytest.mark.parametrize("kappa", [1.1, 1.3])
def test_replay_check_oscillating_loop_in_single_segment_raises_inconsistent_error(kappa):
    with labrc.open_reservoir("virtual", kappa=kappa, phi=0.75 * math.pi - kappa / 2, gamma=0.05) as reservoir:
        assert len(reservoir.plan.split_into_segments(600)) == 1
        with pytest.raises(labrc.InconsistentError, match="oscillates"):
            reservoir.run(INPUTS[:600])
        reservoir.configure(phi="0.25pi")  # κ is unchanged, but the equilibrium is at the fringe's maximum.
        assert compute_max_row_error(reservoir.run(INPUTS[:600]), kappa=kappa, phi="0.25pi", gamma=0.05) < 0.012
