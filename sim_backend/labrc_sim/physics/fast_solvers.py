"""Faster solvers for loops that are exactly Eq. 5 or Eq. 7. They use the same time steps as `LoopSolver`."""

import numpy as np

from labrc_sim.physics import kernels
from labrc_sim.physics.loop import Loop, LoopSolver

_MIN_PARALLEL_SLOTS = 16  # the smallest delay_slots that ParallelSlotSolver supports


def create_fastest_solver(loop: Loop) -> LoopSolver:
    """Return the fastest solver that supports `loop`. The caller may use only its `compute_states` method."""
    if InPlaceSolver.supports_loop(loop):
        return InPlaceSolver(loop)
    return ParallelSlotSolver(loop) if ParallelSlotSolver.supports_loop(loop) else LoopSolver(loop)


def _has_only_basic_terms(loop: Loop) -> bool:
    basic_loop = Loop(
        loop.kappa, loop.phi, loop.beta, loop.delay_slots, loop.response_slots, loop.floor, slot_s=loop.slot_s
    )
    return loop == basic_loop


class InPlaceSolver(LoopSolver):
    """A solver for Eq. 5, which has one step per slot, so the output array serves as the history without a copy."""

    @staticmethod
    def supports_loop(loop: Loop) -> bool:
        return _has_only_basic_terms(loop) and loop.response_slots == 0

    def compute_states(self, drive: np.ndarray, out: np.ndarray) -> None:
        history_steps = self._history_steps
        super().compute_states(drive[:history_steps], out[:history_steps])
        if drive.size > history_steps:
            out[history_steps:] = drive[history_steps:]  # NumPy skips the copy if out is drive
            kernels.advance_in_place(out, self._lag_steps, self._gains)
            self._z[:history_steps] = out[-history_steps:]
            self._filled_steps = 0


class ParallelSlotSolver(LoopSolver):
    """A solver for Eq. 7 that integrates the slots of a round trip in parallel. It supports only `compute_states`."""

    def __init__(self, loop: Loop) -> None:
        super().__init__(loop)
        self._history_slots = self._lag_steps // self.steps + 2
        self.block_slots *= 4  # this solver has one work array, and LoopSolver has several
        row_size = self._history_slots + self.block_slots + 1
        steady_state = (1 - (self._z[0] - loop.floor) / loop.kappa) / (1 - self._decay)
        self._initial_state = np.full(row_size, steady_state)
        self._zero_state_response = np.outer(1 - self._decay ** np.arange(self.steps + 1), self._initial_state)

    @staticmethod
    def supports_loop(loop: Loop) -> bool:
        return (
            _has_only_basic_terms(loop)
            and min(loop.kappa, loop.response_slots) > 0
            and loop.delay_slots >= _MIN_PARALLEL_SLOTS
        )

    def compute_states(self, drive: np.ndarray, out: np.ndarray) -> None:
        for start_slot in range(0, drive.size, self.block_slots):
            block_slice = slice(start_slot, start_slot + self.block_slots)
            kernels.advance_parallel_slots(
                drive[block_slice], self._zero_state_response, self._initial_state, self._history_slots,
                self._lag_steps, self._gains, self._decay, out[block_slice],
            )  # fmt: skip
