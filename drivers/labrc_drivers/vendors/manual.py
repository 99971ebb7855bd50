"""A laser, a bias source and a switch that the operator sets manually when prompted."""

import sys
from typing import Any

from pydantic import Field

from labrc_drivers.clock import Clock
from labrc_drivers.driver import Driver
from labrc_drivers.errors import InstrumentError
from labrc_drivers.roles import BiasConfig, BiasSource, Config, Laser, LaserConfig, Switch

_SINGLE_STEP_RAMP_RATE = 1e9  # the operator ramps manually


class _ManualDriver(Driver):
    is_exclusive = False
    is_manual = True
    unwatchable_reason = "it is operated manually"

    def __init__(self, config: Any, clock: Clock) -> None:
        super().__init__(config, clock)
        self._value: float | None = None  # unknown until the operator has set it

    def connect(self) -> None:
        self.identity = f"manual,{self.config.address}"

    def close(self) -> None:
        pass

    def _prompt_operator(self, value: float, instruction: str) -> None:
        if value == self._value:
            return
        self._value = None
        print(f"\n{instruction}, then press Enter.", file=sys.stderr, flush=True)
        if not (sys.stdin and sys.stdin.readline()):
            raise InstrumentError(f"no input for the prompt {instruction!r}: a manual instrument needs a terminal")
        self._value = value


class ManualLaserConfig(LaserConfig):
    address: str = "laser"
    ramp_mw_per_s: float = Field(_SINGLE_STEP_RAMP_RATE, gt=0)


class ManualLaser(_ManualDriver, Laser):
    Config = ManualLaserConfig
    _OFF_VALUE = -1.0

    def is_on(self) -> bool:
        return self._value not in (None, self._OFF_VALUE)

    def _turn_on(self) -> float:
        return max(self._value or 0, 0)

    def _turn_off(self) -> None:
        self._prompt_operator(self._OFF_VALUE, "Turn the laser OFF")

    def _set_power_mw(self, power_mw: float) -> None:
        self._prompt_operator(round(power_mw, 2), f"Turn the laser on and ramp it slowly to {power_mw:.2f} mW")


class ManualBiasConfig(BiasConfig):
    address: str = "bias"
    ramp_v_per_s: float = Field(_SINGLE_STEP_RAMP_RATE, gt=0)


class ManualBias(_ManualDriver, BiasSource):
    Config = ManualBiasConfig

    def setpoint_v(self) -> float:
        return self._value or 0.0

    _turn_on = setpoint_v

    def _set_level_v(self, bias_v: float) -> None:
        self._prompt_operator(round(bias_v, 3), f"Set the bias to {bias_v:.3f} V without overshooting")


class ManualSwitchConfig(Config):
    address: str = "switch"


class ManualSwitch(_ManualDriver, Switch):
    Config = ManualSwitchConfig

    def state(self) -> int:
        return int(self._value or 0)

    def _set_state(self, state: int) -> None:
        self._prompt_operator(state, f"Put the fibre switch in state {state}")
