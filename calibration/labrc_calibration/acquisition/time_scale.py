"""The slot duration and sample rate of the routines' probe waveforms. They depend on the rig, not on the paper."""

from dataclasses import dataclass
from typing import Self

from labrc_drivers import Rig
from labrc_drivers.rig_file import LoopTable

SAMPLES_PER_SLOT = 8  # This is the minimum requested from the digitiser.
MIN_DELAY_SLOTS = 12  # This delay separates the echo clearly from the direct signal.
TIME_CONSTANTS_PER_SLOT = 4.2  # A step settles to 1.5 % in this many time constants.
_DEFAULT_SLOT_S = 1e-6
_DEFAULT_SLOTS_PER_DELAY = 250
_SLOT_SCALE_FACTORS = (1.013, 1.029, 1.047, 1.071)


def choose_initial_slot_s(loop: LoopTable) -> float:
    """Return the initial probe slot duration, from the estimates in the rig file's [loop] table."""
    if loop.response_s:
        return TIME_CONSTANTS_PER_SLOT * loop.response_s
    return loop.delay_s / _DEFAULT_SLOTS_PER_DELAY if loop.delay_s else _DEFAULT_SLOT_S


@dataclass(frozen=True)
class ProbeClock:
    slot_s: float
    sample_rate_hz: float

    @classmethod
    def find_nearest(cls, slot_s: float, rig: Rig, max_slot_s: float = 0.0) -> Self:
        """Return the clock nearest to `slot_s` that both instruments support.

        The number of samples per slot is not an integer, so samples cover all positions in a slot. Instruments on one
        shared clock may not allow that. Most of a short slot would then never be sampled, so the slot is lengthened
        towards `max_slot_s` until it has enough samples.
        """
        slot_s = max(slot_s, 1 / rig.awg.max_rate_hz)
        slot_s = max(slot_s, 2 / rig.digitizer.rate_for(SAMPLES_PER_SLOT / slot_s))
        for scale_factor in _SLOT_SCALE_FACTORS:
            supported_slot_s = 1 / rig.awg.get_nearest_rate_hz(1 / (scale_factor * slot_s))
            rate_hz = rig.digitizer.rate_for(SAMPLES_PER_SLOT / supported_slot_s)
            if not _is_near_integer(supported_slot_s * rate_hz):
                return cls(supported_slot_s, rate_hz)
        required_slot_s = min(SAMPLES_PER_SLOT / rate_hz, max_slot_s)
        return cls(1 / rig.awg.get_nearest_rate_hz(1 / max(required_slot_s, supported_slot_s)), rate_hz)

    @property
    def settled_response_s(self) -> float:
        """The longest time constant that settles within one slot."""
        return self.slot_s / TIME_CONSTANTS_PER_SLOT

    @property
    def is_sparse(self) -> bool:
        """Whether every slot has fewer than SAMPLES_PER_SLOT samples, always at the same positions."""
        return (
            _is_near_integer(self.slot_s * self.sample_rate_hz)
            and round(self.slot_s * self.sample_rate_hz) < SAMPLES_PER_SLOT
        )


def _is_near_integer(sample_count: float) -> bool:
    return abs(sample_count - round(sample_count)) <= 0.015
