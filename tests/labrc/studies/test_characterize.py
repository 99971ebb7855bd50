"""Each measure, on a system with a known analytical result."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.signal import lfilter

from labrc.core.encoding import build_delay_line
from labrc.studies import characterize as measures


def make_reservoir(run):
    return SimpleNamespace(run=run)


def make_shift_register(taps):
    return make_reservoir(lambda x: build_delay_line(x, taps))


@pytest.mark.parametrize("taps", [7, 130])
def test_memory_curve_shift_register_recalls_one_lag_per_tap(taps):
    curve = measures.memory_curve(make_shift_register(taps))
    assert curve[:taps].min() > 0.999 and curve[taps:].max() < 0.01 and curve.size > taps


def test_capacity_by_degree_known_products_are_counted():
    def run(x):
        current_input, previous_input, second_previous_input = build_delay_line(x, 3).T
        return np.column_stack(
            [
                current_input,
                previous_input,
                second_previous_input,
                current_input**2,
                current_input * second_previous_input,
                current_input * previous_input * second_previous_input,
            ]
        )

    capacities = measures.capacity_by_degree(make_reservoir(run))
    assert capacities == pytest.approx({1: 3, 2: 2, 3: 1, 4: 0, 5: 0}, abs=0.02)


def test_capacity_by_degree_noise_is_zero():
    noise = make_reservoir(lambda x: np.random.default_rng(0).standard_normal((len(x), 100)))
    assert sum(measures.capacity_by_degree(noise).values()) == 0


def test_ranks_shift_register_match_tap_counts():
    assert measures.ranks(make_shift_register(10), nodes=10, common=4) == (10, 6)


def test_consistency_with_noise_equals_signal_fraction():
    rng = np.random.default_rng(0)
    noisy_reservoir = make_reservoir(lambda x: x[:, None] + rng.uniform(-1, 1, (len(x), 50)))
    assert measures.consistency(noisy_reservoir) == pytest.approx(0.5, abs=0.03)
    assert measures.consistency(make_shift_register(5)) == pytest.approx(1)


def test_fading_curve_first_order_filter_decays_geometrically():
    curve = measures.fading_curve(make_reservoir(lambda x: lfilter([1], [1, -0.8], x)[:, None]))
    assert curve[:20] / curve[0] == pytest.approx(0.8 ** np.arange(20), rel=1e-3)
    assert measures.fading_time(curve) == 8
    assert measures.fading_time(measures.fading_curve(make_reservoir(lambda x: np.cumsum(x)[:, None]))) is None


def test_separation_curve_linear_system_is_proportional():
    input_distances, state_distances = measures.separation_curve(make_reservoir(lambda x: 3 * x[:, None]))
    assert state_distances == pytest.approx(3 * input_distances, rel=0.03)


@pytest.mark.long
def test_characterize_default_liquid_has_fading_memory_and_separation(cli):
    summary = json.loads(cli("characterize", "--rig", "liquid", "--json")[1])
    assert 2 <= summary["fading_time"] <= 20 and summary["separation"] > 0.4 and summary["consistency"] > 0.95
    assert summary["total_capacity"] <= 246
    assert summary["memory_capacity"] == pytest.approx(summary["capacity_by_degree"]["1"], rel=0.15)
