"""Assembly of a run's states from its records, in any order, with a consistency check where segments overlap."""

import math
from dataclasses import dataclass

import numpy as np

from labrc.core.errors import InconsistentError
from labrc.core.settings import LoopSettings
from labrc.demux.segment_record import SegmentRecord

_MAX_OVERLAP_INPUTS = 8
_MAX_RELATIVE_DIFFERENCE = 0.05  # An RMS difference, as a fraction of the swing.


@dataclass(frozen=True)
class ConsistencyLimits:
    """The expected agreement between two records of the same inputs, and the error text if they disagree."""

    swing: float  # The range of the states.
    max_loop_gain: float
    wander_rms: float  # The RMS state variation from hum and wander on a fault-free rig.
    subject: str
    remedy: str


class StateAssembler:
    def __init__(
        self, input_count: int, settings: LoopSettings, warm_up_inputs: int, limits: ConsistencyLimits
    ) -> None:
        # The caller replaces these if the calibration changes during the run.
        self.limits = limits
        self.states = np.zeros((input_count, settings.nodes))
        self.overlap_inputs = min(_MAX_OVERLAP_INPUTS, warm_up_inputs // 4) if settings.mode == "esn" else 0
        self.repeats_by_segment: dict[range, set[int]] = {}
        self._settings = settings
        # Each entry is a segment's first input and the states of the inputs just before it.
        self._unchecked_overlaps: list[tuple[int, np.ndarray]] = []
        self.state_noise = 0.0  # The RMS noise of one repeat.
        self._sample_noise = 0.0
        self._may_oscillate = False

    def add_record(self, segment_record: SegmentRecord) -> None:
        first_input = segment_record.first_input
        all_states = segment_record.states(self.overlap_inputs)
        overlap_states = all_states[: self.overlap_inputs]
        segment_states = all_states[self.overlap_inputs :]
        self._sample_noise = segment_record.sample_noise
        self.state_noise = segment_record.compute_state_noise()
        if self.overlap_inputs and first_input:
            self._unchecked_overlaps.append((first_input, overlap_states[-first_input:].copy()))
        elif self.overlap_inputs:
            varies_without_input = (
                overlap_states.std() > 2 * self.state_noise + 0.01 * self.limits.swing + 2 * self.limits.wander_rms
            )
            is_above_threshold = self.limits.max_loop_gain * (1 + max(segment_record.kappa_error, 0)) >= 1
            self._may_oscillate |= bool(varies_without_input or is_above_threshold)
        segment_states /= self._settings.repeats
        self.states[first_input : first_input + segment_record.inputs] += segment_states
        segment = range(first_input, first_input + segment_record.inputs)
        self.repeats_by_segment.setdefault(segment, set()).add(segment_record.repeat)
        self._check_overlaps()

    def find_gaps(self) -> list[range]:
        """Return the ranges of inputs that no record covers."""
        segments = sorted(self.repeats_by_segment, key=lambda segment: segment.start)
        gap_starts = [0, *(segment.stop for segment in segments)]
        gap_stops = [*(segment.start for segment in segments), len(self.states)]
        return [
            range(start_index, stop_index)
            for start_index, stop_index in zip(gap_starts, gap_stops, strict=True)
            if start_index < stop_index
        ]

    @property
    def needs_replay(self) -> bool:
        """Whether a replay must verify the fading memory: the loop may oscillate, and a single segment has no overlap."""
        return self._may_oscillate and len(self.repeats_by_segment) == 1

    def check_replay(self, first_input: int, replayed_states: np.ndarray) -> None:
        """Raise InconsistentError if `replayed_states`, acquired after another history, differ from `self.states`.

        The inputs from `first_input` on must already have all their repeats.
        """
        state_error = replayed_states - self.states[first_input : first_input + len(replayed_states)]
        limits = self.limits
        tolerance = _MAX_RELATIVE_DIFFERENCE * limits.swing + 3 * limits.wander_rms
        error_rms = math.sqrt(np.mean(state_error**2))
        # Trimming between two records can cause a common offset, so the RMS has a wider limit than the variance.
        if (
            error_rms > tolerance + 2.5 * self._sample_noise
            or state_error.var() > tolerance**2 + 3 * self.state_noise**2
        ):
            raise InconsistentError(
                f"two records of the same inputs disagree by {error_rms:.2g} RMS at input {first_input}: {limits.subject} "
                f"oscillates, is chaotic or has two stable states, so it does not forget its start. {limits.remedy}"
            )

    def _check_overlaps(self) -> None:
        """Check each overlap whose inputs have all their repeats. After a resumption, some repeats arrive later."""
        pending_overlaps = []
        for first_input, overlap_states in self._unchecked_overlaps:
            if self._is_complete(range(first_input - len(overlap_states), first_input)):
                self.check_replay(first_input - len(overlap_states), overlap_states)
            else:
                pending_overlaps.append((first_input, overlap_states))
        self._unchecked_overlaps = pending_overlaps

    def _is_complete(self, rows: range) -> bool:
        complete_segments = [
            segment for segment, repeats in self.repeats_by_segment.items() if len(repeats) == self._settings.repeats
        ]
        return all(any(row in segment for segment in reversed(complete_segments)) for row in rows)
