"""The modulator's DC bias, which sets φ."""

from abc import abstractmethod
from typing import Protocol, Self

from pydantic import Field, model_validator

from labrc_drivers.clock import run_ramp
from labrc_drivers.errors import LimitError
from labrc_drivers.roles.instrument import Config, Instrument

_READBACK_TOLERANCE_V = 0.01
_READBACK_RELATIVE_TOLERANCE = 0.05  # a Python source may read back a measured voltage; a reset reads 0 V


class BiasConfig(Config):
    min_v: float = Field(le=0)
    max_v: float = Field(ge=0)
    ramp_v_per_s: float = Field(10.0, gt=0)

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.min_v == self.max_v:
            raise ValueError("min_v and max_v are both zero")
        return self


class BiasSource(Instrument, Protocol):
    commanded_v: float | None = None  # the end value of the last ramp

    @property
    @abstractmethod
    def config(self) -> BiasConfig: ...

    def ramp_to(self, bias_v: float) -> None:
        """Turn the output on at 0 V if it is off, then ramp, and return once the voltage has settled."""
        min_v = self.config.min_v
        max_v = self.config.max_v
        if not min_v <= bias_v <= max_v:
            raise LimitError(f"bias: {bias_v} V is outside {min_v} to {max_v} V (min_v and max_v in the rig file)")
        # `start_v` may be outside the limits, but a ramp from it is safer than a voltage step.
        start_v = self._turn_on()
        run_ramp(self.clock, self._set_level_v, start_v, bias_v, self.config.ramp_v_per_s)
        self.commanded_v = bias_v
        self._wait_for_settling(is_falling=abs(bias_v) < abs(start_v))

    def has_lost_setpoint(self) -> bool:
        """Return whether the setpoint differs from `commanded_v`, as after a reset or a power cycle."""
        if self.commanded_v is None:
            return False
        tolerance_v = max(_READBACK_TOLERANCE_V, _READBACK_RELATIVE_TOLERANCE * abs(self.commanded_v))
        return abs(self.setpoint_v() - self.commanded_v) > tolerance_v

    @abstractmethod
    def setpoint_v(self) -> float:
        """Return the output's voltage setpoint, or 0 while the output is off."""

    @abstractmethod
    def _turn_on(self) -> float:
        """Turn the output on if it is off, and return its present setpoint in volts."""

    @abstractmethod
    def _set_level_v(self, bias_v: float) -> None: ...

    def _wait_for_settling(self, is_falling: bool) -> None:
        self.clock.sleep(0.02)
