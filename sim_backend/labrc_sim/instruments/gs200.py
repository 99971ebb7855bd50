"""Yokogawa GS200 DC source, wired to the modulator's bias port."""

from labrc_sim.instruments.scpi import (
    ChoiceParser,
    NumberParser,
    OutOfRangeError,
    ScpiDevice,
    SettingsConflictError,
    parse_boolean,
)

# For each source function, this maps each range to its maximum level.
_RANGES = {
    "VOLT": {0.01: 0.012, 0.1: 0.12, 1.0: 1.2, 10.0: 12.0, 30.0: 32.0},
    "CURR": {0.001: 0.0012, 0.01: 0.012, 0.1: 0.12, 0.2: 0.2},
}
_BIAS_PORT_OHM = 1e6


class GS200(ScpiDevice):
    driver = "gs200"
    identity = "YOKOGAWA,GS210,{serial},2.02"
    no_error_reply = '0,"No error"'
    reply_time_s = 0.01

    def get_rig_settings(self) -> dict[str, float | int | str]:
        return {"min_v": -self.plant.bench.bias_limit_v, "max_v": self.plant.bench.bias_limit_v}

    def define_commands(self) -> None:
        self.add_setting(":SOURce:FUNCtion", "function", ChoiceParser("VOLTage", "CURRent"), self._set_function)
        self.add_setting(":SOURce:RANGe", "range", NumberParser(0, 30), self._set_range)
        self.add_setting(":SOURce:LEVel[:FIX]", "level", NumberParser(), self._set_level)
        self.add_command(":SOURce:LEVel:AUTO", self._set_level_and_range, NumberParser(-32, 32))
        self.add_setting(":SOURce:PROTection:CURRent", "limit_a", NumberParser(0.001, 0.2))
        self.add_setting(":SOURce:PROTection:VOLTage", "limit_v", NumberParser(1, 30))
        self.add_setting(":OUTPut[:STATe]", "output", parse_boolean)
        self.add_command("*OPT?", lambda: "NONE")  # the measurement option is not installed
        self.add_command(":PROGram:EDIT:STARt", lambda: setattr(self, "is_editing", True))
        self.add_command(":PROGram:EDIT:END", lambda: setattr(self, "is_editing", False))
        self.add_setting(":PROGram:INTerval", "interval_s", NumberParser(0.1, 3600))
        self.add_setting(":PROGram:SLOPe", "slope_s", NumberParser(0, 3600))
        self.add_setting(":PROGram:REPeat", "repeat", parse_boolean)
        self.add_command(":PROGram:RUN", self._run_program)

    def reset_settings(self) -> None:
        self.function = "VOLT"
        self.range = 10.0
        self.level = 0.0
        self.output = False
        self.limit_a = 0.2
        self.limit_v = 30.0
        self.is_editing = False
        self.programmed_level = 0.0
        self.interval_s = 1.0
        self.slope_s = 0.0
        self.repeat = True

    def format_number(self, value: float) -> str:
        return (
            f"{value:.6g}E0" if abs(value) >= 1 or value == 0 else f"{value * 1e3:.4f}".rstrip("0").rstrip(".") + "E-3"
        )

    def update_plant(self) -> None:
        volts = self.level
        if self.function == "CURR":  # a current source drives an open port to its voltage limit
            volts = max(-self.limit_v, min(self.level * _BIAS_PORT_OHM, self.limit_v))
        self.plant.set_bias(volts * self.output)

    def _set_function(self, function: str) -> None:
        if function != self.function:
            self.function = function
            self.level = 0.0
            self.range = 10.0 if function == "VOLT" else 0.01
            self.output &= not self.quirks.bias_function_change_turns_off

    def _set_range(self, requested_range: float) -> None:
        sufficient_ranges = [
            range_setting for range_setting in _RANGES[self.function] if range_setting >= requested_range
        ]
        if not sufficient_ranges:
            raise OutOfRangeError()
        self.range = sufficient_ranges[0]
        if abs(self.level) > _RANGES[self.function][self.range]:
            self.level = 0.0

    def _set_level(self, level: float) -> None:
        if abs(level) > _RANGES[self.function][self.range]:
            raise OutOfRangeError()
        setattr(self, "programmed_level" if self.is_editing else "level", level)

    def _set_level_and_range(self, level: float) -> None:
        max_level_by_range = _RANGES[self.function]
        self._set_range(
            next(
                (
                    range_setting
                    for range_setting in max_level_by_range
                    if max_level_by_range[range_setting] >= abs(level)
                ),
                abs(level),
            )
        )
        self._set_level(level)

    def _run_program(self) -> None:
        if not self.output:
            raise SettingsConflictError()
        self.level = self.programmed_level  # only the final level of the ramp is modelled
