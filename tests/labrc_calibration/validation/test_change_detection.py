import numpy as np
import pytest

from labrc_calibration.tolerances import Tolerances
from labrc_calibration.validation.change_detection import ResidualTolerance, find_change_point


def test_find_change_point_with_hum_detects_only_real_step():
    slots = np.arange(500_000)
    residuals = 0.01 * np.sin(2 * np.pi * slots / 20_000) + np.random.default_rng(0).normal(0, 0.02, slots.size)
    gradient = np.ones(slots.size)
    tolerance = ResidualTolerance(0.02, 0.02)
    assert find_change_point(residuals, gradient, tolerance, Tolerances()) is None
    change_point = find_change_point(residuals + 0.04 * (slots > 300_000), gradient, tolerance, Tolerances())
    assert change_point.index == pytest.approx(300_000, abs=10_000)
