"""Yokogawa GS200 DC source, tested only against an emulator."""

from pydantic import Field

from labrc_drivers.roles import BiasConfig, BiasSource
from labrc_drivers.text_instrument import ScpiInstrument

_OUTPUT_LIMITS_V = {1.0: 1.2, 10.0: 12.0, 30.0: 32.0}  # range -> maximum output


class GS200Config(BiasConfig):
    min_v: float = Field(ge=-32, le=0)
    max_v: float = Field(ge=0, le=32)
    max_current_a: float = Field(0.01, ge=0.001, le=0.2)


class GS200(ScpiInstrument, BiasSource):
    Config = GS200Config
    models = ("GS210", "GS211")

    def setpoint_v(self) -> float:
        return self.ask_number(":SOUR:LEV?") if self._is_on() else 0.0

    def _is_on(self) -> bool:
        return self.ask_number(":OUTP?") == 1

    def get_problems(self) -> list[str]:
        """Return problems that need the output off: changing its function or range would cause a voltage step."""
        if self._is_on() and (
            self.ask(":SOUR:FUNC?") != "VOLT"
            or _OUTPUT_LIMITS_V.get(self.ask_number(":SOUR:RANG?"), 0) < self._required_range_v
        ):
            return [
                f"it is on, but not on a voltage range that reaches {self._required_range_v:g} V: turn it off first"
            ]
        return []

    @property
    def _required_range_v(self) -> float:
        return max(self.config.max_v, -self.config.min_v)

    def _turn_on(self) -> float:
        self.raise_problems()
        if self._is_on():
            return self.ask_number(":SOUR:LEV?")
        range_v = next(
            nominal_v for nominal_v, max_output_v in _OUTPUT_LIMITS_V.items() if max_output_v >= self._required_range_v
        )
        limit_setting = f":SOUR:PROT:CURR {self.config.max_current_a:g}"
        self.command(":SOUR:FUNC VOLT", ":SOUR:LEV 0", f":SOUR:RANG {range_v:g}", limit_setting)
        self.command(":OUTP 1")
        return 0.0

    def _set_level_v(self, bias_v: float) -> None:
        self.command(f":SOUR:LEV {bias_v:.6f}")
