import numpy as np

import labrc


def test_rls_chunked_without_forgetting_matches_batch_readout():
    rng = np.random.default_rng(1)
    states, targets = rng.normal(size=(400, 9)), rng.normal(size=(400, 2))
    online_readout = labrc.RecursiveLeastSquares(forgetting=1, ridge=1e-6)
    first_predictions = online_readout.update(states[:150], targets[:150])
    online_readout.update(states[150:], targets[150:])
    np.testing.assert_allclose(
        online_readout.readout().predict(states), labrc.fit_readout(states, targets).predict(states), atol=1e-6
    )
    assert not first_predictions[0].any()  # each prediction is made before its target is used


def test_delta_rule_linear_target_converges():
    states = np.random.default_rng(2).normal(size=(3000, 5))
    online_readout = labrc.DeltaRule()
    online_readout.update(states, states @ np.arange(5) + 3)
    np.testing.assert_allclose(
        [*online_readout.readout().weights, online_readout.readout().intercept], [0, 1, 2, 3, 4, 3], atol=1e-6
    )
