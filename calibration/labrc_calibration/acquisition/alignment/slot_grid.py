"""The result type of both alignment methods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SlotGrid:
    """The positions of the generator's slots in the digitiser's samples. Neither field need be an integer."""

    start: float  # `start` is the sample position at which slot 0 begins.
    samples_per_slot: float

    def get_sample_position(self, slot: float) -> float:
        """Return the sample position at which `slot` begins."""
        return self.start + slot * self.samples_per_slot
