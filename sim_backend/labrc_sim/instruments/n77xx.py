"""Keysight N7711A laser, N7761A attenuator and N7731A switch.

Their *OPC? does not block, and their replies end in CR LF.
"""

import math
import re

from labrc_sim.instruments.scpi import (
    ChoiceParser,
    NumberParser,
    OutOfRangeError,
    ScpiDevice,
    ScpiError,
    SettingsConflictError,
    parse_boolean,
)
from labrc_sim.optics.plant import Plant

_MIN_POWER_W = 10**0.55 / 1e3
_MAX_POWER_W = 10**1.55 / 1e3
_WAVELENGTH_RANGE_M = (1527.6e-9, 1565.5e-9)
_TURN_ON_DELAY_S = 4.0
_SETTLING_TIME_S = 0.03


def _parse_quantity(text: str, allowed_units: tuple[str, ...]) -> tuple[float, str]:
    quantity_match = re.fullmatch(rf"(.*?)\s*({'|'.join(allowed_units)}|)", text.upper())
    assert quantity_match
    return NumberParser()(quantity_match[1]), quantity_match[2]


class _LightwaveDevice(ScpiDevice):
    error_queue_length = 30

    def __init__(self, plant: Plant) -> None:
        self._completion_time_s = 0.0
        super().__init__(plant)
        self.terminator = b"\r\n"

    def reset_settings(self) -> None:
        self.errors.clear()

    def query_operation_complete(self) -> str:
        return str(int(self.clock.now() >= self._completion_time_s))

    def format_number(self, value: float) -> str:
        mantissa, exponent = f"{value:+.8E}".split("E")
        return f"{mantissa}E{int(exponent):+04d}"


class N7711A(_LightwaveDevice):
    driver = "n7711a"
    identity = "Keysight Technologies,N7711A,{serial},V1.70"

    def get_rig_settings(self) -> dict[str, float | int | str]:
        return {"max_power_mw": self.plant.bench.max_power_mw}

    def define_commands(self) -> None:
        self.plant.interlock_listeners.append(self.trip_protection)
        source_prefix = "[:SOURce[1]]"
        self.add_command(
            source_prefix + ":POWer:UNIT",
            lambda unit: setattr(self, "is_unit_watts", unit in "W1"),
            ChoiceParser("DBM", "W", "0", "1"),
        )
        self.add_command(source_prefix + ":POWer:UNIT?", lambda: "+1" if self.is_unit_watts else "0")
        self.add_command(source_prefix + ":POWer[:LEVel]", self._set_power, str)
        self.add_command(
            source_prefix + ":POWer[:LEVel]?",
            self._get_power,
            NumberParser(_MIN_POWER_W, _MAX_POWER_W),
            optional_count=1,
        )
        self.add_setting(source_prefix + ":POWer:STATe", "output", parse_boolean, self._set_output)
        self.add_setting(":OUTPut[1][:STATe]", "output", parse_boolean, self._set_output)
        self.add_setting(source_prefix + ":WAVelength:AUTO", "is_wavelength_auto", parse_boolean)
        self.add_command(source_prefix + ":WAVelength", self._set_wavelength, str)
        self.add_command(
            source_prefix + ":WAVelength?",
            lambda bound=None: bound or self.wavelength_m,
            NumberParser(*_WAVELENGTH_RANGE_M),
            optional_count=1,
        )
        self.add_setting(source_prefix + ":MODUlation:INTernal", "is_modulated", parse_boolean)
        self.add_command(
            source_prefix + ":MODUlation:INTernal:SBSControl",
            lambda hz: setattr(self, "linewidth_hz", hz),
            NumberParser(0, 1e9),
        )
        self.add_command(source_prefix + ":MODUlation:INTernal:SBSControl?", lambda: self.linewidth_hz)

    def reset_settings(self) -> None:
        super().reset_settings()
        self.output = False
        self.is_unit_watts = False
        self.power_w = 0.02
        self.wavelength_m = 1550e-9
        self.is_wavelength_auto = False
        self.is_modulated = False
        self.linewidth_hz = 0.0
        self._emission_start_s = 0.0

    def trip_protection(self) -> None:
        """Turn the output off, as the instrument does when its interlock opens."""
        with self.plant.lock:
            self.output = False
            self.update_plant()

    def update_plant(self) -> None:
        self.plant.set_laser(1e3 * self.power_w * self.output, self._emission_start_s)

    def _set_output(self, is_enabled: bool) -> None:
        if is_enabled and not self.output:
            self._completion_time_s = self._emission_start_s = self.clock.now() + _TURN_ON_DELAY_S
        self.output = is_enabled

    def _get_power(self, bound_w: float | None = None) -> float:
        power_w = bound_w or self.power_w
        return power_w if self.is_unit_watts else 10 * math.log10(1e3 * power_w)

    def _set_power(self, text: str) -> None:
        if text.upper() in ("MIN", "MAX"):
            power_w = NumberParser(_MIN_POWER_W, _MAX_POWER_W)(text)
        else:
            value, unit = _parse_quantity(text, ("DBM", "MW", "UW", "W"))
            unit = unit or ("W" if self.is_unit_watts else "DBM")
            power_w = (
                10 ** (min(value, 99) / 10) / 1e3 if unit == "DBM" else value * {"W": 1, "MW": 1e-3, "UW": 1e-6}[unit]
            )
        if not _MIN_POWER_W * (1 - 1e-7) <= power_w <= _MAX_POWER_W * (1 + 1e-7):
            raise OutOfRangeError()
        self.power_w = power_w
        self._completion_time_s = max(self._completion_time_s, self.clock.now() + _SETTLING_TIME_S)

    def _set_wavelength(self, text: str) -> None:
        value, unit = _parse_quantity(text, ("NM",))
        if not self.is_wavelength_auto:
            raise SettingsConflictError()
        self.wavelength_m = NumberParser(*_WAVELENGTH_RANGE_M)(repr(value * (1e-9 if unit else 1)))


class N7761A(_LightwaveDevice):
    """An attenuator whose attenuation setting is the filter's attenuation plus an offset.

    Power control is modelled as zero filter attenuation.
    """

    driver = "n776xa"
    identity = "Keysight Technologies,N7761A,{serial},V1.13.1"

    def get_rig_settings(self) -> dict[str, float | int | str]:
        return {
            "min_db": 0.0,
            **({} if self.plant.bench.instruments.laser != "none" else {"input_mw": self.plant.bench.max_power_mw}),
        }

    def define_commands(self) -> None:
        self.add_command(":INPut[1]:ATTenuation", self._set_attenuation, str)
        self.add_command(":INPut[1]:ATTenuation?", lambda: self.filter_db + self.offset_db)
        self.add_setting(":INPut[1]:OFFSet", "offset_db", NumberParser(-200, 200))
        self.add_command(":INPut[1]:WAVelength", self._set_wavelength, str)
        self.add_command(":INPut[1]:WAVelength?", lambda: self.wavelength_m)
        self.add_setting(":OUTPut[1]:POWer:CONTRol", "controls_power", parse_boolean)
        self.add_setting(":OUTPut[1][:STATe]", "is_open", parse_boolean)

    def reset_settings(self) -> None:
        super().reset_settings()
        self.filter_db = self.offset_db = 0.0
        self.wavelength_m = 1550e-9
        self.controls_power = self.is_open = False

    def update_plant(self) -> None:
        self.plant.set_attenuator(self.is_open * (1.0 if self.controls_power else 10 ** (-self.filter_db / 10)))

    def _set_attenuation(self, text: str) -> None:
        filter_db = round(_parse_quantity(text, ("DB",))[0] - self.offset_db, 2)
        if not 0 <= filter_db <= 45:
            raise OutOfRangeError()
        self._completion_time_s = self.clock.now() + _SETTLING_TIME_S
        self.filter_db = filter_db

    def _set_wavelength(self, text: str) -> None:
        value, unit = _parse_quantity(text, ("NM",))
        self.wavelength_m = NumberParser(1260e-9, 1640e-9)(repr(value * (1e-9 if unit else 1)))


class N7731A(_LightwaveDevice):
    """A 1×4 switch. Ports 1 and 2 are the plant's two switch states, and the other ports are unconnected."""

    driver = "n7731a"
    identity = "Keysight Technologies,N7731A,{serial},V1.12"

    def define_commands(self) -> None:
        self.add_command(":ROUTe[1]", self._set_route, ChoiceParser("A"), NumberParser(1, 4))
        self.add_command(":ROUTe[1]?", self._format_routes)
        self.add_command(":ROUTe[1]:CONFig?", lambda: "A,A;1,4")
        self.add_command("*OPT?", lambda: "N7731A,N7731A")

    def _format_routes(self) -> str:
        switch_state = self.plant.switch_state
        return f"A,{switch_state};B,{3 - switch_state}" if self.quirks.switch_answers_as_2x2 else f"A,{switch_state}"

    def _set_route(self, input_port: str, output_port: float) -> None:
        if output_port % 1:
            raise ScpiError(-224, "Illegal parameter value")
        self.plant.switch_state = int(output_port)
        self._completion_time_s = self.clock.now() + 0.02
