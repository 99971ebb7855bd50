"""The optical power at the modulator, which the laser, an attenuator or the operator sets."""

import math
from abc import ABC, abstractmethod

from labrc_drivers.errors import LimitError
from labrc_drivers.roles import Attenuator, Laser

_INITIAL_POWER_FRACTION = 0.6  # fraction of a manual laser's max_power_mw


class Light(ABC):
    """The common interface for setting the optical power in milliwatts."""

    is_settable = True

    @property
    @abstractmethod
    def commanded_mw(self) -> float: ...

    @property
    @abstractmethod
    def is_commanded_on(self) -> bool: ...

    @abstractmethod
    def get_power_range_mw(self) -> tuple[float, float]: ...

    @abstractmethod
    def ramp_to(self, power_mw: float) -> None: ...

    @abstractmethod
    def off(self) -> None: ...

    @abstractmethod
    def check(self) -> None:
        """Raise InstrumentError, naming the cause, if the light was commanded on and is off."""

    def get_power_limits_mw(self) -> tuple[float, float]:
        """Return the lowest and highest power that labrc or the operator may set."""
        return self.get_power_range_mw()

    def describe_limit_violation(self, power_mw: float) -> str:
        min_mw, max_mw = self.get_power_limits_mw()
        return f"{power_mw:.3g} mW, beyond the laser's limit of {min_mw:g} to {max_mw:g} mW"


class LaserLight(Light):
    def __init__(self, laser: Laser) -> None:
        self._laser = laser

    @property
    def commanded_mw(self) -> float:
        return self._laser.commanded_mw

    @property
    def is_commanded_on(self) -> bool:
        return self._laser.is_commanded_on

    def get_power_range_mw(self) -> tuple[float, float]:
        return self._laser.get_power_range_mw()

    def ramp_to(self, power_mw: float) -> None:
        self._laser.ramp_to(power_mw)

    def off(self) -> None:
        self._laser.off()

    def check(self) -> None:
        if self._laser.is_commanded_on:
            self._laser.check()


class AttenuatedLight(Light):
    """Power set by an attenuator. A laser that labrc controls stays at its maximum power."""

    def __init__(self, attenuator: Attenuator, laser: Laser | None) -> None:
        self._attenuator = attenuator
        self._laser = laser

    @property
    def commanded_mw(self) -> float:
        return self._commanded_mw if self.is_commanded_on else 0.0

    @property
    def is_commanded_on(self) -> bool:
        return self._attenuator.is_commanded_on and (self._laser is None or self._laser.is_commanded_on)

    def get_power_range_mw(self) -> tuple[float, float]:
        config = self._attenuator.config
        return self._input_mw * 10 ** (-config.max_db / 10), self._input_mw * 10 ** (-config.min_db / 10)

    def ramp_to(self, power_mw: float) -> None:
        min_mw, max_mw = self.get_power_range_mw()
        if not min_mw <= power_mw <= max_mw:
            raise LimitError(f"the light would need {self.describe_limit_violation(power_mw)}")
        if self._laser and not self._laser.is_commanded_on:
            self._attenuator.off()  # the previous process may have left the minimum attenuation
            self._laser.ramp_to(self._input_mw)
        config = self._attenuator.config
        # the clamp only absorbs rounding errors
        self._attenuator.ramp_to(min(max(self._compute_attenuation_db(power_mw), config.min_db), config.max_db))
        self._commanded_mw = power_mw

    def off(self) -> None:
        self._attenuator.off()

    def check(self) -> None:
        for instrument in (self._laser, self._attenuator):
            if instrument and instrument.is_commanded_on:
                instrument.check()

    def describe_limit_violation(self, power_mw: float) -> str:
        config = self._attenuator.config
        attenuation_db = self._compute_attenuation_db(power_mw)
        return f"{attenuation_db:.3g} dB, beyond the attenuator's limit of {config.min_db:g} to {config.max_db:g} dB"

    @property
    def _input_mw(self) -> float:
        return self._laser.get_power_range_mw()[1] if self._laser else self._attenuator.config.input_mw

    def _compute_attenuation_db(self, power_mw: float) -> float:
        return 10 * math.log10(self._input_mw / power_mw) if power_mw > 0 else math.inf


class ManualLight(Light):
    """Power set by the operator. labrc assumes a constant: a manual laser's initial power, or else a nominal 1 mW."""

    is_settable = False

    def __init__(self, manual_laser: Laser | None) -> None:
        self._laser = manual_laser

    @property
    def commanded_mw(self) -> float:
        return _INITIAL_POWER_FRACTION * self._laser.config.max_power_mw if self._laser else 1.0

    @property
    def is_commanded_on(self) -> bool:
        return self._laser is None or self._laser.is_commanded_on

    def get_power_range_mw(self) -> tuple[float, float]:
        return self.commanded_mw, self.commanded_mw

    def get_power_limits_mw(self) -> tuple[float, float]:
        return self._laser.get_power_range_mw() if self._laser else (0.0, math.inf)

    def ramp_to(self, power_mw: float) -> None:
        if self._laser and not self._laser.is_commanded_on:
            self._laser.ramp_to(self.commanded_mw)

    def off(self) -> None:
        if self._laser is None:
            raise LimitError("cannot turn the light off: the rig file has neither a [laser] nor an [attenuator] table")
        self._laser.off()

    def check(self) -> None:
        """Do nothing: without a laser driver, only the records reveal a loss of light."""
