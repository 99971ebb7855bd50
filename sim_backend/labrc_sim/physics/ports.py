"""The generator, loop filter and monitor responses, discretised on the solver's time grid."""

import math
from functools import lru_cache

import numpy as np

from labrc_sim.physics import kernels
from labrc_sim.physics.response import Response

_SUBSTEP_COUNT = 1 << kernels.SUBSTEP_BITS
_MAX_STEP_COUNT = 20_000
_SETTLING_TOLERANCE = 5e-4  # relative to the final value of the step response


@lru_cache(maxsize=32)
def _count_settling_steps(response: Response, step_s: float) -> int:
    step_count = math.ceil(response.duration_s / step_s)
    if step_count > _MAX_STEP_COUNT:
        raise ValueError(
            f"a response with duration_s={response.duration_s:.3g} is too slow to simulate: it spans {step_count} solver "
            f"steps of {step_s:.3g} s, and the limit is {_MAX_STEP_COUNT}"
        )
    unsettled_indices = np.flatnonzero(
        np.abs(response.step(step_s * np.arange(4 * step_count + 1) / 4) - 1) > _SETTLING_TOLERANCE
    )
    return int(unsettled_indices[-1]) // 4 + 1


def _compute_leak(highpass_hz: float, interval_s: float) -> float:
    return -math.expm1(-2 * math.pi * highpass_hz * interval_s)


def _differentiate_step(step_response: np.ndarray) -> np.ndarray:
    """Return the differences of `step_response` along its last axis, with end points of exactly 0 and 1."""
    return np.diff(step_response[..., :-1], prepend=0, append=1)


def compute_loop_taps(response: Response | None, step_s: float) -> np.ndarray:
    """Return the FIR coefficients of `response` at intervals of `step_s`, with that of the newest sample first."""
    if response is None:
        return np.ones(1)
    return _differentiate_step(
        response.compute_mean_step(step_s * np.arange(_count_settling_steps(response, step_s) + 1), step_s)
    )


class GeneratorPort:
    """The input filter, which converts one phase per slot to one per step. Each call overwrites the last result."""

    def __init__(self, response: Response | None, step_s: float, steps_per_slot: int, block_steps: int) -> None:
        self._steps_per_slot = steps_per_slot
        self._phase_buffer = np.empty(block_steps)
        self._pulses = np.empty((0, steps_per_slot))
        self._leak = self._coupling_level = 0.0
        if response:
            memory_slots = -(-_count_settling_steps(response, step_s) // steps_per_slot) + 1
            step_response = response.compute_mean_step(step_s * np.arange(memory_slots * steps_per_slot), step_s)
            self._pulses = np.ascontiguousarray(
                _differentiate_step(step_response.reshape(memory_slots, steps_per_slot).T).T
            )
            self._leak = _compute_leak(response.highpass_hz, step_s)
        self._drive_history = np.zeros(max(len(self._pulses) - 1, 0))

    def apply_adjoint(self, phase_gradient: np.ndarray) -> np.ndarray:
        """Convert the gradient for the phase of each step to the gradient for the drive of each slot.

        Both are in reverse time order. `phase_gradient` starts with `memory_slots` slots of zeros, and is overwritten.
        """
        if self._leak:
            kernels.apply_high_pass(phase_gradient, 0.0, self._leak)
        pulses = self._pulses if self._pulses.size else np.ones((1, self._steps_per_slot))
        drive_gradient = np.empty(phase_gradient.size // self._steps_per_slot - self.memory_slots)
        pulses = np.ascontiguousarray(pulses[::-1, ::-1], phase_gradient.dtype)
        kernels.gather_steps(
            phase_gradient[self._steps_per_slot :], pulses, (0,) * self._steps_per_slot, drive_gradient
        )
        return drive_gradient

    @property
    def memory_slots(self) -> int:
        """The number of slots that one drive value affects."""
        return max(len(self._pulses), 1)

    def compute_phases(self, drive: np.ndarray, disturbance: np.ndarray) -> np.ndarray:
        phases = self._phase_buffer[: drive.size * self._steps_per_slot]
        # The disturbance is slow or small, so filtering it with the generator's response has a negligible effect.
        if disturbance.size and not self._leak:
            drive = drive + disturbance
        if self._pulses.size:
            drive = np.concatenate([self._drive_history, drive])
            self._drive_history = drive[drive.size - self._drive_history.size :]
        elif self._steps_per_slot == 1:
            return drive
        kernels.expand_slots(drive, self._pulses, self._steps_per_slot, phases)
        if self._leak:
            self._coupling_level = kernels.apply_high_pass(phases, self._coupling_level, self._leak)
            phases += np.repeat(disturbance, self._steps_per_slot) if disturbance.size else 0
        return phases


class MonitorPort:
    """The output filter, which samples the light between steps through `response`.

    If `response` is None, it samples z, which relaxes exponentially within a step.
    """

    def __init__(
        self,
        response: Response | None,
        step_s: float,
        normalised_step: float,
        block_steps: int,
        steady_state: float,
    ) -> None:
        step_fractions = (np.arange(_SUBSTEP_COUNT)[:, None] + 0.5) / _SUBSTEP_COUNT
        self._observes_z = response is None
        if response is None:
            newest_weight = np.expm1(-step_fractions * normalised_step) / math.expm1(-normalised_step)
            reversed_weights = np.hstack([newest_weight, 1 - newest_weight])
        else:
            lag_steps = step_fractions + np.arange(_count_settling_steps(response, step_s) + 1)
            reversed_weights = _differentiate_step(response.step(step_s * lag_steps))
        # The resampling kernel processes the taps in groups of four.
        padded_weights = np.pad(reversed_weights, [(0, 0), (0, -reversed_weights.shape[1] % 4)])
        self._weights = np.ascontiguousarray(padded_weights[:, ::-1])
        self._history_steps = self._weights.shape[1] - 1
        self._leak = _compute_leak(response.highpass_hz, step_s) if response else 0.0
        self._coupling_level = steady_state
        self._trace = np.empty(self._history_steps + block_steps)
        self._trace[: self._history_steps] = 0.0 if self._leak else steady_state
        self._filled_steps = 0
        self._z = np.empty(0)

    def compute_sample_pulses(
        self, steps_per_slot: int, times_slots: np.ndarray, weights: np.ndarray
    ) -> tuple[int, np.ndarray]:
        """Convert samples at `times_slots` with `weights` to weights of solver steps.

        Return the index of the first slot that has a weight, and the weights shaped (slots, steps_per_slot).
        """
        newest_steps, substeps = np.divmod(
            np.floor(times_slots * steps_per_slot * _SUBSTEP_COUNT).astype(int), _SUBSTEP_COUNT
        )
        step_indices = newest_steps[:, None] + np.arange(-self._history_steps, 1)
        step_weights = weights[:, None] * self._weights[substeps]
        step_indices, step_weights = step_indices[step_weights != 0], step_weights[step_weights != 0]
        first_slot = int(step_indices.min()) // steps_per_slot
        summed_weights = np.bincount(step_indices - first_slot * steps_per_slot, step_weights)
        return first_slot, np.pad(summed_weights, (0, -summed_weights.size % steps_per_slot)).reshape(
            -1, steps_per_slot
        )

    @property
    def leak(self) -> float:
        """The fraction by which the level of the AC coupling approaches the signal in one step."""
        return self._leak

    def allocate_light_buffer(self, step_count: int) -> np.ndarray:
        """Return the buffer for `step_count` steps of the next block's light. It is empty if the monitor observes z."""
        if self._observes_z:
            return self._trace[:0]
        self._trace[: self._history_steps] = self._trace[self._filled_steps : self._filled_steps + self._history_steps]
        self._filled_steps = step_count
        return self._trace[self._history_steps : self._history_steps + step_count]

    def finish_block(self, z: np.ndarray) -> None:
        """Store `z` of the block that the solver has just integrated, and apply AC coupling to its light."""
        self._z = z
        if self._leak:
            light = self._trace[self._history_steps : self._history_steps + self._filled_steps]
            self._coupling_level = kernels.apply_high_pass(light, self._coupling_level, self._leak)

    def sample_signal(self, first_step: float, steps_per_sample: float, out: np.ndarray) -> None:
        if self._observes_z:
            self._filled_steps = self._z.size - 1
            self._trace[self._history_steps - 1 : self._history_steps + self._filled_steps] = self._z
        trace = self._trace[: self._history_steps + self._filled_steps]
        kernels.resample_trace(trace, self._weights, max(first_step, 0.0), steps_per_sample, out)
