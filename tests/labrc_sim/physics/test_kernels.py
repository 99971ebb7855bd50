"""The polynomial approximations in the kernels, compared with libm."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labrc_sim.physics.kernels import compute_sin_squared


@given(st.floats(-100, 100))
def test_compute_sin_squared_any_argument_matches_libm(x):
    assert compute_sin_squared(x) == pytest.approx(math.sin(x) ** 2, abs=1e-14)
