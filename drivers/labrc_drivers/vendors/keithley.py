"""Keithley 2400 and 2450 source meters as a bias source, tested only against an emulator.

The commands are those of PyMeasure's and QCoDeS's drivers. The 2450 stores remote sense per measure function, and which of
them regulates the source is unconfirmed, so the driver checks and disables all three.
"""

from pydantic import Field

from labrc_drivers.errors import InstrumentError
from labrc_drivers.roles import BiasConfig, BiasSource
from labrc_drivers.text_instrument import ScpiInstrument, TextInstrument

_OVER_RANGE_FACTOR = 1.05


class KeithleyConfig(BiasConfig):
    min_v: float = Field(ge=-21, le=0)
    max_v: float = Field(ge=0, le=21)
    max_current_a: float = Field(0.01, ge=1e-6, le=1)


class Keithley2400(ScpiInstrument, BiasSource):
    Config = KeithleyConfig
    models: tuple[str, ...] = ("MODEL2400", "MODEL2401")
    limit_command = ":SENS:CURR:PROT"
    # with auto-clear, the output is on only during a measurement
    setup_commands: tuple[str, ...] = (":SOUR:CLE:AUTO 0",)
    remote_sense_commands: tuple[str, ...] = (":SYST:RSEN",)

    def setpoint_v(self) -> float:
        return self.ask_number(":SOUR:VOLT?") if self._is_on() else 0.0

    def get_problems(self) -> list[str]:
        """Return the problems that can only be corrected with the output off.

        Changing its function, range or sense mode would cause a voltage step.
        """
        if not self._is_on():
            return []
        if self._is_four_wire():
            return ["its output is on in four-wire mode, where an open sense lead drives it past max_v: turn it off"]
        if self.ask(":SOUR:FUNC?") != "VOLT" or not self._has_sufficient_range():
            return [
                f"it is on, but not on a voltage range that reaches {self._required_range_v:g} V: turn it off first"
            ]
        return []

    def get_notes(self) -> list[str]:
        notes = super().get_notes()
        if not self._is_on() and self._is_four_wire():
            notes.append("it is in four-wire mode: labrc selects two-wire mode before it turns the output on")
        return notes

    def _is_four_wire(self) -> bool:
        return any(self.ask_number(f"{command}?") for command in self.remote_sense_commands)

    def _disable_remote_sense(self) -> None:
        """Select two-wire mode and read it back. `:SOUR:VOLT?` would not reveal an open sense lead."""
        self.command(*(f"{command} 0" for command in self.remote_sense_commands))
        for command in self.remote_sense_commands:
            self.confirm(f"{command}?", 0)

    @property
    def _required_range_v(self) -> float:
        return max(self.config.max_v, -self.config.min_v)

    def _has_sufficient_range(self) -> bool:
        is_autoranging = self.ask_number(":SOUR:VOLT:RANG:AUTO?")
        return (
            bool(is_autoranging) or _OVER_RANGE_FACTOR * self.ask_number(":SOUR:VOLT:RANG?") >= self._required_range_v
        )

    def _is_on(self) -> bool:
        return self.ask_number(":OUTP?") == 1

    def _turn_on(self) -> float:
        self.raise_problems()
        if self._is_on():
            return self.ask_number(":SOUR:VOLT?")
        limit_setting = f"{self.limit_command} {self.config.max_current_a:g}"
        self.command(
            ":SOUR:FUNC VOLT",
            ":SOUR:VOLT 0",
            f":SOUR:VOLT:RANG {self._required_range_v:g}",
            limit_setting,
            *self.setup_commands,
        )
        self._disable_remote_sense()
        self.command(":OUTP 1")
        return 0.0

    def _set_level_v(self, bias_v: float) -> None:
        self.command(f":SOUR:VOLT {bias_v:.6f}")


class Keithley2450(Keithley2400):
    models = ("MODEL2450",)
    limit_command = ":SOUR:VOLT:ILIM"
    setup_commands = ()
    remote_sense_commands = (":SENS:CURR:RSEN", ":SENS:VOLT:RSEN", ":SENS:RES:RSEN")

    def connect(self) -> None:
        TextInstrument.connect(self)
        command_set = self.ask("*LANG?")
        if command_set != "SCPI":  # in other command sets even the error queue cannot be read
            raise InstrumentError(
                f"{self.name} uses the {command_set} command set: choose the SCPI command set in its system settings"
            )
        self.drain_inherited_errors()
