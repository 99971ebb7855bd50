import numpy as np
import pytest

import labrc


@pytest.mark.parametrize("test", [10, 30, 3000])
def test_memory_with_zero_input_gain_is_near_zero(test):
    scores = [
        labrc.run_task("memory", "ideal", gamma=0, snr_db=30, nodes=30, test=test, seed=seed).score for seed in range(8)
    ]
    assert np.mean(scores) < 0.2


def test_memory_with_few_test_rows_is_not_inflated():
    options = {"mode": "elm", "inputs": 3, "nodes": 30, "test": 30}
    assert labrc.run_task("memory", "ideal", **options).score == pytest.approx(3, abs=0.05)
    assert labrc.run_task("memory", "ideal", discount_chance=False, **options).score > 4


@pytest.mark.parametrize(("snr_db", "expected"), [(None, 12), (40, 8.5), (24, 6)])
def test_memory_capacity_on_ideal_loop_matches_paper(snr_db, expected):
    scores = [labrc.run_task("memory", "ideal", snr_db=snr_db, seed=seed).score for seed in range(10)]
    assert np.mean(scores) == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize(
    ("options", "low", "high"), [({}, 5.8, 8), ({"repeats": 10}, 7.5, 10), ({"mode": "elm", "inputs": 6}, 5.6, 6.4)]
)
@pytest.mark.long
def test_memory_capacity_on_virtual_bench_is_in_expected_range(options, low, high):
    assert low <= labrc.run_task("memory", **options).score <= high
