import numpy as np
import pytest

import labrc
from labrc_sim import Bench, Response


@pytest.mark.calibrates
@pytest.mark.long
def test_onset_ringing_edge_excludes_next_input_from_state():
    bench = Bench(monitor=Response(ringing=[(1.2e6, 0.9)]), generator=Response(poles_s=[60e-9] * 3)).with_snr(None)
    with labrc.open_reservoir(bench=bench, mode="elm", mask=np.tile([1.0, 0], (5, 1)), phi=0.8) as reservoir:
        inputs = np.random.default_rng(1).uniform(-1, 1, 5000)
        last_node_states = reservoir.run(inputs)[:-1, -1]
    current_weight, next_weight = np.linalg.lstsq(
        np.column_stack([inputs[:-1], inputs[1:], np.ones(4999)]), last_node_states
    )[0][:2]
    assert abs(next_weight) < 0.005 * current_weight
