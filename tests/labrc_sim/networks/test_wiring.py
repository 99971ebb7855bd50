"""The random connectivity of a liquid."""

import numpy as np
import pytest

from labrc_sim.networks.wiring import build_wiring


def test_build_wiring_three_layers_has_expected_signs_delays_and_layers():
    wiring = build_wiring(1000, 3, 2.0, 1.0, 0)
    distances = np.linalg.norm(wiring.positions[wiring.sources] - wiring.positions[wiring.targets], axis=1)
    assert wiring.is_inhibitory.sum() == 200 and ((wiring.weights < 0) == wiring.is_inhibitory[wiring.sources]).all()
    assert wiring.delays_ms == pytest.approx(distances)
    assert set(wiring.layer[wiring.targets] - wiring.layer[wiring.sources]) == {0, 1}
    assert (distances == 1).sum() > (distances == 3).sum() > 0
