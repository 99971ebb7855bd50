"""A validated record, with the parameters that convert it to states during a run or from a run file."""

import math
from dataclasses import dataclass, field

import numpy as np

from labrc.demux.slot_filter import compute_slot_weights, read_slots
from labrc_drivers import Record


@dataclass(frozen=True)
class SegmentRecord:
    """One record of a segment of inputs. The field names are attribute keys in the run file."""

    record: Record
    first_input: int
    inputs: int
    repeat: int
    nodes: int
    start_sample: float  # the start of the first node of `first_input`; the warm-up precedes it
    samples_per_node: float
    response_s: float  # the response time from the modulator to the digitiser
    noise_v: float
    state_per_v: float
    state_zero_v: float
    alignment_quality: float
    phase_error_rad: float
    kappa_error: float
    time_s: float  # the time since the reservoir was opened
    loop_response_s: float = 0.0  # T; 0 means `response_s`, as in version 1 of the run file
    state_scale: float = 1.0  # the amplitude of the states, if they are not in radians
    meters: dict[str, float] = field(default_factory=dict)  # read directly after the record
    setpoints: dict[str, float] = field(default_factory=dict)  # for the light, the bias and the knobs

    @property
    def sample_noise(self) -> float:
        """The noise of one sample, in the states' unit."""
        return self.noise_v * abs(self.state_per_v)

    def compute_state_noise(self) -> float:
        """Return the RMS detection noise of one state."""
        return self.sample_noise * float(np.linalg.norm(self._compute_weights("filter"), axis=1).mean())

    def states(self, overlap: int = 0, estimator: str = "filter") -> np.ndarray:
        """Return the states, shaped (overlap + inputs, nodes). The first `overlap` rows are the end of the warm-up."""
        record = self.record
        samples_per_slot = self.samples_per_node
        weights = self._compute_weights(estimator)
        state_per_code = record.volts_per_code * self.state_per_v
        state_offset = (record.zero_v - self.state_zero_v) * self.state_per_v
        start_position = self.start_sample - overlap * self.nodes * samples_per_slot
        slot_count = (overlap + self.inputs) * self.nodes
        return read_slots(
            record.codes, weights, start_position, samples_per_slot, slot_count, state_per_code, state_offset
        ).reshape(-1, self.nodes)

    def get_node_samples(self, row: int, node_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the sample positions (in nodes) and values (in state units) of input `row`, for `node_count` nodes."""
        start_position = self.start_sample + row * self.nodes * self.samples_per_node
        first_sample = math.ceil(start_position)
        stop_sample = int(start_position + node_count * self.samples_per_node) + 1
        positions = (np.arange(first_sample, stop_sample) - start_position) / self.samples_per_node
        return positions, (self.record.volts(first_sample, stop_sample) - self.state_zero_v) * self.state_per_v

    def _compute_weights(self, estimator: str) -> np.ndarray:
        response_samples = self.response_s / self.record.interval_s
        loop_response_samples = self.loop_response_s / self.record.interval_s
        return compute_slot_weights(
            self.samples_per_node,
            response_samples,
            self.sample_noise / self.state_scale,
            estimator,
            loop_response_samples,
        )
