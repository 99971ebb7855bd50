"""The delay loop of Ortín et al. (2015): Eq. 7, its limit Eq. 5 at zero response time, and non-ideal terms."""

import math
from dataclasses import dataclass

import numpy as np

from labrc_sim.physics import kernels
from labrc_sim.physics.ports import GeneratorPort, MonitorPort, compute_loop_taps
from labrc_sim.physics.response import Response

STEPS_PER_RESPONSE_TIME = 5.7  # gives 24 steps per node at the θ of Ortín et al.
_BLOCK_STEP_COUNT = 1 << 15  # keeps the work arrays of a block in the CPU cache
_EMPTY_ARRAY = np.empty(0)


@dataclass(frozen=True)
class Loop:
    """The parameters of T dz/dt = -z + light, where light = floor + κ sin²(β A[z](t - τ) + u(t) + φ).

    The drive u is constant within a slot. Times are in slots, except in the three responses, which use seconds. The
    amplifier A is the identity unless there is a `loop_filter`, AC coupling or saturation. If `monitor` is None, the
    observed signal is z.
    """

    kappa: float
    phi: float
    beta: float
    delay_slots: float
    response_slots: float = 0.0
    floor: float = 0.0
    coupling_slots: float = math.inf  # time constant of the amplifier's high-pass
    saturation: float = math.inf
    # Each (amplitude, shift) adds amplitude × sin(2n × phase + shift) to the fringe, starting from n = 2.
    harmonics: tuple[tuple[float, float], ...] = ()
    slot_s: float = 1.0
    generator: Response | None = None
    loop_filter: Response | None = None
    monitor: Response | None = None

    @property
    def may_oscillate(self) -> bool:
        return abs(self.kappa * self.beta) > 1

    def create_solver(self, steps_per_response_time: float) -> LoopSolver:
        return LoopSolver(self, steps_per_response_time=steps_per_response_time)

    def compute_steady_feedback(self, z: np.ndarray) -> np.ndarray:
        return z * math.isinf(self.coupling_slots) / np.sqrt(1 + (z / self.saturation) ** 2)

    def compute_light(self, phase: np.ndarray) -> np.ndarray:
        fringe = np.sin(phase) ** 2
        for harmonic_order, (amplitude, shift_rad) in enumerate(self.harmonics, start=2):
            fringe += amplitude * (np.sin(2 * harmonic_order * phase + shift_rad) - math.sin(shift_rad))
        return self.floor + self.kappa * fringe

    def find_steady_state(self) -> float:
        """Return the lowest steady state of z with no input, which the loop reaches when the laser ramps up from zero."""
        harmonic_margin = 2 * self.kappa * sum(abs(amplitude) for amplitude, _ in self.harmonics)
        lower_bound = self.floor - harmonic_margin
        upper_bound = self.floor + self.kappa + harmonic_margin
        for _ in range(7):
            z = lower_bound + (upper_bound - lower_bound) * np.arange(257) / 256
            is_past_root = self.compute_light(self.beta * self.compute_steady_feedback(z) + self.phi) <= z
            root_index = int(is_past_root.argmax()) if is_past_root.any() else 256
            lower_bound = z[max(root_index - 1, 0)]
            upper_bound = z[root_index]
        return float(upper_bound)


class LoopSolver:
    """An integrator that advances a `Loop` from its steady state, one block of slots at a time.

    Each step integrates the filter exactly, with the nonlinearity evaluated at the centroid of the filter's impulse
    response over that step. The method is second order for Eq. 7, and exact for Eq. 5, where the response time is zero.
    """

    def __init__(
        self, loop: Loop, steps: int | None = None, steps_per_response_time: float = STEPS_PER_RESPONSE_TIME
    ) -> None:
        response_slots = loop.response_slots
        min_step_count = max(steps_per_response_time / response_slots, 1 / loop.delay_slots) if response_slots else 1
        self.steps = steps or math.ceil(min_step_count)
        step_s = loop.slot_s / self.steps
        normalised_step = 1 / (self.steps * response_slots) if response_slots else math.inf
        self._decay = math.exp(-normalised_step)
        centroid_lag = 1 / normalised_step - self._decay / (1 - self._decay)
        filter_offset_steps = loop.loop_filter.first_tap_s / step_s if loop.loop_filter else 0.0
        lag_steps, lag_fraction = divmod(loop.delay_slots * self.steps + filter_offset_steps + centroid_lag, 1)
        if lag_steps < 1:
            raise ValueError(f"delay_slots={loop.delay_slots:g} is shorter than one solver step")
        self._lag_steps = int(lag_steps)
        gains = (loop.kappa, loop.floor, loop.phi, loop.beta * (1 - lag_fraction), loop.beta * lag_fraction)
        self._gains = tuple(float(gain) for gain in gains)
        self._harmonics = np.array(loop.harmonics, dtype=float).reshape(-1, 2)
        self._taps = compute_loop_taps(loop.loop_filter, step_s)
        self._history_steps = max(self._lag_steps + 1, self._taps.size)

        self.block_slots = -(-max(_BLOCK_STEP_COUNT, 4 * self._history_steps) // self.steps)
        block_steps = self.block_slots * self.steps
        steady_state = loop.find_steady_state()
        self._generator = GeneratorPort(loop.generator, step_s, self.steps, block_steps)
        self._monitor = MonitorPort(loop.monitor, step_s, normalised_step, block_steps, steady_state)
        self._power = np.empty(block_steps)
        self._z = self._feedback = np.empty(self._history_steps + block_steps)
        self._z[: self._history_steps] = steady_state
        self._amplifier = _EMPTY_ARRAY
        if math.isfinite(loop.coupling_slots) or math.isfinite(loop.saturation) or loop.loop_filter:
            self._feedback = loop.compute_steady_feedback(np.full(self._z.size, steady_state))
            leak = -math.expm1(-1 / (loop.coupling_slots * self.steps))
            self._amplifier = np.array([steady_state if leak else 0.0, leak, loop.saturation])
        self._has_monitor = loop.monitor is not None
        self._phases = _EMPTY_ARRAY
        self._filled_steps = 0

    def advance_block(
        self, drive: np.ndarray, power: np.ndarray = _EMPTY_ARRAY, phase: np.ndarray = _EMPTY_ARRAY
    ) -> np.ndarray:
        """Integrate up to `block_slots` slots of `drive`, and return z at the start and after each step.

        The next call overwrites the result. `power` is relative, and `phase` is added after the generator's response.
        Each has one value per slot, or is empty.
        """
        if drive.size > self.block_slots:
            raise ValueError(f"drive has {drive.size} slots, which exceeds block_slots={self.block_slots}")
        history_slice = slice(self._filled_steps, self._filled_steps + self._history_steps)
        self._z[: self._history_steps] = self._z[history_slice]
        if self._amplifier.size:
            self._feedback[: self._history_steps] = self._feedback[history_slice]
        self._filled_steps = drive.size * self.steps
        if power.size:
            kernels.expand_slots(power, np.empty((0, 0)), self.steps, self._power)
        self._phases = self._generator.compute_phases(drive, phase)
        kernels.advance_loop(
            self._phases, self._power[: power.size * self.steps],
            self._allocate_light_buffer(), self._z, self._feedback, self._history_steps,
            self._lag_steps, self._gains, self._harmonics, self._decay, self._taps, self._amplifier,
        )  # fmt: skip
        z = self._z[self._history_steps - 1 : self._history_steps + self._filled_steps]
        self._monitor.finish_block(z)
        return z

    def _allocate_light_buffer(self) -> np.ndarray:
        return self._monitor.allocate_light_buffer(self._filled_steps)

    def sample_monitor(self, first_slot: float, slots_per_sample: float, out: np.ndarray) -> None:
        """Write evenly spaced samples of the monitor signal to `out`.

        Times are in slots from the start of the last block.
        """
        self._monitor.sample_signal(first_slot * self.steps, slots_per_sample * self.steps, out)

    def compute_states(self, drive: np.ndarray, out: np.ndarray) -> None:
        """Write the observed signal at the end of each slot of the 1-D `drive` to `out`, which may be `drive` itself."""
        for start_slot in range(0, drive.size, self.block_slots):
            block_slice = slice(start_slot, start_slot + self.block_slots)
            z = self.advance_block(drive[block_slice])
            if self._has_monitor:
                self.sample_monitor(1 - 1e-6 / self.steps, 1.0, out[block_slice])
            else:
                out[block_slice] = z[self.steps :: self.steps]
