"""Knobs and meters: quantities outside the instrument roles, such as a temperature.

The user's Python code sets or reads them.
"""

from typing import Any, Self

from pydantic import Field, PrivateAttr, model_validator

from labrc_drivers.clock import Clock, run_ramp, wait_until
from labrc_drivers.errors import InstrumentError, LimitError
from labrc_drivers.python_endpoints import AddressResolver, PythonEndpoint
from labrc_drivers.roles import Config

_READBACK_TOLERANCE = 0.01  # fraction of a knob's range


class PythonConfig(Config):
    """A rig file table whose addresses are Python names."""

    _resolver: AddressResolver = PrivateAttr()

    def model_post_init(self, context: Any) -> None:
        self._resolver = context or AddressResolver()

    def resolve_address(self, address: str) -> PythonEndpoint:
        return self._resolver.resolve_address(address)


class SetpointConfig(PythonConfig):
    read: str | None = None
    scale: float = Field(1.0, gt=0)


class Setpoint:
    """A numeric setpoint, converted between labrc's unit and the endpoint's by `config.scale`."""

    def __init__(self, config: SetpointConfig) -> None:
        self._scale = config.scale
        self._writer = config.resolve_address(config.address).require_settable()
        self._reader = (
            config.resolve_address(config.read) if config.read else self._writer if self._writer.is_readable else None
        )
        self._last_value: float | None = None

    @property
    def is_readable(self) -> bool:
        return self._reader is not None

    def read_value(self) -> float | None:
        """Return the readback, or else the last value set, or else None."""
        return self._reader.read_number() / self._scale if self._reader else self._last_value

    def write_value(self, value: float) -> None:
        self._writer.write(float(value * self._scale))
        self._last_value = value


class KnobConfig(SetpointConfig):
    driver: str = "python"
    min: float
    max: float
    ramp_per_s: float | None = Field(None, gt=0)
    settle_s: float = Field(0.0, ge=0)

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.max <= self.min:
            raise ValueError(f"max = {self.max:g} must be above min = {self.min:g}")
        return self

    def check_range(self, name: str, value: float) -> None:
        if not self.min <= value <= self.max:
            raise LimitError(f"{name}: {value} is outside {self.min:g} to {self.max:g} (min and max in the rig file)")


class Knob:
    """A settable quantity with limits and an optional ramp. Closing the rig does not change it."""

    def __init__(self, name: str, config: KnobConfig, clock: Clock) -> None:
        self.name = name
        self.config = config
        self._clock = clock
        self._setpoint = Setpoint(config)
        self._settled_value: float | None = None
        self._settled_readback = 0.0
        if config.ramp_per_s and not self._setpoint.is_readable:
            raise InstrumentError(
                f"knobs.{name} has a ramp, but {config.address} has no readback for its start value: set `read`"
            )

    def read_value(self) -> float | None:
        """Return the readback, or else the last value set, or else None."""
        return self._setpoint.read_value()

    def is_at(self, value: float) -> bool:
        """Return whether the last ramp ended at `value` and the readback has not moved since, as it would in a reset."""
        tolerance = _READBACK_TOLERANCE * (self.config.max - self.config.min)
        return value == self._settled_value and abs((self.read_value() or 0.0) - self._settled_readback) <= tolerance

    def ramp_to(self, value: float) -> None:
        """Ramp to `value`, and return after `config.settle_s`."""
        self.config.check_range(self.name, value)
        self._settled_value = None
        if self.config.ramp_per_s:
            run_ramp(
                self._clock,
                self._setpoint.write_value,
                self._setpoint.read_value() or 0.0,
                value,
                self.config.ramp_per_s,
            )
        else:
            self._setpoint.write_value(value)
        # Sleep in short intervals, so that a stop interrupts the wait.
        wait_until(self._clock, lambda: False, self.config.settle_s, poll_s=0.05)
        self._settled_readback = self.read_value() or 0.0
        self._settled_value = value


class MeterConfig(PythonConfig):
    driver: str = "python"
    scale: float = Field(1.0, gt=0)


class Meter:
    def __init__(self, config: MeterConfig) -> None:
        self.config = config
        self._endpoint = config.resolve_address(config.address)

    def read(self) -> float:
        return self._endpoint.read_number() / self.config.scale
