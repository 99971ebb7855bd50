import numpy as np
import pytest

from labrc.learning.evaluation.sample_size import estimate_correlation_time

from support.interval_coverage import CASES
from support.noise_tasks import generate_noise


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
def test_estimate_correlation_time_of_ar1_noise_matches_theory(correlation):
    noise_samples = generate_noise(np.random.default_rng(0), 50_000, correlation)
    assert estimate_correlation_time(noise_samples) == pytest.approx((1 + correlation) / (1 - correlation), rel=0.2)


def test_estimate_correlation_time_of_a_constant_is_one():
    assert estimate_correlation_time(np.zeros(50)) == 1


def test_interval_for_independent_rows_covers_the_truth():
    assert sum(map(CASES["60 rows, 5 columns, distance 0"], range(40))) >= 37


@pytest.mark.parametrize("name", ["runs of 60 rows, ESN, distance 1", "runs of 60 rows, ELM, distance 1"])
def test_interval_for_labels_in_runs_covers_the_truth(name):
    assert all(CASES[name](seed, new_row_count=10_000) for seed in range(4))
