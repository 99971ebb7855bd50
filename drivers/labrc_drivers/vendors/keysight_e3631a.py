"""Keysight E3631A supply, on RS-232 or GPIB, tested only against an emulator."""

from contextlib import suppress
from typing import Literal, Self

from pydantic import Field, model_validator

from labrc_drivers.addresses import is_gpib
from labrc_drivers.errors import LinkError
from labrc_drivers.links.link import Link
from labrc_drivers.links.serial_port import SerialLink
from labrc_drivers.roles import BiasConfig, BiasSource
from labrc_drivers.text_instrument import ScpiInstrument

_OUTPUT_LIMITS_V = {"P6V": (0, 6.18), "P25V": (0, 25.75), "N25V": (-25.75, 0)}


class E3631AConfig(BiasConfig):
    output: Literal["P6V", "P25V", "N25V"] = "P25V"
    max_current_a: float = Field(0.01, ge=0.001, le=1)
    baud: Literal[300, 600, 1200, 2400, 4800, 9600] = 9600

    @model_validator(mode="after")
    def _validate_voltage_range(self) -> Self:
        min_output_v, max_output_v = _OUTPUT_LIMITS_V[self.output]
        if self.min_v < min_output_v or self.max_v > max_output_v:
            raise ValueError(
                f"the {self.output} output gives only {min_output_v} to {max_output_v} V, and none can cross zero"
            )
        return self


class E3631A(ScpiInstrument, BiasSource):
    Config = E3631AConfig
    models = ("E3631A",)

    def create_link(self) -> Link:
        if is_gpib(self.config.address):
            return super().create_link()
        # 0x03 clears a stuck handshake. On a serial line, SYST:REM must precede all commands; on GPIB it is an error.
        self.identity_query = "\x03SYST:REM\n*IDN?"
        config = self.config
        return SerialLink(self.name, config.address, config.timeout_s, baudrate=config.baud, stopbits=2, dsrdtr=True)

    def close(self) -> None:
        if self.identity and isinstance(self.link, SerialLink) and self.link.is_open:
            with suppress(LinkError):
                self.link.write("SYST:LOC")  # unlocks the front panel
        super().close()

    def command(self, *commands: str) -> None:
        """Send `commands` singly.

        pyserial has no DSR handshake on Linux, so only the error query protects the input buffer.
        """
        for command in commands:
            super().command(command)

    def setpoint_v(self) -> float:
        return self._query_setpoint_v(self.config.output) if self._is_on() else 0.0

    def get_problems(self) -> list[str]:
        problems = []
        if self.config.output != "P6V" and self.ask_number("OUTP:TRAC?"):
            problems.append("its 25 V outputs track each other: turn tracking off")
        if not self._is_on() and any(
            self._query_setpoint_v(output_name) for output_name in _OUTPUT_LIMITS_V if output_name != self.config.output
        ):
            problems.append("turning it on would power its other outputs too: set them to 0 V, or turn it on yourself")
        return problems

    def _is_on(self) -> bool:
        return self.ask_number("OUTP?") == 1

    def _query_setpoint_v(self, output: str) -> float:
        return self.ask_number(f"APPL? {output}", lambda reply: reply.strip('"').partition(",")[0])

    def _turn_on(self) -> float:
        self.raise_problems()
        if self._is_on():
            return self._query_setpoint_v(self.config.output)
        self._set_level_v(0.0)
        self.command("OUTP ON")
        return 0.0

    def _set_level_v(self, bias_v: float) -> None:
        self.command(f"APPL {self.config.output},{bias_v:.4f},{self.config.max_current_a:g}")

    def _wait_for_settling(self, is_falling: bool) -> None:
        self.clock.sleep(0.45 if is_falling else 0.03)  # a bias port is nearly no load, so the output discharges slowly
