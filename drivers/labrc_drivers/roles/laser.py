"""The laser, which sets κ."""

from abc import abstractmethod
from contextlib import suppress
from typing import Protocol

from pydantic import Field

from labrc_drivers.clock import run_ramp
from labrc_drivers.errors import InstrumentError, LimitError, StoppedError, TransientError, TrippedError
from labrc_drivers.roles.instrument import Config, Instrument


class LaserConfig(Config):
    max_power_mw: float = Field(gt=0)
    ramp_mw_per_s: float = Field(20.0, gt=0)
    keep_warm: bool = False


class Laser(Instrument, Protocol):
    is_commanded_on: bool = False  # distinguishes a trip from a commanded turn-off
    commanded_mw: float = 0.0  # the last setpoint that the instrument accepted
    _trip_cause: str = ""

    @property
    @abstractmethod
    def config(self) -> LaserConfig: ...

    def get_power_range_mw(self) -> tuple[float, float]:
        """Return the lowest and highest setpoints that both the rig file and the instrument allow."""
        return 0.0, self.config.max_power_mw

    def ramp_to(self, power_mw: float) -> None:
        """Turn the laser on at its lowest power if it is off, then ramp."""
        limit_mw = self.config.max_power_mw
        if not 0 <= power_mw <= limit_mw:
            raise LimitError(f"laser: {power_mw} mW is outside 0 to {limit_mw} mW (max_power_mw in the rig file)")
        min_mw, max_mw = self.get_power_range_mw()
        if not min_mw <= power_mw <= max_mw:
            raise LimitError(f"laser: {power_mw} mW is outside its range of {min_mw:g} to {max_mw:g} mW")
        if self.is_commanded_on or self._trip_cause:
            self.check()  # never restart a laser that tripped or was turned off externally
        start_mw = min(max(self._turn_on_or_trip(), min_mw), max_mw)
        self.is_commanded_on = True
        run_ramp(self.clock, self._apply_ramp_step, start_mw, power_mw, self.config.ramp_mw_per_s)
        self.check()

    def off(self) -> None:
        """Disable emission immediately. Temperature control remains enabled."""
        try:
            if self.is_commanded_on:  # record any undetected trip first, because turning off would hide it
                with suppress(InstrumentError):
                    self.check()
        finally:
            self.is_commanded_on = False
            self._turn_off()
            with suppress(TransientError):  # verify again, because a third-party driver may confirm wrongly
                if self.is_on():
                    raise InstrumentError(f"{type(self).__name__}: it is still on after it was turned off")

    @abstractmethod
    def is_on(self) -> bool: ...

    def check(self) -> None:
        """Raise InstrumentError, naming the cause, unless the laser is emitting as commanded."""
        if self._trip_cause:
            raise TrippedError(self._trip_cause)
        problems = self.get_problems()
        if not problems and self.is_on():
            return
        cause = "; ".join(problems) or "its output has been turned off, by hand or by an interlock"
        message = f"{type(self).__name__}: {cause}"
        raise self._record_trip(message) if self.is_commanded_on else InstrumentError(message)

    def _turn_on_or_trip(self) -> float:
        """Turn the laser on. A protection trip while the laser was off is detected only when `_turn_on` fails."""
        try:
            return self._turn_on()
        except TransientError, StoppedError:
            raise
        except InstrumentError as error:
            if self.get_problems():
                raise self._record_trip(str(error)) from error
            raise

    def _apply_ramp_step(self, power_mw: float) -> None:
        self._set_power_mw(power_mw)
        self.commanded_mw = power_mw

    def _record_trip(self, cause: str) -> TrippedError:
        self._trip_cause = cause
        return TrippedError(cause)

    @abstractmethod
    def _turn_off(self) -> None:
        """Turn the output off, and raise unless it is confirmed."""

    @abstractmethod
    def _turn_on(self) -> float:
        """Turn the laser on if it is off, and return its present setpoint in milliwatts."""

    @abstractmethod
    def _set_power_mw(self, power_mw: float) -> None: ...
