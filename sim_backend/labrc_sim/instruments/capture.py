"""The behaviour that all digitisers share: arming, triggering, recording and conversion to ADC codes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from labrc_sim.compiling import compile_cached
from labrc_sim.optics.bench_config import Bench
from labrc_sim.optics.clocks import SimulatedClock
from labrc_sim.optics.plant import Plant
from labrc_sim.physics.response import Response

SYNC_HIGH_V = 3.0  # the high level of the generator's Sync, into a high-impedance input


@dataclass(frozen=True)
class CaptureWindow:
    """The time range and voltage range of one record."""

    points: int
    interval_s: float
    first_s: float  # time of the first sample, relative to the trigger
    centre_v: float
    span_v: float
    # models a wrong probe factor or an inverted channel; zero if the channel has no signal
    gain: float = 1.0
    dc_coupled: bool = True
    shares_clock: bool = False  # whether the digitiser and the generator use the same clock

    @property
    def last_s(self) -> float:
        return self.first_s + self.points * self.interval_s


@compile_cached(nogil=True, fastmath=True)
def _convert_to_codes(
    volts: np.ndarray, scale: float, offset: float, nonlinearity: float, bits: int, codes: np.ndarray
) -> None:
    """Write the ADC codes of `volts` to `codes`.

    offset + scale × volts runs from -1 to 1 over the input range. The error due to `nonlinearity` is zero at both ends.
    """
    mid_code = 2.0 ** (bits - 1)
    for sample_index in range(volts.size):
        normalized_voltage = min(max(offset + scale * volts[sample_index], -1.0), 1.0)
        normalized_voltage += (
            2 * nonlinearity * (1 - normalized_voltage * normalized_voltage) * (0.7 + normalized_voltage)
        )
        codes[sample_index] = np.int32(min(mid_code * (normalized_voltage + 1) + 0.5, 2 * mid_code - 1)) << (16 - bits)


class CaptureMemory:
    """One record, stored as unsigned, left-aligned 16-bit codes."""

    @classmethod
    def capture_record(cls, plant: Plant, window: CaptureWindow, bits: int) -> CaptureMemory | None:
        signal = plant.create_detector_signal(window.first_s, window.interval_s, window.points, window.shares_clock)
        bits = min(bits, plant.bench.adc_bits or bits)
        return cls(signal.iter_voltage_blocks(), window, bits, plant.bench.adc_nonlinearity) if signal else None

    def __init__(self, blocks: Iterator[np.ndarray], window: CaptureWindow, bits: int, nonlinearity: float) -> None:
        self._nonlinearity = nonlinearity
        self.window = window
        self._bits = bits
        self._blocks = blocks
        self._codes = np.empty(window.points, dtype="<u2")
        self._converted_count = 0

    def read_codes(self, start: int, stop_index: int) -> np.ndarray:
        window = self.window
        scale = 2 * window.gain / window.span_v
        offset = -2 * window.centre_v / window.span_v
        while self._converted_count < min(stop_index, window.points):
            volts = next(self._blocks)[: window.points - self._converted_count]
            if not window.dc_coupled:
                volts -= volts.mean()
            _convert_to_codes(
                volts, float(scale), float(offset), self._nonlinearity, self._bits, self._codes[self._converted_count :]
            )
            self._converted_count += volts.size
        return self._codes[start:stop_index]


@cache
def precompile_kernels() -> None:
    """Compile the kernels before the first record, whose reply would otherwise exceed the driver's timeout."""
    plant = Plant(Bench(monitor=Response(highpass_hz=1.0), delay_s=1e-5), SimulatedClock())
    memory = CaptureMemory.capture_record(plant, CaptureWindow(16, 1e-7, 0.0, 0.0, 1.0), bits=8)
    assert memory
    memory.read_codes(0, 16)


class Acquisition:
    """A single acquisition. Its states are arming (triggers are ignored), armed, recording and done."""

    def __init__(self, plant: Plant, window: CaptureWindow, bits: int, arming_s: float) -> None:
        self._plant = plant
        self._window = window
        self._bits = bits
        self._armed_time_s = plant.clock.now() + arming_s + max(-window.first_s, 0)
        self._completion_time_s = math.inf
        self.memory: CaptureMemory | None = None

    def handle_trigger(self) -> None:
        if self.is_armed:
            self.memory = CaptureMemory.capture_record(self._plant, self._window, self._bits)
            self._completion_time_s = self._plant.clock.now() + self._window.last_s if self.memory else math.inf

    @property
    def is_armed(self) -> bool:
        return self.memory is None and self._plant.clock.now() >= self._armed_time_s

    @property
    def is_done(self) -> bool:
        return self._plant.clock.now() >= self._completion_time_s
