import pytest

import labrc
from labrc_sim import Bench, Response


@pytest.fixture(scope="module")
def nonideal_bench():
    """Yield an open bench with a reflection, ringing, AC coupling, a fringe harmonic and an inverting amplifier."""
    bench = Bench(
        generator=Response(reflections=[(0.08, 300e-9)]),
        loop_filter=Response(ringing=[(1.5e6, 0.9)]),
        monitor=Response(poles_s=[60e-9], highpass_hz=1e3),
        fringe_harmonics=[(0.015, 2.0)],
        amplifier_sign=-1,
    )
    with labrc.open_reservoir(bench=bench, nodes=100) as reservoir:
        yield reservoir
