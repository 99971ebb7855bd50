"""The waveform generator, which plays the masked input."""

from abc import abstractmethod
from typing import Protocol

import numpy as np
from pydantic import Field

from labrc_drivers.errors import LimitError
from labrc_drivers.roles.instrument import Config, Instrument


class GeneratorConfig(Config):
    max_v: float = Field(gt=0)


class Generator(Instrument, Protocol):
    keeps_waveforms: bool = False  # if true, a generator with free memory caches waveforms for later loads

    @property
    @abstractmethod
    def config(self) -> GeneratorConfig: ...

    def check_peak(self, peak_v: float) -> None:
        if not peak_v <= self.config.max_v:
            raise LimitError(f"awg: a peak of {peak_v} V is beyond ±{self.config.max_v} V (max_v in the rig file)")

    def load(self, volts: np.ndarray, rate_hz: float) -> float:
        """Prepare to play `volts` once per `fire`, sample and hold, idling at 0 V.

        Return the actual rate nearest `rate_hz`.
        """
        peak_v = float(np.maximum(volts.max(), -volts.min()))
        self.check_peak(peak_v)
        rate_hz = self.get_nearest_rate_hz(rate_hz)
        if volts.size > self.max_points():
            raise LimitError(f"awg: {volts.size} points do not fit its memory of {self.max_points()}")
        return self._load(volts, peak_v, rate_hz)

    def forget_waveforms(self) -> None:
        """Invalidate the waveform cache, so that each waveform is uploaded again."""

    def get_nearest_rate_hz(self, rate_hz: float) -> float:
        """Return the available rate that is nearest to `rate_hz`."""
        if not 0 < rate_hz <= self.max_rate_hz:
            raise LimitError(
                f"awg: it cannot hold samples at {rate_hz:g} Sa/s; its highest rate is {self.max_rate_hz:g}"
            )
        return self._round_rate_hz(rate_hz)

    @property
    @abstractmethod
    def max_rate_hz(self) -> float: ...

    @abstractmethod
    def max_points(self) -> int: ...

    @abstractmethod
    def fire(self) -> None:
        """Play the loaded waveform once and trigger the digitiser, without waiting for it to finish."""

    @abstractmethod
    def off(self) -> None: ...

    @abstractmethod
    def _load(self, volts: np.ndarray, peak_v: float, rate_hz: float) -> float: ...

    def _round_rate_hz(self, rate_hz: float) -> float:
        return rate_hz
