"""Detection noise and quantisation, through the computed backends."""

import numpy as np
import pytest

import labrc


@pytest.mark.parametrize("rig", ["ideal", "continuous"])
def test_detection_noise_with_repeats_gives_expected_snr(rig):
    input_series = np.random.default_rng(6).uniform(-1, 1, 400)
    noise_free_states = labrc.open_reservoir(rig).run(input_series)
    for repeat_count, snr_db in ((1, 24), (10, 34)):
        noise = labrc.open_reservoir(rig, snr_db=24, repeats=repeat_count).run(input_series) - noise_free_states
        assert 20 * np.log10(np.sqrt(np.mean(noise_free_states**2)) / noise.std()) == pytest.approx(snr_db, abs=0.1)


def test_noise_after_one_delay_is_correlated_only_for_loop_noise():
    def compute_delay_correlation(**noise):
        error = (
            labrc.open_reservoir("ideal", **noise).run(input_series) - labrc.open_reservoir("ideal").run(input_series)
        ).ravel()
        return np.corrcoef(error[247:], error[:-247])[0, 1]

    input_series = np.zeros(400)
    assert compute_delay_correlation(loop_noise=1e-3) < -0.4
    assert abs(compute_delay_correlation(snr_db=40)) < 0.02


def test_quantisation_three_bits_gives_eight_evenly_spaced_levels():
    states = labrc.open_reservoir("ideal", bits=3, gamma=2).run(np.linspace(-1, 1, 50))
    np.testing.assert_allclose(np.unique(states), np.linspace(0, 0.9, 8))
