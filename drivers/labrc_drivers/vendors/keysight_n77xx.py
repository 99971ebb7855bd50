"""Keysight N7711A tunable laser, N776xA attenuator and N7731A fibre switch, tested only against an emulator."""

from functools import cached_property

from pydantic import Field

from labrc_drivers.clock import wait_until
from labrc_drivers.errors import InstrumentError
from labrc_drivers.roles import Attenuator, AttenuatorConfig, Laser, LaserConfig, Switch
from labrc_drivers.text_instrument import ScpiInstrument

_SETTLING_TIMEOUT_S = 60.0


class _N77xxInstrument(ScpiInstrument):
    def send_and_wait(self, *commands: str) -> None:
        """Send `commands` and poll *OPC? until they complete, because that query does not block on these instruments."""
        self.command(*commands)
        if not wait_until(self.clock, lambda: self.ask_number("*OPC?") == 1, _SETTLING_TIMEOUT_S):
            raise InstrumentError(f"{self.name} is still busy {_SETTLING_TIMEOUT_S:g} s after {commands[-1]!r}")


class N7711AConfig(LaserConfig):
    wavelength_nm: float | None = Field(None, gt=1000, lt=2000)
    brillouin_linewidth_hz: float | None = Field(None, gt=0)


class N7711A(_N77xxInstrument, Laser):
    Config = N7711AConfig
    models = ("N7711A", "N7714A")

    def is_on(self) -> bool:
        return self.ask_number("SOUR1:POW:STAT?") == 1

    def get_power_range_mw(self) -> tuple[float, float]:
        return self._instrument_range_mw[0], min(self._instrument_range_mw[1], self.config.max_power_mw)

    def get_problems(self) -> list[str]:
        min_mw, max_mw = self.get_power_range_mw()
        if min_mw > max_mw:
            return [f"its lowest power, {min_mw:.3g} mW, is above max_power_mw: increase max_power_mw"]
        return []

    @cached_property
    def _instrument_range_mw(self) -> tuple[float, float]:
        # The range is narrowed by 1e-5 mW, so that a rounded setpoint is never outside it.
        return self._query_power_mw("SOUR1:POW? MIN") + 1e-5, self._query_power_mw("SOUR1:POW? MAX") - 1e-5

    def _query_power_mw(self, query: str) -> float:
        power_reading = self.ask_number(query)
        return 1e3 * power_reading if self.ask_number("SOUR1:POW:UNIT?") else 10 ** (power_reading / 10)

    def _turn_on(self) -> float:
        if not self.is_on():
            if self.config.wavelength_nm:
                self.send_and_wait("SOUR1:WAV:AUTO 1", f"SOUR1:WAV {self.config.wavelength_nm:.4f}NM")
            if self.config.brillouin_linewidth_hz:  # the suppression has no effect without a linewidth
                self.send_and_wait(f"SOUR1:MODU:INT:SBSC {self.config.brillouin_linewidth_hz:.0f}", "SOUR1:MODU:INT 1")
            self.send_and_wait("SOUR1:POW MIN")
            self.send_and_wait("SOUR1:POW:STAT 1")
        return self._query_power_mw("SOUR1:POW?")

    def _turn_off(self) -> None:
        self.turn_off("SOUR1:POW:STAT 0", "SOUR1:POW:STAT?")

    def _set_power_mw(self, power_mw: float) -> None:
        self.send_and_wait(f"SOUR1:POW {power_mw:.6f}MW")


class N776xAConfig(AttenuatorConfig):
    max_db: float = Field(30.0, le=45)
    wavelength_nm: float | None = Field(None, gt=800, lt=1700)
    channel: int = Field(1, ge=1, le=8)


class N776xA(_N77xxInstrument, Attenuator):
    """An N776xA attenuator, from the N77xx programming guide. Whether *OPC? waits for its filter is unconfirmed."""

    Config = N776xAConfig
    models = ("N776", "N775")

    def is_on(self) -> bool:
        return self.ask_number(f":OUTP{self.config.channel}:STAT?") == 1

    def _turn_on(self) -> float:
        input_prefix = f":INP{self.config.channel}"
        output_prefix = f":OUTP{self.config.channel}"
        if not self.is_commanded_on:
            # An offset would be subtracted from every attenuation, and power control would move the filter.
            self._turn_off()
            self.send_and_wait(f"{output_prefix}:POW:CONTR 0", f"{input_prefix}:OFFS 0")
            if self.config.wavelength_nm:
                self.send_and_wait(f"{input_prefix}:WAV {self.config.wavelength_nm:.3f}NM")
            self._set_attenuation_db(self.config.max_db)
            self.send_and_wait(f"{output_prefix}:STAT 1")
        return self.ask_number(f"{input_prefix}:ATT?")

    def _turn_off(self) -> None:
        self.turn_off(f":OUTP{self.config.channel}:STAT 0", f":OUTP{self.config.channel}:STAT?")

    def _set_attenuation_db(self, attenuation_db: float) -> None:
        self.send_and_wait(f":INP{self.config.channel}:ATT {attenuation_db:.3f}")


class N7731A(_N77xxInstrument, Switch):
    """An N7731A switch. States 1 and 2 are those ports of its first switch."""

    models = ("N773",)

    def state(self) -> int:
        reply = self.ask(":ROUT1?")
        port = reply.partition(";")[0].partition(",")[2]  # a 2×2 switch answers A,2;B,1
        if not port.isdecimal():
            raise InstrumentError(f"{self.name} answered ':ROUT1?' with {reply!r}, which is not a route")
        return int(port)

    def _set_state(self, state: int) -> None:
        self.send_and_wait(f":ROUT1 A,{state}")
