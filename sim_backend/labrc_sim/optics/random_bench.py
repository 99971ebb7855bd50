"""Random bench configurations.

Their responses come from families that the calibration does not parameterise, so they test it against model mismatch.
"""

import math
import random
from collections.abc import Iterable
from typing import Any

_RESPONSE_TIMES_PER_SLOT = 4.17  # θ / T in Ortín et al.
_MIN_SLOT_S = 16e-9  # the shortest sample interval of the emulated generator


class _Sampler(random.Random):
    def draw_log_uniform(self, minimum: float, high: float) -> float:
        return math.exp(self.uniform(math.log(minimum), math.log(high)))

    def choose_option(self, *options: Any) -> Any:
        return self.choice(options)


def draw_bench_values(seed: int, any_time_scale: bool, quirk_names: Iterable[str]) -> dict[str, Any]:
    """Return random values for the keys of a bench file, with `snr_db` instead of `noise_v`."""
    sampler = _Sampler(seed)
    bench_values = {"seed": seed, **_draw_optics(sampler)}
    bench_values |= _draw_any_time_scale(sampler) if any_time_scale else _draw_paper_time_scale(sampler)
    bench_values |= _draw_responses(sampler, bench_values["response_s"])
    bench_values |= _draw_disturbances(
        sampler,
        swing_v=bench_values["tap_v_per_mw"] / bench_values["kappa_per_mw"],
        v_per_mw=bench_values["tap_v_per_mw"],
    )
    if any_time_scale:
        bench_values |= _draw_limited_ranges(sampler)
    bench_values["quirks"] = {
        name: sampler.choose_option(1, 2) if "state" in name else sampler.choose_option(True, False)
        for name in quirk_names
    }
    return bench_values


def _draw_optics(sampler: _Sampler) -> dict[str, Any]:
    v_pi_v = sampler.uniform(3, 7)
    return {
        "laser_threshold_a": sampler.uniform(0.008, 0.018),
        "laser_mw_per_a": sampler.uniform(120, 250),
        "power_drift_per_h": sampler.uniform(-0.01, 0.005),
        "v_pi_v": v_pi_v,
        "rf_v_pi_v": sampler.uniform(2, 6),
        "null_v": sampler.uniform(-1, 1) * v_pi_v,
        "drift_rad_per_h": sampler.uniform(-0.1, 0.1),
        "hysteresis_v": sampler.uniform(0, 0.12) * v_pi_v,
        "extinction_db": sampler.uniform(18, 35),
        "fringe_harmonics": [
            (sampler.uniform(0, max_amplitude), sampler.uniform(0, 2 * math.pi))
            for max_amplitude in (0.015, 0.003, 0.0005)
        ],
        "rf_polarity": sampler.choose_option(1, -1),
        "load_ohm": sampler.choose_option(50.0, 1e6),
        "kappa_per_mw": sampler.uniform(1.25, 2) / 20,
        "closed_state": sampler.choose_option(1, 2),
        "leakage": sampler.draw_log_uniform(1e-4, 1e-2),
        "amplifier_sign": sampler.choose_option(1, -1),
        "saturation_rad": sampler.choose_option(None, sampler.uniform(2.5, 6)),
        "tap_v_per_mw": sampler.uniform(0.02, 0.15),
        "dark_v": sampler.uniform(-0.05, 0.05),
        "trigger_jitter_s": sampler.uniform(0, 200e-9),
        "latency_s": sampler.uniform(0.2e-6, 20e-6),
        "clock_error_ppm": sampler.uniform(-50, 50),
        "adc_bits": sampler.choose_option(8, 12),
        "adc_nonlinearity": sampler.uniform(-0.0015, 0.0015),
        "link_mb_per_s": 6.5,
    }


def _draw_paper_time_scale(sampler: _Sampler) -> dict[str, Any]:
    return {"delay_s": sampler.uniform(150e-6, 350e-6), "response_s": sampler.uniform(150e-9, 350e-9)}


def _draw_any_time_scale(sampler: _Sampler) -> dict[str, Any]:
    """Return a random τ and T, and the rig file's initial estimates of them.

    The estimates are wrong by up to a factor of two, and are often omitted if calibration can find τ by search.
    """
    response_s = sampler.draw_log_uniform(1e-9, 1e-3)
    delay_s = min(max(response_s * sampler.draw_log_uniform(100, 1500), 200e-9), 50e-3)
    initial_estimates = {"delay_s": delay_s * sampler.draw_log_uniform(0.5, 2)}
    if sampler.random() < 0.5:
        initial_estimates["response_s"] = response_s * sampler.draw_log_uniform(0.5, 2)
    is_searchable = 2e-6 <= delay_s <= 2e-3
    return {
        "delay_s": delay_s,
        "response_s": response_s,
        "loop": {} if is_searchable and sampler.random() < 0.6 else initial_estimates,
        "instruments": {"digitizer": "mso5" if _RESPONSE_TIMES_PER_SLOT * response_s < 2 * _MIN_SLOT_S else "dho814"},
    }


def _draw_responses(sampler: _Sampler, response_s: float) -> dict[str, object]:
    def draw_highpass_hz(probability: float) -> float:
        return sampler.draw_log_uniform(1e-5, 1e-3) / response_s if sampler.random() < probability else 0.0

    slow_monitor = _draw_filter(sampler, response_s * sampler.uniform(0.5, 1.3), max_q=1.2)
    fast_monitor = _draw_filter(sampler, response_s * sampler.draw_log_uniform(0.03, 0.3), max_q=1.5)
    generator = _draw_filter(sampler, response_s * sampler.draw_log_uniform(0.02, 0.5), max_q=1.5)
    if sampler.random() < 0.4:
        generator["reflections"] = [(sampler.uniform(-0.1, 0.1), response_s * sampler.uniform(0.5, 5))]
    return {
        "generator": generator | {"highpass_hz": draw_highpass_hz(0.1) / 3},
        "loop_filter": sampler.choose_option(
            None, *2 * [_draw_filter(sampler, response_s * sampler.uniform(0.2, 0.9), max_q=1.1)]
        ),
        "highpass_hz": draw_highpass_hz(0.33),
        "monitor": sampler.choose_option(slow_monitor, fast_monitor, fast_monitor)
        | {"highpass_hz": draw_highpass_hz(0.2)},
    }


def _draw_filter(sampler: _Sampler, time_s: float, max_q: float) -> dict[str, object]:
    """Return a random response: several poles, ringing, a Gaussian kernel, or a cable with a power-law tail."""
    pole_count = sampler.randint(1, 4)
    gaussian_taps = [math.exp(-((tap_position - 12) ** 2) / 32) for tap_position in range(25)]
    tail_taps = [1.0] + [sampler.uniform(0.01, 0.03) * tap_index**-1.5 for tap_index in range(1, 13)]
    return sampler.choose_option(
        {"poles_s": [time_s * sampler.uniform(0.7, 1.2) / math.sqrt(pole_count) for _ in range(pole_count)]},
        {"ringing": [(1 / (2 * math.pi * 0.7 * time_s), sampler.uniform(0.6, max_q))]},
        {"taps": gaussian_taps, "tap_s": time_s / 6},
        {"poles_s": [0.8 * time_s], "taps": tail_taps, "tap_s": time_s},
    )


def _draw_disturbances(sampler: _Sampler, swing_v: float, v_per_mw: float) -> dict[str, object]:
    hum_v = swing_v * sampler.choose_option(0.003, 0.015) * sampler.random()
    return {
        "snr_db": sampler.uniform(22, 32),
        "intensity_noise": sampler.uniform(0, 0.005),
        "shot_noise_v_per_root_mw": sampler.uniform(0, 0.02) * math.sqrt(swing_v * v_per_mw),
        "flicker_v": sampler.uniform(0, 0.003) * swing_v,
        "mains_hz": sampler.choose_option(50.0, 60.0),
        "hum_v": [hum_v, hum_v * sampler.uniform(0, 0.3), hum_v * sampler.uniform(0, 0.4)],
        "phase_wander_rad": sampler.uniform(0, 0.008),
        "power_wander": sampler.uniform(0, 0.004),
        "wander_hz": sampler.draw_log_uniform(1, 30),
    }


def _draw_limited_ranges(sampler: _Sampler) -> dict[str, object]:
    bench_values: dict[str, object] = {}
    if sampler.random() < 0.15:
        bench_values |= {"v_pi_v": 7.0, "bias_limit_v": 5.0}
    if sampler.random() < 0.15:
        bench_values |= {"rf_v_pi_v": 6.0, "awg_limit_v": 1.0}
    return bench_values
