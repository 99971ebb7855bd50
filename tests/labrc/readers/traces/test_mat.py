"""Time bases and ADC codes in MATLAB files."""

import numpy as np
import pytest
from scipy.io import savemat

import labrc

CODES = np.array([-10_000, 0, 10_000], dtype=np.int16)
SCALED_VOLTS = np.array([-0.15, 0.05, 0.25])
VOLTS = np.round(np.sin(np.arange(30)), 3)


@pytest.mark.parametrize("data", [CODES, CODES.astype(float), SCALED_VOLTS])
def test_read_mat_with_vertical_scale_returns_volts(tmp_path, data):
    scaled_channel = {"Data": data, "XInc": 1e-9, "YInc": 2e-5, "YOrg": 0.05}
    savemat(tmp_path / "a.mat", {"Channel_1": scaled_channel, "Channel_2": {"Data": CODES}})
    trace = labrc.read_trace(tmp_path / "a.mat")
    np.testing.assert_allclose(trace.channel("1"), SCALED_VOLTS)
    np.testing.assert_array_equal(trace.channel("2"), CODES)


@pytest.mark.parametrize(
    "variables",
    [{"A": VOLTS, "Tinterval": 1e-6}, {"scope": {"A": VOLTS, "Fs": 1e6}}, {"t": np.arange(30) * 1e-6, "A": VOLTS}],
)
def test_read_mat_with_interval_rate_or_times_returns_sample_rate(variables, tmp_path):
    savemat(tmp_path / "a.mat", variables)
    trace = labrc.read_trace(tmp_path / "a.mat")
    assert trace.sample_rate == pytest.approx(1e6) and np.array_equal(trace.channel(), VOLTS)


def test_read_mat_with_two_time_bases_raises(tmp_path):
    savemat(tmp_path / "a.mat", {"a": {"Data": VOLTS, "XInc": 1e-6}, "b": {"Data": VOLTS, "XInc": 2e-6}, "freq": 50})
    with pytest.raises(labrc.InputError, match="1e-06 to 2e-06 s"):
        labrc.read_trace(tmp_path / "a.mat")
