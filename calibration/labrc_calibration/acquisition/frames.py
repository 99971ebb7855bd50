"""Frames, which consist of a waveform between two pilots.

The pilot positions give the start and the clock error for any waveform. Each frame has unique pilots, so a record of a
different frame fails alignment.
"""

import math
from dataclasses import dataclass

import numpy as np

from labrc_calibration.tolerances import Tolerances

PILOT_SYMBOLS = 1024
# `MAX_CLOCK_ERROR` applies to a recording, which has no rig file to override it.
MAX_CLOCK_ERROR = Tolerances().max_clock_error_ppm / 1e6


@dataclass(frozen=True, eq=False)
class PilotLevels:
    """The voltage levels of the pilot symbols. The signal at each level is modelled as linear in its phasor."""

    volts: np.ndarray
    phasors: np.ndarray
    symbol_count: int = PILOT_SYMBOLS

    @classmethod
    def create_generic(cls, limit_v: float) -> PilotLevels:
        """Return three levels within ±`limit_v` for a node of unknown type.

        Unevenly spaced levels give distinct signals on almost any node, and three phasors on a circle fit any three
        signals.
        """
        return cls(limit_v * np.array([-0.9, 0, 0.69]), np.exp(2j * (np.pi / 3 * np.array([-1, 0, 1]))))


@dataclass(frozen=True)
class FrameLayout:
    """The layout of a frame: an idle lead-in, a pilot, the body and a second pilot."""

    slot_s: float
    sample_rate_hz: float
    lead_slots: int
    slots_per_symbol: int  # Each pilot symbol is held for this many slots.
    symbol_count: int
    # `latencies_s` holds the minimum and maximum latency from the trigger to the light.
    latencies_s: tuple[float, float]
    max_clock_error: float = MAX_CLOCK_ERROR  # The record has a margin for this relative clock error.

    @property
    def pilot_slots(self) -> int:
        return self.symbol_count * self.slots_per_symbol

    @property
    def body_start(self) -> int:
        return self.lead_slots + self.pilot_slots

    def count_slots(self, body_slots: int) -> int:
        return self.body_start + body_slots + self.pilot_slots + 1

    def compute_record_duration_s(self, body_slots: int) -> float:
        return (self.count_slots(body_slots) + 2) * self.slot_s * (1 + self.max_clock_error) + self.latencies_s[1]

    def compute_max_body_slots(self, max_record_s: float, max_points: int) -> int:
        recordable_slots = (
            math.floor((max_record_s - self.compute_record_duration_s(0)) / (self.slot_s * (1 + self.max_clock_error)))
            - 1
        )
        return min(recordable_slots, max_points - self.count_slots(0))


@dataclass(frozen=True, eq=False)
class Frame:
    layout: FrameLayout
    volts: np.ndarray
    pilot_phasors: np.ndarray  # The shape is (2, symbol_count).

    @classmethod
    def from_body(cls, body_v: np.ndarray, layout: FrameLayout, levels: PilotLevels, seed: int) -> Frame:
        symbols = np.random.default_rng(seed).integers(levels.volts.size, size=(2, layout.symbol_count))
        first_pilot_v, second_pilot_v = np.repeat(levels.volts[symbols], layout.slots_per_symbol, axis=1)
        volts = np.concatenate([np.zeros(layout.lead_slots), first_pilot_v, body_v, second_pilot_v, [0]])
        return cls(layout, volts, levels.phasors[symbols])

    @property
    def body_slots(self) -> int:
        return self.volts.size - self.layout.count_slots(0)

    @property
    def body_v(self) -> np.ndarray:
        return self.volts[self.layout.body_start : self.layout.body_start + self.body_slots]

    @property
    def pilot_starts(self) -> tuple[int, int]:
        return self.layout.lead_slots, self.layout.body_start + self.body_slots
