"""Disturbances and nonlinearities, compared with the magnitudes that the bench specifies."""

import math

import numpy as np
import pytest

from labrc_sim import Bench, SimulatedClock
from labrc_sim.instruments.capture import CaptureMemory, CaptureWindow
from labrc_sim.optics.plant import Plant


def record_voltage(power_mw=10, bias_v=1.0, **bench_settings):
    """Return 2 s of detector voltage at 100 kSa/s, from an open loop with no disturbance except `bench_settings`.

    A `bias_v` of 1 V sets the modulator to quadrature.
    """
    plant = Plant(
        Bench(**{"version": 1, "noise_v": 0, "loop_noise_rad": 0, "closed_state": 2} | bench_settings), SimulatedClock()
    )
    plant.set_laser(power_mw)
    plant.set_bias(bias_v)
    return (
        CaptureMemory.capture_record(plant, CaptureWindow(200_000, 1e-5, 0, 0.25, 1), 16).read_codes(0, 200_000) / 65536
        - 0.25
    )


def test_hum_given_harmonics_appear_in_spectrum():
    spectrum_v = np.abs(np.fft.rfft(record_voltage(hum_v=[0.01, 0, 0.003], mains_hz=60))) / 1e5
    assert spectrum_v[[120, 240, 360]] == pytest.approx([0.01, 0, 0.003], abs=1e-4)


@pytest.mark.parametrize(
    ("bench_settings", "rms_v"),
    [
        ({"phase_wander_rad": 0.01}, 0.005),
        ({"power_wander": 0.02}, 0.005),
        ({"flicker_v": 0.004}, 0.004),
        ({"shot_noise_v_per_root_mw": 0.002}, 0.002 * math.sqrt(5)),
        ({"noise_v": 0.01}, 0.01),
    ],
)
def test_disturbance_given_size_has_expected_rms(bench_settings, rms_v):
    assert np.sqrt(np.mean((record_voltage(**bench_settings) - 0.25) ** 2)) == pytest.approx(rms_v, rel=0.1)


def test_record_with_nonlinearity_or_ac_coupling_has_expected_mean():
    assert record_voltage(fringe_harmonics=[(0.02, math.pi / 2)]).mean() == pytest.approx(0.5 * (0.5 - 0.04), abs=1e-4)
    assert record_voltage(adc_nonlinearity=0.01).mean() == pytest.approx(0.25 + 0.007, abs=1e-4)
    assert record_voltage(monitor={"highpass_hz": 100}).mean() == pytest.approx(0, abs=1e-4)
