import numpy as np
import pytest

import labrc
from labrc_sim import Bench


@pytest.mark.long
def test_reopen_low_noise_rig_with_8_bit_digitizer_gives_same_states(connect):
    bench = Bench(instruments={"digitizer": "infiniivision", "awg": "ni"}).with_snr(55)
    states = []
    for _ in range(2):
        with connect(bench)[1] as rig, labrc.open_reservoir(rig) as reservoir:
            states.append(reservoir.run(np.random.default_rng(0).uniform(-1, 1, 100)))
    assert np.std(states[0] - states[1]) < 0.004
