"""The calibration functions of the public API."""

import warnings

import numpy as np
import pandas as pd
import pytest

import labrc

BIAS_V = np.linspace(-7, 7, 36)


def test_fit_transfer_curve_with_dbm_values_requires_unit():
    power_dbm = np.round(10 * np.log10(0.002 + np.sin(np.pi / 2 * (BIAS_V + 2) / 4.7) ** 2), 2)
    with pytest.raises(labrc.InputError, match="dBm"):
        labrc.fit_transfer_curve(BIAS_V, power_dbm)
    for curve_fit in (
        labrc.fit_transfer_curve(BIAS_V, power_dbm, unit="dBm"),
        labrc.fit_transfer_curve(BIAS_V, pd.Series(power_dbm, name="Power (dBm)")),
    ):
        assert curve_fit.v_pi_v == pytest.approx(4.7, abs=0.01) and curve_fit.extinction_db == pytest.approx(
            27, abs=0.5
        )


def test_fit_transfer_curve_with_asymmetry_warns_and_with_noise_does_not():
    asymmetric_curve = np.sin(np.pi / 2 * (BIAS_V - 3.8) / np.where(BIAS_V < 3.8, 8, 5)) ** 2
    with pytest.warns(UserWarning, match="fit is poor"):
        curve_fit = labrc.fit_transfer_curve(BIAS_V, asymmetric_curve)
    assert curve_fit.is_poor and abs(curve_fit.null_v - 3.8) < 2.5 * curve_fit.errors["null_v"]
    with warnings.catch_warnings(action="error"):
        for seed in range(30):
            noise = np.random.default_rng(seed).normal(0, 0.05, 36)
            assert not labrc.fit_transfer_curve(BIAS_V, np.sin(BIAS_V / 3) ** 2 + noise).is_poor
