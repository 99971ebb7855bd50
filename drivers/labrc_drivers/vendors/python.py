"""Drivers for every role that call the user's Python code. The rig file's limits and ramps still apply."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from labrc_drivers.clock import Clock
from labrc_drivers.driver import Driver
from labrc_drivers.errors import InstrumentError, RecordError
from labrc_drivers.knobs import PythonConfig, Setpoint, SetpointConfig
from labrc_drivers.python_endpoints import wrap_errors
from labrc_drivers.roles import (
    Attenuator,
    AttenuatorConfig,
    BiasConfig,
    BiasSource,
    Digitizer,
    DigitizerConfig,
    Generator,
    GeneratorConfig,
    Instrument,
    Laser,
    LaserConfig,
    Record,
    Switch,
)
from labrc_drivers.vendors.python_output import OutputConfig, OutputSwitch

_OFF_POWER_FRACTION = 1e-3  # below this fraction of max_power_mw, a laser counts as off


class _PythonDriver(Driver):
    unwatchable_reason = "it is driven by the lab's own Python"

    def __init__(self, config: Any, clock: Clock) -> None:
        super().__init__(config, clock)
        self._is_enabled = False
        self._output_problems: list[str] = []

    def connect(self) -> None:
        self.identity = f"python,{self.config.address}"
        self._endpoint = self.config.resolve_address(self.config.address)
        output_address = getattr(self.config, "output", None)
        self._output = OutputSwitch(self.config, output_address) if output_address else None
        if self._output:
            self._verify_output_states(self._output)

    def _verify_output_states(self, output: OutputSwitch) -> None:
        """Write the present state back, so that wrong `output_states` fail before labrc turns anything on."""
        is_on = None
        try:
            is_on = output.read_state()
            if is_on is not None:  # otherwise any write could change the output
                output.write_state(is_on)
        except InstrumentError as error:
            if is_on is False:
                raise
            self._output_problems = [str(error)]  # connecting must succeed, so that `labrc off` can turn it off

    def get_problems(self) -> list[str]:
        return list(self._output_problems)

    def get_notes(self) -> list[str]:
        return self._output.get_notes() if self._output else []

    def close(self) -> None:
        pass

    def is_on(self) -> bool:
        if self._output and self._output.is_readable:
            return self._output.is_on()
        return self._is_enabled

    def _switch_output(self, is_on: bool) -> None:
        if self._output:
            self._output.write_state(is_on)
        self._is_enabled = is_on


class _PythonSource(_PythonDriver, Instrument):
    def connect(self) -> None:
        super().connect()
        self._setpoint = Setpoint(self.config)

    def _turn_on_at(self, safe_value: float) -> float:
        """Turn the output on at `safe_value`, and return the setpoint.

        An active output keeps its setpoint if that is readable.
        """
        self.raise_problems()
        is_active = self.is_on() or not self._output
        if not is_active or self._setpoint.read_value() is None:
            self._setpoint.write_value(safe_value)
        if not (self._output and self.is_on()):
            self._switch_output(True)
        return self._setpoint.read_value() or 0.0

    def _turn_off_at(self, safe_value: float) -> None:
        if not self._output:
            self._setpoint.write_value(safe_value)
        self._switch_output(False)


class PythonLaserConfig(LaserConfig, SetpointConfig, OutputConfig):
    min_power_mw: float = Field(0.0, ge=0)

    @model_validator(mode="after")
    def _validate_turn_off(self) -> Self:
        if self.min_power_mw and not self.output:
            raise ValueError("a laser that cannot go down to 0 mW needs an output, or nothing could turn it off")
        return self


class PythonLaser(_PythonSource, Laser):
    Config = PythonLaserConfig

    def get_power_range_mw(self) -> tuple[float, float]:
        return self.config.min_power_mw, self.config.max_power_mw

    def is_on(self) -> bool:
        return super().is_on() or (
            not self._output and (self._setpoint.read_value() or 0.0) > _OFF_POWER_FRACTION * self.config.max_power_mw
        )

    def _turn_on(self) -> float:
        return self._turn_on_at(self.config.min_power_mw)

    def _turn_off(self) -> None:
        self._turn_off_at(0.0)
        if not self._output and self.is_on():
            raise InstrumentError(
                f"{self.config.address} still reads {self._setpoint.read_value():g} mW: it needs an output"
            )

    def _set_power_mw(self, power_mw: float) -> None:
        self._setpoint.write_value(power_mw)


class PythonAttenuatorConfig(AttenuatorConfig, SetpointConfig, OutputConfig):
    output: str  # required, because without a shutter there is no dark level and no safe state


class PythonAttenuator(_PythonSource, Attenuator):
    Config = PythonAttenuatorConfig

    def _turn_on(self) -> float:
        return self._turn_on_at(self.config.max_db)

    def _turn_off(self) -> None:
        self._turn_off_at(self.config.max_db)

    def _set_attenuation_db(self, attenuation_db: float) -> None:
        self._setpoint.write_value(attenuation_db)


class PythonBiasConfig(BiasConfig, SetpointConfig, OutputConfig):
    pass


class PythonBias(_PythonSource, BiasSource):
    Config = PythonBiasConfig

    def setpoint_v(self) -> float:
        return (self._setpoint.read_value() or 0.0) if self.is_on() or not self._output else 0.0

    def close(self) -> None:
        """Ramp an unreadable source to 0 V, because the next connection assumes that it starts there."""
        if self._is_enabled and not self._setpoint.is_readable:
            self.ramp_to(0.0)

    def _turn_on(self) -> float:
        return self._turn_on_at(0.0)

    def _set_level_v(self, bias_v: float) -> None:
        self._setpoint.write_value(bias_v)


class PythonSwitchConfig(PythonConfig):
    states: list[bool | int | str] = Field([1, 2], min_length=2, max_length=2)
    settle_s: float = Field(0.05, ge=0)


class PythonSwitch(_PythonDriver, Switch):
    Config = PythonSwitchConfig
    _state = 0

    def state(self) -> int:
        return self._state

    def _set_state(self, state: int) -> None:
        self._endpoint.write(self.config.states[state - 1])
        self.clock.sleep(self.config.settle_s)
        self._state = state


class PythonGeneratorConfig(GeneratorConfig, OutputConfig):
    max_rate_hz: float = Field(gt=0)
    max_points: int = Field(gt=0)


class PythonGenerator(_PythonDriver, Generator):
    """A generator whose address is play(volts, rate_hz), which plays once, triggers the digitiser, and idles at 0 V."""

    Config = PythonGeneratorConfig

    @property
    def max_rate_hz(self) -> float:
        return self.config.max_rate_hz

    def max_points(self) -> int:
        return self.config.max_points

    def fire(self) -> None:
        if not self._is_enabled:
            raise InstrumentError(f"{self.config.address} has no waveform: it was turned off")
        self._endpoint.call(self._volts, self._rate_hz)

    def off(self) -> None:
        self._switch_output(False)

    def _load(self, volts: np.ndarray, peak_v: float, rate_hz: float) -> float:
        self.raise_problems()
        self._volts = volts.astype(float)
        self._volts.flags.writeable = False
        self._rate_hz = rate_hz
        self._switch_output(True)
        return rate_hz


class PythonDigitizerConfig(DigitizerConfig, PythonConfig):
    rates_hz: list[PositiveFloat] = Field(min_length=1)
    max_points: int = Field(gt=0)
    full_scale_v: float = Field(gt=0)


class PythonDigitizer(_PythonDriver, Digitizer):
    """A digitiser whose address is arm(rate_hz, count), which returns a function that waits for the record's volts."""

    Config = PythonDigitizerConfig
    bytes_per_sample = 4

    def rate_for(self, requested_hz: float) -> float:
        rates_hz = self.config.rates_hz
        return min((rate_hz for rate_hz in rates_hz if rate_hz >= requested_hz * (1 - 1e-9)), default=max(rates_hz))

    def longest_record_s(self, rate_hz: float) -> float:
        return (self.config.max_points - 1) / self.rate_for(rate_hz)

    def arm(self) -> None:
        self._fetch: Callable[[], Any] = self._endpoint.call(self._rate_hz, self._sample_count)

    def fetch(self) -> Record:
        with wrap_errors(f"the function that {self.config.address} returned"):
            volts = np.array(self._fetch(), dtype=np.float32).ravel()
        if volts.size < self._sample_count or not np.isfinite(volts).all():
            raise RecordError(
                f"{self.config.address} gave {np.isfinite(volts).sum()} finite samples "
                f"where {self._sample_count} were requested"
            )
        return Record(volts, 1.0, 0.0, 1 / self._rate_hz, 0.0, -self.config.full_scale_v, self.config.full_scale_v)

    def _configure(self, rate_hz: float, duration_s: float, low_v: float, high_v: float) -> None:
        self._rate_hz = self.rate_for(rate_hz)
        self._sample_count = int(duration_s * self._rate_hz) + 1
