"""The data that the panel displays for one record."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from labrc.backends.bench.planning import get_operating_point
from labrc.core.settings import LoopSettings
from labrc.demux.segment_record import SegmentRecord

PLOTTED_NODE_COUNT = 24


@dataclass(frozen=True)
class LiveView:
    sample_nodes: np.ndarray  # the position of each sample of `signal`, in nodes
    signal: np.ndarray
    states: np.ndarray
    kappa: float
    rest_rad: float  # the setpoint of the modulator's phase at zero input
    phase_error_rad: float
    kappa_error: float
    snr_db: float
    range_fraction: float  # the peak sample as a fraction of the digitiser's range; 1 means clipping

    @classmethod
    def from_record(cls, segment_record: SegmentRecord, states: np.ndarray, settings: LoopSettings) -> Self:
        record = segment_record.record
        middle_code = (record.highest_code + record.lowest_code) / 2
        peak_code_offset = max(float(record.codes.max()) - middle_code, middle_code - float(record.codes.min()))
        sample_nodes, signal = segment_record.get_node_samples(0, min(PLOTTED_NODE_COUNT, segment_record.nodes))
        return cls(
            sample_nodes=sample_nodes,
            signal=signal,
            states=states,
            kappa=settings.kappa,
            rest_rad=settings.phi + get_operating_point(settings).rest(),
            phase_error_rad=segment_record.phase_error_rad,
            kappa_error=segment_record.kappa_error,
            snr_db=10 * math.log10(np.mean(states**2) / max(segment_record.sample_noise, 1e-9) ** 2),
            range_fraction=peak_code_offset / (record.highest_code - middle_code),
        )
