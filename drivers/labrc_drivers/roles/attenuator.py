"""The optical attenuator, which sets κ where the laser's power is fixed."""

from abc import abstractmethod
from typing import Protocol, Self

from pydantic import Field, model_validator

from labrc_drivers.clock import run_ramp
from labrc_drivers.errors import InstrumentError, LimitError, TrippedError
from labrc_drivers.roles.instrument import Config, Instrument


class AttenuatorConfig(Config):
    min_db: float = Field(ge=0)
    max_db: float = Field(30.0, le=100)
    ramp_db_per_s: float = Field(30.0, gt=0)
    input_mw: float = Field(10.0, gt=0)

    @model_validator(mode="after")
    def _validate_range(self) -> Self:
        if self.max_db <= self.min_db:
            raise ValueError(f"max_db = {self.max_db:g} must be above min_db")
        return self


class Attenuator(Instrument, Protocol):
    is_commanded_on: bool = False
    commanded_db: float = 0.0  # the last setpoint that the instrument accepted

    @property
    @abstractmethod
    def config(self) -> AttenuatorConfig: ...

    def ramp_to(self, attenuation_db: float) -> None:
        """Open the shutter at `max_db` if it is closed, then ramp."""
        min_db = self.config.min_db
        max_db = self.config.max_db
        if not min_db <= attenuation_db <= max_db:
            raise LimitError(
                f"attenuator: {attenuation_db} dB is outside {min_db} to {max_db} dB (min_db and max_db in the rig file)"
            )
        if self.is_commanded_on:
            self.check()  # never reopen a shutter that was closed externally
        start_db = max(self._turn_on(), min_db)
        self.is_commanded_on = True
        run_ramp(self.clock, self._apply_ramp_step, start_db, attenuation_db, self.config.ramp_db_per_s)

    def off(self) -> None:
        """Close the shutter immediately."""
        self.is_commanded_on = False
        self._turn_off()

    @abstractmethod
    def is_on(self) -> bool:
        """Return whether the shutter is open."""

    def check(self) -> None:
        if not self.is_on():
            message = f"{type(self).__name__}: its shutter has been closed"
            raise TrippedError(message) if self.is_commanded_on else InstrumentError(message)

    def _apply_ramp_step(self, attenuation_db: float) -> None:
        self._set_attenuation_db(attenuation_db)
        self.commanded_db = attenuation_db

    @abstractmethod
    def _turn_on(self) -> float:
        """Open the shutter if it is closed, and return the present attenuation in decibels."""

    @abstractmethod
    def _turn_off(self) -> None:
        """Close the shutter, and raise unless that is confirmed."""

    @abstractmethod
    def _set_attenuation_db(self, attenuation_db: float) -> None: ...
