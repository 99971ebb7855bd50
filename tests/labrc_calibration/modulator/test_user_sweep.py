import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import labrc


@given(
    period_count=st.floats(1.05, 6),
    null_v=st.floats(-9, 9),
    point_count=st.integers(40, 5000),
    noise_std=st.floats(0, 0.05),
    scale=st.sampled_from([1e-9, 1, 1e4]),
    is_evenly_spaced=st.booleans(),
)
@pytest.mark.long
def test_fit_transfer_curve_unordered_sweep_recovers_v_pi_and_null(
    period_count, null_v, point_count, noise_std, scale, is_evenly_spaced
):
    rng = np.random.default_rng(point_count)
    bias_v = (
        rng.permutation(np.linspace(2, 2 + 9 * period_count, point_count))
        if is_evenly_spaced
        else rng.uniform(2, 2 + 9 * period_count, point_count)
    )
    signal = scale * (0.1 + np.sin(np.pi / 2 * (bias_v - null_v) / 4.5) ** 2 + noise_std * rng.normal(size=point_count))
    fit = labrc.fit_transfer_curve(bias_v.tolist(), signal)
    assert fit.v_pi_v == pytest.approx(4.5, abs=5 * fit.errors["v_pi_v"] + 1e-6) and fit.errors["v_pi_v"] < 0.1
    assert abs(fit.null_v) <= fit.v_pi_v
    assert abs((fit.null_v - null_v + 4.5) % 9 - 4.5) < 5 * fit.errors["null_v"] + 1e-6


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        (np.random.default_rng(0).normal(size=50), "no sin² fringe"),
        (np.ones(50), "no sin² fringe"),
        (np.linspace(0, 1, 50), "too little"),
        (np.full(50, np.nan), "finite"),
        (np.ones(49), "equal length"),
    ],
)
def test_fit_transfer_curve_invalid_signal_raises_with_cause(signal, message):
    with pytest.raises(labrc.LabrcError, match=message):
        labrc.fit_transfer_curve(np.linspace(0, 5, 50), signal)
