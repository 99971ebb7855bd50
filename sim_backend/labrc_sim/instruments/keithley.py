"""Keithley 2400 and 2450 source meters, wired to the modulator's bias port.

The sense leads are not connected, so in four-wire mode the unit measures 0 V and drives its output to the rail.
"""

import math
from functools import partial
from typing import Any

from labrc_sim.instruments.scpi import ChoiceParser, NumberParser, OutOfRangeError, ScpiDevice, ScpiError, parse_boolean

_RANGES_V = (0.2, 2.0, 20.0, 200.0)
_OVERRANGE_FACTOR = 1.05
_BIAS_PORT_OHM = 1e6
_RAIL_V = 21.0
_MEASURE_FUNCTIONS = ("CURRent", "VOLTage", "RESistance")
_parse_measure_function = ChoiceParser(*_MEASURE_FUNCTIONS)


class Keithley2400(ScpiDevice):
    driver = "keithley2400"
    identity = "KEITHLEY INSTRUMENTS INC.,MODEL 2400,{serial},C30   Mar 17 2006 09:29:29/A02  /K/J"
    no_error_reply = '0,"No error"'
    error_queue_length = 10
    reply_time_s = 0.01

    def get_rig_settings(self) -> dict[str, float | int | str]:
        return {"min_v": -self.plant.bench.bias_limit_v, "max_v": self.plant.bench.bias_limit_v}

    def define_commands(self) -> None:
        self.add_setting(":SOURce:FUNCtion[:MODE]", "function", ChoiceParser("VOLTage", "CURRent"))
        self.add_setting(":SOURce:VOLTage[:LEVel]", "level_v", NumberParser(), self._set_level)
        self.add_setting(":SOURce:VOLTage:RANGe", "range_v", NumberParser(-210, 210), self._set_range)
        self.add_setting(":SOURce:VOLTage:RANGe:AUTO", "is_autoranging", parse_boolean)
        self.add_setting(":SOURce:CURRent[:LEVel]", "level_a", NumberParser(-1.05, 1.05))
        self.add_setting(":OUTPut[:STATe]", "output", parse_boolean)
        self.define_model_commands()

    def define_model_commands(self) -> None:
        self.add_setting(":SENSe:CURRent:PROTection", "limit_a", NumberParser(1e-9, 1.05))
        self.add_setting(":SOURce:CLEar:AUTO", "is_auto_off_enabled", parse_boolean)
        self.add_setting(":SYSTem:RSENse", "is_four_wire", parse_boolean)

    def reset_settings(self) -> None:
        self.function = "VOLT"
        self.level_v = self.level_a = 0.0
        self.range_v = 20.0
        self.is_autoranging = True
        self.limit_a = 105e-6
        self.output = False
        self.is_auto_off_enabled = False  # if true, the output is on only during a measurement
        self.is_four_wire = False

    def format_number(self, value: float) -> str:
        return f"{value:+.6E}"

    def update_plant(self) -> None:
        volts = self.level_v
        if self.function != "VOLT":
            volts = max(-_RAIL_V, min(self.level_a * _BIAS_PORT_OHM, _RAIL_V))
        elif self.is_four_wire and volts:
            volts = math.copysign(max(_RAIL_V, abs(volts)), volts)
        self.plant.set_bias(volts * (self.output and not self.is_auto_off_enabled))

    def _set_range(self, requested_v: float) -> None:
        self.range_v = next(range_v for range_v in _RANGES_V if _OVERRANGE_FACTOR * range_v >= abs(requested_v))
        self.is_autoranging = False
        self.level_v = max(-_OVERRANGE_FACTOR * self.range_v, min(self.level_v, _OVERRANGE_FACTOR * self.range_v))

    def _set_level(self, level_v: float) -> None:
        if abs(level_v) > _OVERRANGE_FACTOR * (_RANGES_V[-1] if self.is_autoranging else self.range_v):
            raise OutOfRangeError()
        if self.is_autoranging:
            self.range_v = next(range_v for range_v in _RANGES_V if _OVERRANGE_FACTOR * range_v >= abs(level_v))
        self.level_v = level_v


class Keithley2450(Keithley2400):
    driver = "keithley2450"
    identity = "KEITHLEY INSTRUMENTS,MODEL 2450,{serial},1.7.12b"
    no_error_reply = '0,"No error;0;0 0"'
    language = "SCPI"

    def define_model_commands(self) -> None:
        self.add_setting(":SOURce:VOLTage:ILIMit", "limit_a", NumberParser(1e-9, 1.05))
        self.add_command("*LANG?", lambda: self.language)
        self.add_command(":SENSe:FUNCtion", self._set_measure_function, str)
        for keyword in _MEASURE_FUNCTIONS:
            measure_function = _parse_measure_function(keyword)
            self.add_command(
                f":SENSe:{keyword}:RSENse", partial(self._set_remote_sense, measure_function), parse_boolean
            )
            self.add_command(f":SENSe:{keyword}:RSENse?", partial(self._get_remote_sense, measure_function))

    def reset_settings(self) -> None:
        super().reset_settings()
        self.measure_function = "CURR"
        self.remote_sense: dict[str, bool] = {}  # keyed by measure function

    def update_plant(self) -> None:
        measure_function = self.measure_function if self.quirks.bias_sense_follows_measure_function else "CURR"
        self.is_four_wire = self._get_remote_sense(measure_function)
        super().update_plant()

    def _set_measure_function(self, quoted_name: str) -> None:
        self.measure_function = _parse_measure_function(quoted_name.strip("\"'"))

    def _get_remote_sense(self, measure_function: str) -> bool:
        return self.remote_sense.get(measure_function, False)

    def _set_remote_sense(self, measure_function: str, is_enabled: bool) -> None:
        self.remote_sense[measure_function] = is_enabled

    def _execute_command(self, header: str, arguments: str, payload: bytes | None) -> Any:
        if self.language != "SCPI" and not header.startswith("*"):
            raise ScpiError(-285, "TSP Syntax error")
        return super()._execute_command(header, arguments, payload)
