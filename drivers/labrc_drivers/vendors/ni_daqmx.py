"""An NI-DAQmx card in four roles, tested only against an emulated interpreter under the real nidaqmx."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import nidaqmx
import numpy as np
from nidaqmx.constants import AcquisitionType, TerminalConfiguration
from nidaqmx.stream_readers import AnalogSingleChannelReader
from nidaqmx.stream_writers import AnalogSingleChannelWriter
from pydantic import Field

from labrc_drivers.clock import Clock
from labrc_drivers.driver import Driver
from labrc_drivers.errors import InstrumentError, LabrcError, RecordError
from labrc_drivers.roles import (
    BiasConfig,
    BiasSource,
    Digitizer,
    DigitizerConfig,
    Generator,
    GeneratorConfig,
    Record,
    Switch,
)

_MAX_SAMPLE_COUNT = 25_000_000  # limited by host memory, which holds the buffer
_INPUT_RANGES_V = (1.0, 2.0, 5.0, 10.0)
_TRANSIENT_ERRORS = {
    -200284: "saw no trigger, or too few samples, in time: check trigger in the rig file and its cable",
    -200279: "overwrote samples",
    -200361: "overflowed",
    -200621: "ran out of samples",
}


class _Channel(Driver):
    """A physical channel and its open task."""

    def __init__(self, config: Any, clock: Clock) -> None:
        super().__init__(config, clock)
        self._task: Any = None

    def connect(self) -> None:
        with self._translate_errors():
            self._device = nidaqmx.system.Device(self.config.address.partition("/")[0])
            self.identity = (
                f"National Instruments,{self._device.product_type},{self._device.serial_num:X},{self.config.address}"
            )

    def close(self) -> None:
        task = self._task
        self._task = None
        if task is not None:
            with suppress(LabrcError), self._translate_errors():
                task.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        channel_label = f"NI {self.config.address}"
        try:
            with warnings.catch_warnings():
                # raised when a finite task is stopped early
                warnings.simplefilter("ignore", nidaqmx.DaqWarning)
                yield
        except (nidaqmx.errors.DaqNotFoundError, nidaqmx.errors.DaqNotSupportedError) as error:
            raise InstrumentError(
                f"{channel_label}: NI's driver is missing. Install NI-DAQmx: python -m nidaqmx installdriver"
            ) from error
        except nidaqmx.DaqError as error:
            if error.error_code in _TRANSIENT_ERRORS:
                raise RecordError(f"{channel_label} {_TRANSIENT_ERRORS[error.error_code]}") from error
            raise InstrumentError(
                f"{channel_label}: {str(error).strip().splitlines()[0]} ({error.error_code})"
            ) from error

    def _open_task(self, add_channel: Any) -> Any:
        _Channel.close(self)
        task = nidaqmx.Task()
        try:
            add_channel(task)
        except BaseException:
            task.close()
            raise
        self._task = task
        return task

    def _open_output_task(self) -> Any:
        return self._open_task(
            lambda task: task.ao_channels.add_ao_voltage_chan(self.config.address, min_val=-10, max_val=10)
        )


def _configure_timing(task: Any, rate_hz: float, sample_count: int) -> float:
    task.timing.cfg_samp_clk_timing(rate_hz, sample_mode=AcquisitionType.FINITE, samps_per_chan=sample_count)
    return task.timing.samp_clk_rate


class NIGeneratorConfig(GeneratorConfig):
    max_v: float = Field(gt=0, le=10)
    trigger_out: str = Field("", pattern="^(/.+)?$")  # a terminal for the start trigger, such as /Dev1/PFI0


class NIGenerator(_Channel, Generator):
    Config = NIGeneratorConfig

    @cached_property
    def max_rate_hz(self) -> float:
        with self._translate_errors():
            return self._device.ao_max_rate

    def max_points(self) -> int:
        return _MAX_SAMPLE_COUNT

    def fire(self) -> None:
        with self._translate_errors():
            self._task.stop()
            AnalogSingleChannelWriter(self._task.out_stream, auto_start=False).write_many_sample(
                self._volts, self.config.timeout_s
            )
            self._task.start()

    def off(self) -> None:
        with self._translate_errors():  # a card has no output switch, and a stopped task may hold its last value
            self._open_output_task().write(0.0)
        self.close()

    def _round_rate_hz(self, rate_hz: float) -> float:
        """Return the available rate nearest to `rate_hz`.

        The card may round either way, so both neighbours are tried.
        """
        with self._translate_errors(), nidaqmx.Task() as task:
            task.ao_channels.add_ao_voltage_chan(self.config.address)
            actual_rate_hz = _configure_timing(task, rate_hz, 2)
            mirrored_hz = _configure_timing(task, min(rate_hz**2 / actual_rate_hz, self.max_rate_hz), 2)
        return min(actual_rate_hz, mirrored_hz, key=lambda candidate_hz: abs(candidate_hz - rate_hz))

    def _load(self, volts: np.ndarray, peak_v: float, rate_hz: float) -> float:
        self.off()
        self._volts = np.append(volts.astype(np.float64), np.zeros(2 - volts.size % 2))  # some cards need an even count
        with self._translate_errors():
            task = self._open_output_task()
            if self.config.trigger_out:
                task.export_signals.start_trig_output_term = self.config.trigger_out
            return _configure_timing(task, rate_hz, self._volts.size)


class NIDigitizerConfig(DigitizerConfig):
    trigger: str = Field(pattern="^/.+")  # /Dev1/ao/StartTrigger, or the terminal that the generator's Sync is on
    terminals: str = Field("default", pattern="^(default|rse|nrse|diff|pseudo_diff)$")


class NIDigitizer(_Channel, Digitizer):
    Config = NIDigitizerConfig
    bytes_per_sample = 4

    def rate_for(self, requested_hz: float) -> float:
        with self._translate_errors(), nidaqmx.Task() as task:
            task.ai_channels.add_ai_voltage_chan(self.config.address)
            # the card may round down
            return _configure_timing(task, min(1.25 * requested_hz, self._device.ai_max_single_chan_rate), 2)

    def longest_record_s(self, rate_hz: float) -> float:
        return _MAX_SAMPLE_COUNT / rate_hz

    def arm(self) -> None:
        with self._translate_errors():
            self._task.stop()
            self._task.start()  # the triggered task must start before its trigger source

    def fetch(self) -> Record:
        volts = np.empty(self._sample_count)
        limit_v = 0.9999 * self._range_v
        with self._translate_errors():  # the default timeout of 10 s is shorter than a long record
            timeout_s = self._sample_count / self._rate_hz + self.config.timeout_s
            read_count = AnalogSingleChannelReader(self._task.in_stream).read_many_sample(volts, volts.size, timeout_s)
            self._task.stop()
        if read_count != volts.size:
            raise RecordError(f"NI {self.config.address} gave {read_count} of {volts.size} samples")
        return Record(volts.astype(np.float32), 1.0, 0.0, 1 / self._rate_hz, 0.0, -limit_v, limit_v)

    def _configure(self, rate_hz: float, duration_s: float, low_v: float, high_v: float) -> None:
        self._range_v = next(
            (range_v for range_v in _INPUT_RANGES_V if range_v >= max(high_v, -low_v)), _INPUT_RANGES_V[-1]
        )
        self._sample_count = 2 * (math.ceil(duration_s * rate_hz) // 2 + 1)  # some cards need an even count
        terminal_configuration = TerminalConfiguration[self.config.terminals.upper()]
        with self._translate_errors():
            task = self._open_task(
                lambda task: task.ai_channels.add_ai_voltage_chan(
                    self.config.address, "", terminal_configuration, -self._range_v, self._range_v
                )
            )
            self._rate_hz = _configure_timing(task, rate_hz, self._sample_count)
            task.triggers.start_trigger.cfg_dig_edge_start_trig(self.config.trigger)


class NIBiasConfig(BiasConfig):
    min_v: float = Field(ge=-10, le=0)
    max_v: float = Field(ge=0, le=10)


class NIBias(_Channel, BiasSource):
    """An analog output as the bias.

    The output has no readback, so it is assumed to start at 0 V and is ramped there on closing.
    """

    Config = NIBiasConfig
    _level_v = 0.0

    def setpoint_v(self) -> float:
        return self._level_v

    def close(self) -> None:
        with suppress(LabrcError):
            if self._level_v:
                self.ramp_to(0.0)
        super().close()

    def _turn_on(self) -> float:
        with self._translate_errors():
            if self._task is None:  # the task stays open, because closing it may reset the level
                self._open_output_task().start()
        return self._level_v

    def _set_level_v(self, bias_v: float) -> None:
        with self._translate_errors():
            self._task.write(bias_v)
        self._level_v = bias_v


class NISwitch(_Channel, Switch):
    """A digital line as the switch: low is state 1 and high is state 2. `state` returns 0 until it has been set."""

    _state = 0

    def state(self) -> int:
        return self._state

    def _set_state(self, state: int) -> None:
        with self._translate_errors():
            (self._task or self._open_task(lambda task: task.do_channels.add_do_chan(self.config.address))).write(
                state == 2
            )
        self._state = state
