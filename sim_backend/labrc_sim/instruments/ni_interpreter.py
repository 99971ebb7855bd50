"""A replacement for the NI-DAQmx library under the real `nidaqmx` classes, which route every call through an
interpreter.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import nidaqmx
import numpy as np

from labrc_sim.instruments.ni_card import Card, CardError, CardTask
from labrc_sim.optics.bench_config import BenchError
from labrc_sim.optics.plant import Plant

if not hasattr(nidaqmx.utils, "_select_interpreter"):  # a private function, which only this emulator uses
    raise BenchError(f"an NI card cannot be emulated under nidaqmx {nidaqmx.__version__}: install version 1.7")

_select_real_interpreter = nidaqmx.utils._select_interpreter
_CHANNEL_TYPES = {"ai": 10100, "ao": 10102, "po": 10153}


class _Interpreter:
    def __init__(self) -> None:
        self.cards: dict[str, Card] = {}
        self._last_channel = ""

    def create_task(self, name: str) -> tuple[CardTask, bool]:
        return CardTask(name or "_unnamedTask"), True

    def create_ai_voltage_chan(
        self, task: CardTask, path: str, name: str, terminal_config: int, min_v: float, max_v: float, *_: Any
    ) -> None:
        self._attach_channel(task, path, max(max_v, -min_v))

    def create_ao_voltage_chan(self, task: CardTask, path: str, name: str, min_v: float, max_v: float, *_: Any) -> None:
        self._attach_channel(task, path, max(max_v, -min_v))

    def create_do_chan(self, task: CardTask, path: str, *_: Any) -> None:
        self._attach_channel(task, path, 0)

    def internal_get_last_created_chan(self) -> str:
        return self._last_channel

    def get_task_attribute_string(self, task: CardTask, attribute_id: int) -> str:
        return task.name if attribute_id == 0x1276 else f"{task.card.name}/{task.channel}" if task.card else ""

    def get_chan_attribute_int32(self, task: CardTask, channel: str, attribute_id: int) -> int:
        return _CHANNEL_TYPES[task.channel_type]

    def get_write_attribute_uint32(self, task: CardTask, attribute_id: int) -> int:
        return 1  # the number of channels in the task, or of lines in the channel

    get_read_attribute_uint32 = get_write_attribute_uint32

    def get_device_attribute_string(self, device_name: str, attribute_id: int) -> str:
        card = self._get_card(device_name)
        return f"{card.model} {card.plant.bench.serial}"

    def get_device_attribute_uint32(self, device_name: str, attribute_id: int) -> int:
        return 0  # NI's serial number for simulated devices

    def get_device_attribute_double(self, device_name: str, attribute_id: int) -> float:
        card = self._get_card(device_name)
        return {0x298C: card.max_input_rate_hz, 0x2997: card.max_output_rate_hz}[attribute_id]

    def cfg_samp_clk_timing(
        self, task: CardTask, rate: float, source: str, active_edge: int, mode: int, sample_count: int
    ) -> None:
        with _lock_card(task) as card:
            card.configure_timing(task, rate, sample_count)

    def get_timing_attribute_double(self, task: CardTask, attribute_id: int) -> float:
        return task.rate_hz

    def cfg_dig_edge_start_trig(self, task: CardTask, source: str, active_edge: int) -> None:
        task.trigger_terminal = source

    def set_exported_signal_attribute_string(self, task: CardTask, attribute_id: int, terminal: str) -> None:
        task.export_terminal = terminal

    def write_analog_f64(
        self, task: CardTask, sample_count: int, auto_start: bool, timeout: float, layout: int, data: Any
    ) -> int:
        with _lock_card(task) as card:
            card.write_samples(task, data, auto_start)
        return sample_count

    write_digital_lines = write_analog_f64

    def read_analog_f64(
        self, task: CardTask, sample_count: int, timeout: float, fill: int, out: np.ndarray
    ) -> tuple[np.ndarray, int]:
        with _lock_card(task) as card:
            out[:sample_count] = card.read_samples(task, sample_count, timeout)
        return out, sample_count

    def start_task(self, task: CardTask) -> None:
        with _lock_card(task) as card:
            card.start_task(task)

    def stop_task(self, task: CardTask) -> None:
        with _lock_card(task) as card:
            card.stop_task(task)

    def wait_until_task_done(self, task: CardTask, timeout: float) -> None:
        with _lock_card(task) as card:
            card.wait_for_task(task, timeout, -200560)

    def clear_task(self, task: CardTask) -> None:
        if task.card:
            with _lock_card(task) as card:
                card.clear_task(task)

    def _get_card(self, device_name: str) -> Card:
        if device_name not in self.cards:
            raise nidaqmx.DaqError("Device identifier is invalid.", -200220)
        return self.cards[device_name]

    def _attach_channel(self, task: CardTask, path: str, range_v: float) -> None:
        device_name, _, channel = path.partition("/")
        task.card = self._get_card(device_name)
        self._last_channel = path
        with _lock_card(task) as card:
            card.attach_channel(task, channel, range_v)


@contextmanager
def _lock_card(task: CardTask) -> Iterator[Card]:
    if task.card is None:
        raise nidaqmx.DaqError("The task has no channels.", -200478)
    try:
        with task.card.plant.lock:
            yield task.card
    except CardError as error:
        raise nidaqmx.DaqError(error.text, error.code) from None


_INTERPRETER = _Interpreter()


@contextmanager
def install_emulated_card(plant: Plant) -> Iterator[Card]:
    """Yield an emulated card that is visible to `nidaqmx` in this process.

    Real cards are hidden until the context exits.
    """
    candidate_names = (f"Sim{os.getpid()}_{index}" for index in count(1))
    name = next(name for name in candidate_names if name not in _INTERPRETER.cards)
    _INTERPRETER.cards[name] = Card(plant, name)
    nidaqmx.utils._select_interpreter = lambda *arguments, **options: _INTERPRETER
    try:
        yield _INTERPRETER.cards[name]
    finally:
        del _INTERPRETER.cards[name]
        if not _INTERPRETER.cards:
            nidaqmx.utils._select_interpreter = _select_real_interpreter
