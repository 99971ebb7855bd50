"""Filter responses, compared with SciPy and with a reference loop."""

import math

import numpy as np
import pytest
from scipy import signal

import labrc
from labrc_sim import Response


def test_step_pole_ringing_and_reflection_matches_scipy():
    omega, quality_factor, pole_s = 2 * math.pi * 2e6, 1.4, 50e-9
    times_s = np.linspace(0, 2e-6, 2001)
    step_response = signal.step(
        ([1], np.polymul([pole_s, 1], [omega**-2, 1 / (omega * quality_factor), 1])), T=times_s
    )[1]
    reflected_step = (step_response + 0.1 * np.append(np.zeros(300), step_response[:-300])) / 1.1
    response = Response(poles_s=[pole_s], ringing=[(2e6, quality_factor)], reflections=[(0.1, 300e-9)])
    np.testing.assert_allclose(response.step(times_s), reflected_step, atol=2e-3)
    assert response.mean_delay_s == pytest.approx(pole_s + 1 / (omega * quality_factor) + 30e-9 / 1.1, rel=0.01)


def test_continuous_backend_all_responses_matches_reference_loop():
    node_count, steps_per_slot, theta_s = 12, 400, 1e-6
    time_constants_s = {"generator": 90e-9, "loop_filter": 150e-9, "monitor": 60e-9, "response_time": 240e-9}
    reservoir = labrc.open_reservoir(
        "continuous", nodes=node_count, theta=theta_s, tau=13.3e-6, highpass_hz=5e3, **time_constants_s
    )
    input_series = np.random.default_rng(0).uniform(-1, 1, 20)
    steady_state = labrc.open_reservoir("ideal", gamma=0).run([0.0])[0, 0]
    filter_gains = {name: -math.expm1(-theta_s / steps_per_slot / time_s) for name, time_s in time_constants_s.items()}
    filtered_drive, loop_state, filtered_state, coupling_level, monitor_signal, feedback, states = (
        0.0,
        steady_state,
        steady_state,
        steady_state,
        steady_state,
        [0.0] * round(13.3 * steps_per_slot),
        [],
    )
    for step_index, drive in enumerate(np.repeat(reservoir.drive(input_series), steps_per_slot)):
        filtered_drive += filter_gains["generator"] * (drive - filtered_drive)
        optical_power = 0.9 * math.sin(0.4 * math.pi + steady_state + filtered_drive + feedback[step_index]) ** 2
        loop_state += filter_gains["response_time"] * (optical_power - loop_state)
        filtered_state += filter_gains["loop_filter"] * (loop_state - filtered_state)
        coupling_level += 2 * math.pi * 5e3 * theta_s / steps_per_slot * (filtered_state - coupling_level)
        monitor_signal += filter_gains["monitor"] * (optical_power - monitor_signal)
        feedback.append(filtered_state - coupling_level)
        states.append(monitor_signal)
    np.testing.assert_allclose(
        reservoir.run(input_series).ravel(), states[steps_per_slot - 1 :: steps_per_slot], atol=4e-3
    )
