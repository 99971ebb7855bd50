"""Simulated recordings that were made without labrc, with their true states."""

import numpy as np

import labrc
from labrc.tasks.generators import generate_mackey_glass
from labrc_sim import Loop, LoopSolver

THETA_S = 1.0008e-6


def simulate_recording(
    drive, samples_per_slot, ppm=0.0, lead_sample_count=0.0, phi=1.2566, closed=True, response=0.24, snr_db=24, seed=0
):
    """Return samples of Eq. 7, `samples_per_slot` per node with a clock error of `ppm`, and the true end of each slot."""
    rng, idle_slot_count = np.random.default_rng(seed), int(lead_sample_count / samples_per_slot) + 2
    solver = LoopSolver(Loop(0.9, phi, float(closed), drive.shape[1] + 1, response), steps=24)
    padded_drive = np.concatenate([np.zeros(idle_slot_count), drive.ravel(), np.zeros(300)])
    block_starts = range(0, padded_drive.size, solver.block_slots)
    fine_trace = np.concatenate(
        [
            solver.advance_block(padded_drive[block_start : block_start + solver.block_slots])[1:].astype(np.float32)
            for block_start in block_starts
        ]
    )
    sample_times_slots = idle_slot_count + (
        np.arange(int((drive.size + 200) * samples_per_slot * 1.0002 + lead_sample_count)) - lead_sample_count
    ) / (samples_per_slot * (1 + ppm * 1e-6))
    samples = np.interp(24 * sample_times_slots - 1, np.arange(fine_trace.size), fine_trace)
    states = fine_trace[23::24][idle_slot_count : idle_slot_count + drive.size].reshape(drive.shape)
    return samples + rng.normal(0, np.sqrt(np.mean(states**2)) * 10 ** (-snr_db / 20), samples.size), states


def evaluate_random_recording(seed, inputs=1000):
    """Return the larger timing error at the drive's ends in nodes, the state error over the noise, and the quality."""
    rng = np.random.default_rng(seed)
    is_loop_closed, is_smooth, node_count = bool(seed % 2), seed % 3 == 0, int(rng.choice([50, 246, 400]))
    input_series = generate_mackey_glass(inputs, seed) if is_smooth else rng.uniform(-1, 1, inputs)
    gamma = 0.3 if is_loop_closed else rng.choice([0.1, 0.3, 1.0])
    drive = labrc.open_reservoir("ideal", nodes=node_count, seed=seed, gamma=gamma).drive(
        (input_series - input_series.mean()) / input_series.std() * 0.7
    )
    samples_per_slot, ppm, lead_sample_count = (
        rng.uniform(2, 20) if seed % 4 else rng.uniform(2, 3),
        rng.uniform(-100, 100),
        rng.uniform(0, 3e5),
    )
    samples, states = simulate_recording(
        drive,
        samples_per_slot,
        ppm,
        lead_sample_count,
        rng.choice([0.07, 0.1, 0.25, 0.4, 0.6]) * np.pi,
        is_loop_closed,
        seed=seed,
    )
    sign = rng.choice([-1, 1])
    recording = labrc.locate_drive(sign * samples + 3, samples_per_slot / THETA_S, drive, THETA_S)
    start_error = (recording.location.start - lead_sample_count) / samples_per_slot
    end_error = start_error + drive.size * (recording.location.clock_error_ppm - ppm) * 1e-6
    noise = np.sqrt(np.mean(states**2)) * 10 ** (-24 / 20)
    return (
        max(abs(start_error), abs(end_error)),
        np.std(sign * (recording.states() - 3) - states) / noise,
        recording.quality,
    )
