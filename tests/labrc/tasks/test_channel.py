import numpy as np
import pytest

import labrc
from labrc.tasks.channel import Channel


def test_channel_output_and_noise_match_paper():
    problem = Channel(channel_snr_db=300).build_problem(0, None)
    symbols, time_indices = problem.targets, np.arange(20, 900)  # the target at index n is symbol n - 2
    taps = {2: 0.08, 1: -0.12, 0: 1, -1: 0.18, -2: -0.1, -3: 0.091, -4: -0.05, -5: 0.04, -6: 0.03, -7: 0.01}
    channel_output = sum(weight * symbols[time_indices + 2 + tap_offset] for tap_offset, weight in taps.items())
    np.testing.assert_allclose(
        problem.inputs[time_indices, 0],
        channel_output + 0.036 * channel_output**2 - 0.011 * channel_output**3,
        atol=1e-12,
    )
    noise = Channel().build_problem(0, None).inputs - problem.inputs
    assert 20 * np.log10(problem.inputs.std() / noise.std()) == pytest.approx(28, abs=0.2)


@pytest.mark.parametrize(("mode", "reference"), [("esn", 2.2e-2), ("elm", 2.9e-2)])
def test_channel_error_rate_at_16_db_matches_reference(mode, reference):
    reference_options = {"mode": mode, "snr_db": 40, "channel_snr_db": 16, "ridge": 0}
    runs = [labrc.run_task("channel", "ideal", seed=seed, **reference_options) for seed in range(3)]
    assert np.mean([run.score for run in runs]) == pytest.approx(reference, rel=0.2)
    lower_bound, upper_bound = runs[0].summary()["interval"]
    assert lower_bound < runs[0].score < upper_bound
