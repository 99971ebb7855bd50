"""The digitiser, which records the detector's voltage."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from labrc_drivers.errors import LimitError
from labrc_drivers.roles.instrument import Config, Instrument


class DigitizerConfig(Config):
    pass


@dataclass(frozen=True)
class Record:
    """Raw codes and their scale: volts = zero_v + volts_per_code × code, at first_s + interval_s × index."""

    codes: np.ndarray
    volts_per_code: float
    zero_v: float
    interval_s: float
    first_s: float  # relative to the trigger
    lowest_code: float  # a sample at or beyond lowest_code or highest_code is clipped
    highest_code: float

    def volts(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self.zero_v + self.volts_per_code * self.codes[start:stop].astype(np.float64)

    def is_clipped(self) -> bool:
        return bool(self.codes.min() <= self.lowest_code or self.codes.max() >= self.highest_code)


class Digitizer(Instrument, Protocol):
    """The digitiser role. Call `configure`, then for each record `arm`, the generator's `fire`, and `fetch`."""

    bytes_per_sample: int = 2

    def configure(self, rate_hz: float, duration_s: float, low_v: float, high_v: float) -> None:
        """Prepare to record from the trigger for `duration_s`, in the range `low_v` to `high_v`.

        `rate_hz` is a result of `rate_for`.
        """
        if not (0 < rate_hz < math.inf and -math.inf < low_v < high_v < math.inf):
            raise LimitError(f"digitizer: cannot record from {low_v} to {high_v} V at {rate_hz} Sa/s")
        max_duration_s = self.longest_record_s(rate_hz)
        if not 0 < duration_s <= max_duration_s:
            raise LimitError(
                f"digitizer: {duration_s} s does not fit its memory, {max_duration_s:g} s at {rate_hz:g} Sa/s"
            )
        self._configure(rate_hz, duration_s, low_v, high_v)

    def invalidate_configuration(self) -> None:
        """Make the next `configure` send every setting, because the instrument may have been reset."""

    @abstractmethod
    def rate_for(self, requested_hz: float) -> float:
        """Return the lowest available rate that is at least `requested_hz`, or else the highest."""

    @abstractmethod
    def longest_record_s(self, rate_hz: float) -> float: ...

    @abstractmethod
    def arm(self) -> None:
        """Arm the trigger, and return only when the instrument is ready for it."""

    @abstractmethod
    def fetch(self) -> Record:
        """Wait for the record and return it. Raise RecordError if it is missing or short."""

    @abstractmethod
    def _configure(self, rate_hz: float, duration_s: float, low_v: float, high_v: float) -> None: ...
