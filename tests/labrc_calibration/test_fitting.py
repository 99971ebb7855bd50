import numpy as np
import pytest

from labrc_calibration.fitting import FitParameter, fit_parameters

TIMES_S = np.linspace(0, 5, 2000)
NOISE_STD = 0.01
NOISE = np.random.default_rng(0).normal(0, NOISE_STD, TIMES_S.size)
DECAY_PARAMETERS = {"amplitude": FitParameter(1.0, 1e-5), "rate": FitParameter(3.0, 1e-5)}


def compute_decay_residuals(values):
    return 2 * np.exp(-0.7 * TIMES_S) + NOISE - values["amplitude"][0] * np.exp(-values["rate"][0] * TIMES_S)


def fit_mean(samples, **prior_options):
    parameters = {"mean": FitParameter(0.0, 1e-3, **prior_options)}
    return fit_parameters(lambda values: samples - values["mean"][0], parameters, 1e-6).get_estimate("mean")


def test_fit_parameters_exponential_decay_recovers_values_within_errors():
    fit_result = fit_parameters(compute_decay_residuals, DECAY_PARAMETERS, noise_floor=1e-6)
    for name, expected in ("amplitude", 2.0), ("rate", 0.7):
        estimate, error = fit_result.get_estimate(name)
        assert abs(estimate - expected) < 4 * error < 0.005
    assert fit_result.residuals.std() == pytest.approx(NOISE_STD, rel=0.05)


def test_fit_parameters_white_noise_gives_standard_error_of_mean():
    estimate, error = fit_mean(1 + NOISE)
    assert estimate == pytest.approx(1 + NOISE.mean(), abs=1e-8)
    assert error == pytest.approx(NOISE_STD / np.sqrt(NOISE.size), rel=0.2)


def test_fit_parameters_correlated_noise_inflates_error():
    correlation_length = 16
    independent_count = NOISE.size // correlation_length
    _, error = fit_mean(np.repeat(NOISE[:independent_count], correlation_length))
    assert error == pytest.approx(NOISE_STD / np.sqrt(independent_count), rel=0.2)


def test_fit_parameters_prior_as_precise_as_data_gives_midpoint():
    standard_error = NOISE.std() / np.sqrt(NOISE.size)
    estimate, _ = fit_mean(NOISE - NOISE.mean(), prior_std=standard_error, prior_mean=4 * standard_error)
    assert estimate == pytest.approx(2 * standard_error, rel=0.01)


def test_fit_parameters_biased_approximate_model_converges_to_exact_solution():
    parameters = {name: FitParameter(1.0, 1e-5, allows_approximation=True) for name in DECAY_PARAMETERS}
    fit_result = fit_parameters(
        compute_decay_residuals, parameters, 1e-6, lambda values: 1.1 * compute_decay_residuals(values) + 0.5
    )
    assert fit_result.get_estimate("amplitude").value == pytest.approx(2.0, abs=0.005)
    assert fit_result.get_estimate("rate").value == pytest.approx(0.7, abs=0.005)
