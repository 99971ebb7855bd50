"""The base class of oscilloscope drivers: 1-2-5 steps, channel configuration, and single-sweep acquisition."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from labrc_drivers.clock import wait_until
from labrc_drivers.errors import RecordError
from labrc_drivers.roles import Digitizer, DigitizerConfig, Record
from labrc_drivers.text_instrument import ScpiInstrument

_STATUS_LAG_S = 1.0


def list_125_steps(min_value: float, high: float) -> list[float]:
    step_values = (float(f"{mantissa}e{exponent}") for exponent in range(-9, 10) for mantissa in (1, 2, 5))
    return [step_value for step_value in step_values if min_value <= step_value <= high]


def round_up_to_step(steps: Sequence[float], value: float) -> float:
    """Return the first of `steps` that is at least `value`, or else the last."""
    return next((step_value for step_value in steps if step_value >= value * (1 - 1e-9)), steps[-1])


class ExternalTriggerConfig(DigitizerConfig):
    channel: int = Field(1, ge=1, le=4)
    trigger_level_v: float = Field(0.75, gt=0, le=4)  # half of the Sync amplitude into 50 ohm


class ScopeConfig(ExternalTriggerConfig):
    trigger_channel: int = Field(2, ge=1, le=4)

    @model_validator(mode="after")
    def _validate_channels(self) -> Self:
        if self.channel == self.trigger_channel:
            raise ValueError("channel and trigger_channel are the same")
        return self


class Oscilloscope(ScpiInstrument, Digitizer):
    Config: ClassVar[type[DigitizerConfig]] = ScopeConfig
    vertical_division_count = 8
    rates_hz: Sequence[float]
    depths: Sequence[int]
    stop_command = ":STOP"
    single_command = ":SING"

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._duration_s = self._sweep_s = 0.0
        self._points = 0
        self._applied_configuration: tuple[float, ...] = ()

    def rate_for(self, requested_hz: float) -> float:
        return round_up_to_step(self.rates_hz, requested_hz)

    def longest_record_s(self, rate_hz: float) -> float:
        return self.depths[-1] / rate_hz

    def invalidate_configuration(self) -> None:
        self._applied_configuration = ()

    def arm(self) -> None:
        # The status may lag, so "armed" is valid only after "stopped" was read, and "stopped" only after "armed".
        if not self._is_stopped():
            self.command(self.stop_command)
            self._wait_for_state(self._is_stopped, "stop")
        self._start_sweep()
        self._wait_for_state(self._is_armed, "arm")

    def fetch(self) -> Record:
        timeout_s = 1.1 * self._sweep_s + self.config.timeout_s
        if not wait_until(self.clock, self._is_stopped, timeout_s):
            self.invalidate_configuration()  # the settings may have been changed at the front panel
            raise RecordError(
                f"{self.name} saw no trigger in {timeout_s:.3g} s. Check that the generator's Sync is cabled to "
                f"{self._describe_trigger_input()} and the detector to channel {self.config.channel}"
            )
        if self._was_reset():
            self.invalidate_configuration()
            raise RecordError(f"{self.name} lost its configuration before the record was read: it may have been reset")
        return self._read()

    def _was_reset(self) -> bool:
        """Return whether a setting that `_apply` changes from its default has reverted."""
        return False

    def _start_sweep(self) -> None:
        self.command(self.single_command)

    def _describe_trigger_input(self) -> str:
        return f"channel {self.config.trigger_channel}"

    def _wait_for_state(self, condition: Any, action: str) -> None:
        if not wait_until(self.clock, condition, _STATUS_LAG_S + self._sweep_s + self.config.timeout_s):
            self.invalidate_configuration()
            raise RecordError(f"{self.name} did not {action} in time")

    def _configure(self, rate_hz: float, duration_s: float, low_v: float, high_v: float) -> None:
        rate_hz = self.rate_for(rate_hz)
        self._points = int(round_up_to_step(self.depths, duration_s * rate_hz))
        self._duration_s = duration_s
        self._sweep_s = self._points / rate_hz
        scale_v = round_up_to_step(list_125_steps(1e-3, 5), (high_v - low_v) / self.vertical_division_count)
        centre_v = (low_v + high_v) / 2
        configuration = (rate_hz, self._points, scale_v, centre_v)
        if self._applied_configuration != configuration:
            self._applied_configuration = ()
            self._apply(rate_hz, scale_v, centre_v)
            self._applied_configuration = configuration

    def _count_required_points(self, first_s: float, interval_s: float, available_point_count: float) -> int:
        if not interval_s > 0:
            raise RecordError(f"{self.name} gives a sample interval of {interval_s:g} s")
        point_count = math.ceil((self._duration_s - first_s) / interval_s - 1e-3)
        if point_count > available_point_count:
            raise RecordError(
                f"{self.name} holds {available_point_count:.0f} points, but {self._duration_s:g} s needs {point_count}"
            )
        return point_count

    def _read_codes(self, query: str, point_count: int, dtype: str) -> np.ndarray:
        bytes_per_point = np.dtype(dtype).itemsize
        payload = self.link.query_block(query, point_count * bytes_per_point)
        if len(payload) != point_count * bytes_per_point:
            raise RecordError(f"{self.name} sent {len(payload) // bytes_per_point} of {point_count} points")
        return np.require(np.frombuffer(payload, dtype), requirements="A")

    def _query_numbers(self, query: str, expected_count: int) -> list[float]:
        reply = self.ask(query)
        try:
            field_values = [float(field) for field in reply.split(",")]
            if len(field_values) == expected_count:
                return field_values
        except ValueError:
            pass
        raise RecordError(f"{self.name} answered {query!r} with {reply!r}, which is not {expected_count} numbers")

    @abstractmethod
    def _is_stopped(self) -> bool: ...

    @abstractmethod
    def _is_armed(self) -> bool: ...

    @abstractmethod
    def _apply(self, rate_hz: float, scale_v: float, centre_v: float) -> None:
        """Set up a sweep of `_points` samples that starts at the trigger, and read the settings back."""

    @abstractmethod
    def _read(self) -> Record: ...
