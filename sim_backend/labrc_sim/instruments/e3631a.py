"""Keysight E3631A supply on RS-232. Its +25 V output is wired to the modulator's bias port."""

from dataclasses import dataclass

from labrc_sim.instruments.device import Reply
from labrc_sim.instruments.scpi import ChoiceParser, NumberParser, ScpiDevice, ScpiError, parse_boolean
from labrc_sim.optics.plant import Plant

# Each output has a minimum voltage, a maximum voltage and a maximum current.
_OUTPUTS = {"P6V": (0, 6.18, 5.15), "P25V": (0, 25.75, 1.03), "N25V": (-25.75, 0, 1.03)}
_RESOLUTION_V = 0.0015
_OFF_V = -0.3  # the output voltage while the output is disabled
_FALL_TIME_S = 0.4  # with no load, for a step of any size
_INPUT_BUFFER_BYTES = 110
_DEVICE_CLEAR = "\x03"


@dataclass
class _Output:
    volts: float
    amperes: float


class E3631A(ScpiDevice):
    driver = "e3631a"
    identity = "HEWLETT-PACKARD,E3631A,0,2.1-5.0-1.0"
    is_serial = True
    reply_time_s = 0.05

    def __init__(self, plant: Plant) -> None:
        self.is_remote = False
        self.is_handshake_blocked = False  # true if the serial handshake is blocked by an unread reply
        self._transition = (0.0, _OFF_V, _OFF_V)  # (start time, initial voltage, final voltage)
        super().__init__(plant)
        # The quirk selects the terminator that is unusual for this model.
        self.terminator = b"\n" if self.quirks.crlf_replies else b"\r\n"
        plant.pre_acquisition_hooks.append(self._update_bias)

    def get_rig_settings(self) -> dict[str, float | int | str]:
        return {"output": "P25V", "min_v": 0.0, "max_v": min(2 * self.plant.bench.bias_limit_v, 25.0)}

    def execute_message(self, message: str, payload: bytes | None) -> Reply | None:
        self._update_bias()
        if _DEVICE_CLEAR in message:
            self.is_handshake_blocked = False
            message = message.rpartition(_DEVICE_CLEAR)[2]
        if self.is_handshake_blocked:
            return None
        if len(message) > _INPUT_BUFFER_BYTES:
            self.queue_error(ScpiError(521, "Input buffer overflow"))
        elif not self.is_remote and not message.upper().lstrip(":").startswith(("SYST:REM", "SYSTEM:REM")):
            self.queue_error(ScpiError(550, "Command not allowed in local"))
        else:
            return super().execute_message(message, payload)
        return None

    def define_commands(self) -> None:
        self.add_command(":SYSTem:REMote", lambda: setattr(self, "is_remote", True))
        self.add_command(":SYSTem:LOCal", lambda: setattr(self, "is_remote", False))
        self.add_setting(":INSTrument[:SELect]", "selected", ChoiceParser(*_OUTPUTS))
        self.add_command(
            ":INSTrument:NSELect", lambda n: setattr(self, "selected", list(_OUTPUTS)[int(n) - 1]), NumberParser(1, 3)
        )
        self.add_command(":INSTrument:NSELect?", lambda: 1 + list(_OUTPUTS).index(self.selected))
        self.add_command("[:SOURce]:VOLTage[:LEVel]", self._set_volts, str)
        self.add_command("[:SOURce]:VOLTage[:LEVel]?", lambda: self.outputs[self.selected].volts)
        self.add_command("[:SOURce]:CURRent[:LEVel]", self._set_amperes, str)
        self.add_command("[:SOURce]:CURRent[:LEVel]?", lambda: self.outputs[self.selected].amperes)
        self.add_command(":APPLy", self._apply_settings, ChoiceParser(*_OUTPUTS), str, str, optional_count=2)
        self.add_command(":APPLy?", self._format_settings, ChoiceParser(*_OUTPUTS), optional_count=1)
        self.add_command(":MEASure[:VOLTage][:DC]?", self._measure_voltage)
        self.add_command(":MEASure:CURRent[:DC]?", lambda: 0.0)
        self.add_setting(":OUTPut[:STATe]", "output", parse_boolean)
        self.add_setting(":OUTPut:TRACk[:STATe]", "is_tracking", parse_boolean)

    def reset_settings(self) -> None:
        self.outputs = {output_name: _Output(0.0, float(int(limits[2]))) for output_name, limits in _OUTPUTS.items()}
        self.selected = "P6V"
        self.output = False
        self.is_tracking = False

    def format_number(self, value: float) -> str:
        return f"{value:+.8E}"

    def update_plant(self) -> None:
        target_v = round(self.outputs["P25V"].volts / _RESOLUTION_V) * _RESOLUTION_V if self.output else _OFF_V
        if target_v != self._transition[2]:
            self._transition = (self.clock.now(), max(self.plant.bias_v, target_v), target_v)
        self._update_bias()

    def _update_bias(self) -> None:
        start_s, initial_v, final_v = self._transition
        self.plant.set_bias(final_v + (initial_v - final_v) * max(1 - (self.clock.now() - start_s) / _FALL_TIME_S, 0))

    def _set_volts(self, text: str) -> None:
        volts = self.outputs[self.selected].volts = float(NumberParser(*_OUTPUTS[self.selected][:2])(text))
        if self.is_tracking and self.selected != "P6V":
            self.outputs["P25V"].volts = abs(volts)
            self.outputs["N25V"].volts = -abs(volts)

    def _set_amperes(self, text: str) -> None:
        self.outputs[self.selected].amperes = float(NumberParser(0, _OUTPUTS[self.selected][2])(text))

    def _apply_settings(self, name: str, *settings: str) -> None:
        self.selected = name
        for setter, argument_text in zip((self._set_volts, self._set_amperes), settings, strict=False):
            setter(argument_text)

    def _format_settings(self, name: str | None = None) -> str:
        output = self.outputs[name or self.selected]
        return f'"{output.volts:.6f},{output.amperes:.6f}"'

    def _measure_voltage(self) -> float:
        return self.plant.bias_v if self.selected == "P25V" else self.outputs[self.selected].volts * self.output
