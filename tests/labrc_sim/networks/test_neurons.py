"""The neuron models, compared with SciPy's integration of their textbook equations."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from labrc_sim.networks.neurons import NEURONS
from labrc_sim.networks.spiking import Liquid


def compute_morris_lecar_derivatives(v, w, i):
    m, w_inf = (1 + np.tanh((v + 1.2) / 18)) / 2, (1 + np.tanh((v - 12) / 17.4)) / 2
    return (i - 2 * (v + 60) - 4 * m * (v - 120) - 8 * w * (v + 84)) / 20, 0.067 * (w_inf - w) * np.cosh(
        (v - 12) / 34.8
    )


def compute_hodgkin_huxley_derivatives(v, m, h, n, i):
    return (
        i - 120 * m**3 * h * (v - 50) - 36 * n**4 * (v + 77) - 0.3 * (v + 54.387),
        0.1 * (v + 40) / (1 - np.exp(-(v + 40) / 10)) * (1 - m) - 4 * np.exp(-(v + 65) / 18) * m,
        0.07 * np.exp(-(v + 65) / 20) * (1 - h) - h / (1 + np.exp(-(v + 35) / 10)),
        0.01 * (v + 55) / (1 - np.exp(-(v + 55) / 10)) * (1 - n) - 0.125 * np.exp(-(v + 65) / 80) * n,
    )


# Each model, in its textbook form, has derivatives, a variable count, a reset and a refractory time in ms.
REFERENCE_MODELS = {
    "lif": (lambda v, i: [(i - v) / 20], 1, lambda v: [0], 2),
    "izhikevich": (
        lambda v, u, i: (0.04 * v**2 + 5 * v + 140 - u + i, 0.02 * (0.2 * v - u)),
        2,
        lambda v, u: [-65, u + 8],
        0,
    ),
    "resonate-and-fire": (lambda y, x, i: (0.1 * x - 0.05 * y, i - 0.05 * x - 0.1 * y), 2, lambda y, x: [0, 0], 0),
    "fitzhugh-nagumo": (lambda v, w, i: (v - v**3 / 3 - w + i, 0.08 * (v + 0.7 - 0.8 * w)), 2, None, 0),
    "morris-lecar": (compute_morris_lecar_derivatives, 2, None, 0),
    "hodgkin-huxley": (compute_hodgkin_huxley_derivatives, 4, None, 0),
}


def compute_reference_interval_ms(name, current):
    (derivatives, variable_count, reset, refractory_ms), model = REFERENCE_MODELS[name], NEURONS[name]

    def detect_spike(t, state):
        return state[0] - model.threshold

    detect_spike.direction, detect_spike.terminal = 1, 1 if reset else 5
    spike_times_ms, start_ms, state = [], 0, model.resting_state[:variable_count]
    while len(spike_times_ms) < 5:
        solution = solve_ivp(
            lambda t, y: derivatives(*y, current),
            (start_ms, start_ms + 3000),
            state,
            "LSODA",
            events=detect_spike,
            rtol=1e-8,
            atol=1e-9,
        )
        assert solution.status == 1
        spike_times_ms += list(solution.t_events[0])
        start_ms, state = spike_times_ms[-1] + refractory_ms, reset and reset(*solution.y_events[0][-1])
    return (spike_times_ms[4] - spike_times_ms[1]) / 3


@pytest.mark.parametrize("name", NEURONS)
@pytest.mark.parametrize("current", [1.1, 1.5, 2.0, 2.7])
def test_neuron_constant_current_matches_reference_spike_interval(build_neuron_pair, name, current):
    model = NEURONS[name]
    liquid = Liquid(name, build_neuron_pair(0), np.zeros(1), model.step_ms)
    liquid.advance_rows(np.array([[current, 0]]), round(1500 / model.step_ms))
    spike_times, neurons = liquid.get_logged_spikes()
    assert not neurons.any()
    assert (spike_times[4] - spike_times[1]) / 3 == pytest.approx(
        compute_reference_interval_ms(name, current * model.unit_current), rel=0.02
    )
