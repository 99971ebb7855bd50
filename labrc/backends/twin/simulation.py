"""Direct simulation of a twin's states from its physics, without instruments, pilots or calibration."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from labrc.core.drive import Drive
from labrc.demux.slot_filter import compute_slot_weights, read_slots
from labrc_calibration import Calibration, OperatingPoint
from labrc_calibration.acquisition.frames import FrameLayout
from labrc_sim import Bench, Loop, LoopSolver
from labrc_sim.optics.disturbances import Tones, draw_unit_noise
from labrc_sim.physics.detection import add_noise

_MAX_SAMPLES_PER_SLOT = 8


@dataclass(frozen=True)
class SlotReader:
    """The bench's slot filter, for an integer number of samples per slot."""

    slot_s: float
    samples_per_slot: int
    weights: np.ndarray
    onset_s: float
    state_noise: float  # The RMS noise of one repeat.

    @classmethod
    def from_calibration(cls, calibration: Calibration, layout: FrameLayout, kappa: float) -> SlotReader:
        actual_samples_per_slot = layout.slot_s * layout.sample_rate_hz
        samples_per_slot = min(round(actual_samples_per_slot), _MAX_SAMPLES_PER_SLOT)
        rate_hz = samples_per_slot / layout.slot_s
        noise_per_v = abs(calibration.state_per_v) * math.sqrt(samples_per_slot / actual_samples_per_slot)
        response_s = calibration.settling_s + calibration.onset_s
        weights = compute_slot_weights(
            samples_per_slot,
            response_s * rate_hz,
            calibration.noise_v.value * noise_per_v,
            loop_response_samples=calibration.response_s.value * rate_hz,
        )
        # The weights for a slot that ends midway between two samples.
        weights = weights[len(weights) // 2][None]
        shot_v = calibration.shot_noise_v_per_root_mw.value * math.sqrt(calibration.compute_power_mw(kappa) / 2)
        state_noise = math.hypot(calibration.noise_v.value, shot_v) * noise_per_v * float(np.linalg.norm(weights))
        return cls(layout.slot_s, samples_per_slot, weights, calibration.onset_s, state_noise)

    def compute_lag_slots(self, twin: Bench) -> float:
        """Return the read position's offset in slots: the solver omits the ports' delays, and the bench reads early by
        the onset.
        """
        return -(sum(port.first_tap_s for port in (twin.generator, twin.monitor) if port) + self.onset_s) / self.slot_s

    def compute_sample_slots(self, twin: Bench) -> np.ndarray:
        """Return the solver time of each weight's sample, in slots from the slot's start.

        The last is half a sample before its end.
        """
        return self.compute_lag_slots(twin) + 1 - (0.5 + np.arange(self.weights.size)[::-1]) / self.samples_per_slot


def simulate_states(
    twin: Bench,
    operating_point: OperatingPoint,
    drive: Drive,
    slot_reader: SlotReader,
    steps_per_slot: int | None = None,
    rng: np.random.Generator | None = None,
    repeats: int = 1,
) -> np.ndarray:
    """Return the states of `twin` for `drive`. If `rng` is given, they include its noise, averaged over `repeats`."""
    solver = LoopSolver(build_twin_loop(twin, operating_point, slot_reader.slot_s), steps_per_slot)
    lag_slots = slot_reader.compute_lag_slots(twin)
    noise = _TwinNoise(twin, slot_reader.slot_s, 1 / math.sqrt(repeats), rng) if rng else None

    states = np.empty(drive.shape)
    flat_states = states.reshape(-1)
    idle_slots = math.ceil(slot_reader.weights.size / slot_reader.samples_per_slot + abs(lag_slots)) + 1
    whole_samples, fractional_sample = divmod((idle_slots + lag_slots) * slot_reader.samples_per_slot + 0.5, 1)
    start_sample = whole_samples - 0.5  # The slot of the next state begins at this sample.
    samples = np.empty(0)
    played_slot_count = state_count = 0
    for phases in _iterate_phase_blocks(drive, idle_slots, solver.block_slots):
        if noise:
            solver.advance_block(phases, *noise.draw_power_and_phase(played_slot_count, phases.size))
        else:
            solver.advance_block(phases)
        played_slot_count += phases.size
        samples = np.concatenate([samples, np.empty(phases.size * slot_reader.samples_per_slot)])
        solver.sample_monitor(
            fractional_sample / slot_reader.samples_per_slot,
            1 / slot_reader.samples_per_slot,
            samples[-phases.size * slot_reader.samples_per_slot :],
        )
        new_state_count = min(
            int((samples.size - 1 - start_sample) / slot_reader.samples_per_slot), flat_states.size - state_count
        )
        if new_state_count > 0:
            flat_states[state_count : state_count + new_state_count] = read_slots(
                samples, slot_reader.weights, start_sample, slot_reader.samples_per_slot, new_state_count
            )
            state_count += new_state_count
            samples = samples[new_state_count * slot_reader.samples_per_slot :]
    if noise:
        noise.add_detection_noise(states, slot_reader.state_noise)
    return states


class _TwinNoise:
    """The twin's noise, hum and wander, multiplied by `noise_scale` to account for averaging."""

    def __init__(self, twin: Bench, slot_s: float, noise_scale: float, rng: np.random.Generator) -> None:
        self._twin = twin
        self._slot_s = slot_s
        self._noise_scale = noise_scale
        self._rng = rng
        self._power_wander = Tones.from_wander(noise_scale * twin.power_wander, twin.wander_hz, rng)
        self._phase_wander = Tones.from_wander(noise_scale * twin.phase_wander_rad, twin.wander_hz, rng)

    def draw_power_and_phase(self, first_slot: int, slot_count: int) -> tuple[np.ndarray, np.ndarray]:
        power = 1 + self._draw_noise(self._twin.intensity_noise, slot_count)
        phase = self._draw_noise(self._twin.loop_noise_rad, slot_count)
        self._power_wander.add_to_samples(power, first_slot, self._slot_s)
        self._phase_wander.add_to_samples(phase, first_slot, self._slot_s)
        return power, phase

    def add_detection_noise(self, states: np.ndarray, state_noise: float) -> None:
        twin = self._twin
        add_noise(states, self._noise_scale * state_noise, self._rng)
        hum_v = np.zeros(len(states))
        Tones.from_detector_noise(twin, self._rng).add_to_samples(hum_v, 0, states.shape[1] * self._slot_s)
        states += self._noise_scale * twin.kappa_per_mw / twin.tap_v_per_mw * hum_v[:, None]

    def _draw_noise(self, std: float, slot_count: int) -> np.ndarray:
        if not std:
            return np.zeros(slot_count)
        return np.multiply(self._noise_scale * std, draw_unit_noise(slot_count, self._rng), dtype=float)


def _iterate_phase_blocks(drive: Drive, idle_slots: int, block_slots: int) -> Iterator[np.ndarray]:
    """Yield the drive, with idle slots before and after it, in blocks of at most `block_slots`."""
    flattened_blocks = (block.reshape(-1) for _, block in drive.iterate_blocks())
    for phases in chain([np.zeros(idle_slots)], flattened_blocks, [np.zeros(idle_slots + 2)]):
        for start_index in range(0, phases.size, block_slots):
            yield phases[start_index : start_index + block_slots]


def build_twin_loop(twin: Bench, operating_point: OperatingPoint, slot_s: float) -> Loop:
    """Return the loop as `Steering` sets it: mirrored for an inverting amplifier, and with the equilibrium of Eq. 7."""
    is_inverted = twin.amplifier_sign < 0
    loop = Loop(
        operating_point.kappa,
        operating_point.compute_equilibrium_phase(),
        1.0 if operating_point.closed else twin.leakage,
        twin.delay_s / slot_s,
        twin.response_s / slot_s,
        coupling_slots=1 / (2 * math.pi * twin.highpass_hz * slot_s) if twin.highpass_hz else math.inf,
        saturation=twin.saturation_rad or math.inf,
        harmonics=tuple(
            (amplitude, math.pi - phase_rad if is_inverted else phase_rad)
            for amplitude, phase_rad in twin.fringe_harmonics
        ),
        slot_s=slot_s,
        generator=twin.generator,
        loop_filter=twin.loop_filter,
        monitor=twin.monitor,
    )
    feedback_rad = float(loop.compute_steady_feedback(loop.compute_light(np.array(loop.phi))))
    return replace(loop, phi=loop.phi - loop.beta * feedback_rad)
