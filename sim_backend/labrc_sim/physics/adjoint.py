"""Reverse-mode differentiation of the loop solver: the gradient of a loss with respect to the drive, κ, φ and τ."""

import math
from dataclasses import dataclass

import numpy as np

from labrc_sim.physics import kernels
from labrc_sim.physics.loop import Loop, LoopSolver

_EMPTY_ARRAY = np.empty(0)


@dataclass(frozen=True)
class Derivatives:
    drive: np.ndarray  # one derivative per slot
    kappa: float
    phi: float
    delay_slots: float


class Tape:
    """The values that a forward pass stores for the backward pass, newest step first.

    Successive runs reuse the buffer.
    """

    def __init__(self) -> None:
        self._buffer = np.empty((4, 0), np.float32)

    def allocate_rows(self, step_count: int) -> np.ndarray:
        if self._buffer.shape[1] < step_count:
            self._buffer = np.empty((4, step_count + step_count // 8), np.float32)
        return self._buffer


class LoopAdjoint(LoopSolver):
    """A differentiable solver for one run from the steady state.

    A state is the sum of the monitor signal at `sample_slots`, weighted by `sample_weights`. Those times are measured
    from the start of the state's slot. The initial steady state is treated as a constant, so the loss should exclude
    the first states, which still depend on it.
    """

    def __init__(
        self, loop: Loop, steps: int | None, sample_slots: np.ndarray, sample_weights: np.ndarray, tape: Tape
    ) -> None:
        super().__init__(loop, steps)
        self._loop = loop
        self._tape = tape
        self._first_slot, pulses = self._monitor.compute_sample_pulses(self.steps, sample_slots, sample_weights)
        self._pulses = np.ascontiguousarray(pulses[::-1, ::-1], np.float32)
        self._padding_slots = abs(self._first_slot) + len(pulses)  # zero slots added before and after the drive
        self._light_block = np.empty(self.block_slots * self.steps)
        self._slope_block = np.empty(self._light_block.size, np.float32)

    def run_forward(
        self, drive: np.ndarray, power: np.ndarray = _EMPTY_ARRAY, phase: np.ndarray = _EMPTY_ARRAY
    ) -> np.ndarray:
        """Return one state for each value of the 1-D `drive`. `power` and `phase` are as in `advance_block`."""
        padding_slots = self._padding_slots
        drive = np.pad(drive, padding_slots)
        power, phase = (
            np.pad(slot_values, padding_slots, "edge") if slot_values.size else slot_values
            for slot_values in (power, phase)
        )
        step_count = drive.size * self.steps
        extra_steps = self._generator.memory_slots * self.steps
        tape_rows = self._tape.allocate_rows(step_count + extra_steps)
        self._phase_gradient = tape_rows[0, : step_count + extra_steps]
        self._phase_gradient[:extra_steps] = 0
        self._slope_tape = self._phase_gradient[extra_steps:]
        self._light_tape, self._feedback_tape, self._monitor_tape = (row[:step_count] for row in tape_rows[1:])
        coupling_level = self._z[0]  # the level of the monitor's coupling capacitor
        for start_slot in range(0, drive.size, self.block_slots):
            block_slice = slice(start_slot, start_slot + self.block_slots)
            z = self.advance_block(drive[block_slice], power[block_slice], phase[block_slice])
            tape_slice = slice(
                step_count - start_slot * self.steps - self._filled_steps, step_count - start_slot * self.steps
            )
            self._record_block(tape_slice, has_power=bool(power.size))
            if self._monitor.leak:
                coupling_level = kernels.apply_high_pass(
                    self._light_block[: self._filled_steps], coupling_level, self._monitor.leak
                )
                kernels.copy_reversed(self._light_block[: self._filled_steps], self._monitor_tape[tape_slice])
            elif not self._has_monitor:
                kernels.copy_reversed(z[1:], self._monitor_tape[tape_slice])
        monitor_signal = self._light_tape if self._has_monitor and not self._monitor.leak else self._monitor_tape
        states = np.empty(drive.size - 2 * padding_slots)
        kernels.gather_steps(
            monitor_signal[self._first_sampled_slot * self.steps :], self._pulses, (0,) * self.steps, states
        )
        return states[::-1]

    def compute_derivatives(self, state_gradient: np.ndarray) -> Derivatives:
        """Return the derivatives of a loss, given its gradient with respect to each state from `run_forward`."""
        unsampled_steps = self._first_sampled_slot * self.steps
        self._monitor_tape[:unsampled_steps] = 0
        kernels.scatter_slots(
            np.ascontiguousarray(state_gradient[::-1]),
            self._pulses,
            (0,) * self.steps,
            self._monitor_tape[unsampled_steps:],
        )
        if self._monitor.leak:
            kernels.apply_high_pass(self._monitor_tape, 0.0, self._monitor.leak)
        _, leak, saturation = self._amplifier if self._amplifier.size else (0.0, 0.0, math.inf)
        scale_gradient, phi_gradient, delay_gradient = kernels.integrate_adjoint(
            self._monitor_tape, not self._has_monitor, self._slope_tape, self._light_tape, self._feedback_tape,
            self._lag_steps, self._gains, self._decay, self._taps, leak, saturation,
        )  # fmt: skip
        drive_gradient = self._generator.apply_adjoint(self._phase_gradient)[self._padding_slots : -self._padding_slots]
        return Derivatives(
            drive_gradient[::-1], scale_gradient / self._loop.kappa, phi_gradient, delay_gradient * self.steps
        )

    @property
    def _first_sampled_slot(self) -> int:
        """The slot of the tape at which the weights of the last state begin."""
        return self._padding_slots - self._first_slot - len(self._pulses) + 1

    def _allocate_light_buffer(self) -> np.ndarray:
        return self._light_block[: self._filled_steps]

    def _record_block(self, tape_slice: slice, has_power: bool) -> None:
        slopes = self._slope_block[: self._filled_steps]
        newer_feedback = self._feedback[self._history_steps - self._lag_steps :]
        older_feedback = self._feedback[self._history_steps - self._lag_steps - 1 :]
        kernels.compute_phase_slopes(slopes, self._phases, newer_feedback, older_feedback, self._gains, self._harmonics)
        if has_power:
            slopes *= self._power[: self._filled_steps]
        kernels.copy_reversed(slopes, self._slope_tape[tape_slice])
        kernels.copy_reversed(self._light_block[: self._filled_steps], self._light_tape[tape_slice])
        kernels.copy_reversed(
            self._feedback[self._history_steps : self._history_steps + self._filled_steps],
            self._feedback_tape[tape_slice],
        )
