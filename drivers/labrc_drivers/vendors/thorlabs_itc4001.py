"""Thorlabs ITC4001 laser diode controller, in constant-current mode, tested only against an emulator."""

from typing import Self

from pydantic import Field, model_validator

from labrc_drivers.clock import wait_until
from labrc_drivers.errors import InstrumentError
from labrc_drivers.roles import Laser, LaserConfig
from labrc_drivers.text_instrument import ScpiInstrument

_TEMPERATURE_TOLERANCE_C = 0.2
_TEMPERATURE_TIMEOUT_S = 120.0

# These bits of STAT:MEAS:COND? disable or limit the laser's output.
_FAULT_CONDITIONS = {
    1: "the key switch is locked: turn it to unlock",
    2: "the diode's voltage reached compliance_v: check its cable",
    4: "the interlock is open: close its circuit",
    8: "the current has reached its limit: check max_current_a",
    16: "the enable input is low: check what drives it",
    256: "temperature protection is active: check the TEC and its window",
    1024: "the temperature sensor has failed: check its cable",
    4096: "the TEC cable is faulty: reseat it",
    16384: "the controller has overheated: let it cool",
}


class ITC4001Config(LaserConfig):
    max_current_a: float = Field(gt=0, le=1)
    compliance_v: float = Field(gt=0, le=10)
    threshold_a: float = Field(ge=0)
    slope_mw_per_a: float = Field(gt=0)
    temperature_c: float | None = Field(None, ge=5, le=50)

    def compute_current_a(self, power_mw: float) -> float:
        return self.threshold_a + power_mw / self.slope_mw_per_a

    @model_validator(mode="after")
    def _validate_limits(self) -> Self:
        required_current_a = self.compute_current_a(self.max_power_mw)
        if required_current_a >= self.max_current_a:
            raise ValueError(
                f"max_power_mw = {self.max_power_mw:g} needs {required_current_a:g} A, which is not below "
                f"max_current_a = {self.max_current_a:g}"
            )
        return self


class ITC4001(ScpiInstrument, Laser):
    Config = ITC4001Config
    models = ("ITC4",)

    def is_on(self) -> bool:
        return self.ask_number("OUTP?") == 1

    def get_problems(self) -> list[str]:
        condition_register = int(self.ask_number("STAT:MEAS:COND?"))
        return [fault_message for bit_mask, fault_message in _FAULT_CONDITIONS.items() if condition_register & bit_mask]

    def get_notes(self) -> list[str]:
        interlock_state = "open" if self.ask_number("OUTP:PROT:INTL:TRIP?") else "closed"
        tec_state = "on" if self.ask_number("OUTP2?") else "off"
        if self.ask("SOUR2:FUNC?") != "TEMP":
            tec_state += " and in constant-current mode, which labrc will change to temperature control"
        return [f"interlock {interlock_state}, TEC {tec_state}", *super().get_notes()]

    def _turn_off(self) -> None:
        self.turn_off("OUTP OFF", "OUTP?")

    def _turn_on(self) -> float:
        config = self.config
        if self.is_on():
            if self.ask("SOUR:FUNC:MODE?;SHAP?") != "CURR;DC":
                raise InstrumentError(f"{self.name} is on, but not in constant-current DC mode: turn it off first")
            setpoint_a = min(self.ask_number("SOUR:CURR?"), self.ask_number("SOUR:CURR:LIM?"))
            self.command(
                f"SOUR:CURR {min(setpoint_a, config.compute_current_a(config.max_power_mw)):.6f}",
                *self._get_protection_commands(),
            )
            if not self.is_commanded_on:  # the laser was enabled externally, so the TEC state is unknown
                self._stabilize_temperature()
            return (setpoint_a - config.threshold_a) * config.slope_mw_per_a
        self._stabilize_temperature()
        start_a = min(max(config.threshold_a, 0.001), config.compute_current_a(config.max_power_mw))
        self.command("SOUR:FUNC:MODE CURR", "SOUR:FUNC:SHAP DC", "SOUR:CURR 0", *self._get_protection_commands())
        self.confirm("SOUR:CURR:LIM?", config.max_current_a, tolerance=0.01)
        self.command(f"SOUR:CURR {start_a:.6f}")
        self.command("OUTP ON")
        # Only the measured current indicates the end of the switch-on delay.
        timeout_s = self.ask_number("OUTP:DEL?") + config.timeout_s
        if not wait_until(self.clock, lambda: self.ask_number("MEAS:CURR?") > start_a / 2, timeout_s, poll_s=0.05):
            self.check()
            raise InstrumentError(f"{self.name}: no current flows {timeout_s:g} s after it was turned on")
        return 0.0

    def _get_protection_commands(self) -> tuple[str, ...]:
        config = self.config
        return "SOUR:AM OFF", f"SOUR:CURR:LIM {config.max_current_a:.6f}", f"OUTP:PROT:VOLT {config.compliance_v:g}"

    def _stabilize_temperature(self) -> None:
        self.command("UNIT:TEMP C")
        if self.ask("SOUR2:FUNC?") != "TEMP":  # in constant-current mode the TEC is unregulated
            self.command("OUTP2 OFF", "SOUR2:FUNC TEMP")
        if self.config.temperature_c is not None:
            self.command(f"SOUR2:TEMP {self.config.temperature_c:g}")
        self.command("OUTP2 ON")
        setpoint_c = self.ask_number("SOUR2:TEMP?")

        def is_settled() -> bool:
            return abs(self.ask_number("MEAS:TEMP?") - setpoint_c) <= _TEMPERATURE_TOLERANCE_C

        if not wait_until(self.clock, is_settled, _TEMPERATURE_TIMEOUT_S, poll_s=0.1):
            self._turn_off()
            raise InstrumentError(
                f"{self.name}: the diode has not reached {setpoint_c:g} °C in {_TEMPERATURE_TIMEOUT_S:g} s, so the laser "
                "stays off. Check the TEC's cable and current limit"
            )

    def _set_power_mw(self, power_mw: float) -> None:
        self.command(f"SOUR:CURR {self.config.compute_current_a(power_mw):.6f}")
