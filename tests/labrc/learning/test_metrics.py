import pytest

from labrc.learning.metrics import METRICS, compute_rate_interval


def test_describe_score_with_zero_errors_gives_bound():
    assert compute_rate_interval(0, 6000) == pytest.approx((0, 1 - 0.025 ** (1 / 6000)))
    assert METRICS["ser"].describe_score(0.0, 6000).startswith("< 0.00061")
    assert METRICS["accuracy"].describe_score(1.0, 72).startswith("> 0.95")
