"""An NI X Series card: ao0 drives the RF port, ao1 the bias, port0/line0 the switch, and ai0 reads the detector.

PFI0 is connected to the bench's trigger line, as an input or an output depending on the other instruments.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from labrc_sim.instruments.capture import Acquisition, CaptureWindow
from labrc_sim.optics.detector_signal import Playback
from labrc_sim.optics.plant import Plant

_TIMEBASE_HZ = 100e6
_MAX_INPUT_RATES_HZ = {"USB-6366": 2e6, "PXIe-6386": 100e6 / 7}
_MAX_OUTPUT_RATE_HZ = 100e6 / 30


class CardError(Exception):
    def __init__(self, error_code: int, text: str) -> None:
        self.code = error_code
        self.text = text


@dataclass(eq=False)
class CardTask:
    name: str
    card: Card | None = None
    channel: str = ""  # the channel name, without the device prefix
    range_v: float = 5.0
    rate_hz: float = 0.0  # zero means software timing
    sample_count: int = 1000
    trigger_terminal: str = ""
    export_terminal: str = ""
    data: np.ndarray = field(default_factory=lambda: np.empty(0))
    is_running: bool = False
    end_s: float = 0.0
    acquisition: Acquisition | None = None

    @property
    def channel_type(self) -> str:
        return self.channel[:2]


class Card:
    def __init__(self, plant: Plant, name: str) -> None:
        self.plant = plant
        self.name = name
        self.model = plant.bench.instruments.ni_card
        self.max_input_rate_hz = _MAX_INPUT_RATES_HZ[self.model]
        self.max_output_rate_hz = _MAX_OUTPUT_RATE_HZ
        self._rng = np.random.default_rng(plant.bench.seed)
        self.tasks: set[CardTask] = set()
        plant.sync_listeners.append(lambda: self._handle_trigger("PFI0"))

    def attach_channel(self, task: CardTask, channel: str, range_v: float = 0) -> None:
        if channel not in ("ai0", "ai1", "ao0", "ao1", "port0/line0", "port0/line1"):
            raise CardError(-200170, "Physical channel specified does not exist on this device.")
        if range_v > 10:
            raise CardError(-200077, "Requested value is not a supported value for this property.")
        task.card = self
        task.channel = channel
        task.range_v = (
            next(supported_v for supported_v in (1, 2, 5, 10) if supported_v >= range_v)
            if channel.startswith("ai")
            else range_v
        )
        self.tasks.add(task)

    def configure_timing(self, task: CardTask, rate_hz: float, sample_count: int) -> None:
        if rate_hz > (self.max_input_rate_hz if task.channel_type == "ai" else self.max_output_rate_hz) * (1 + 1e-9):
            raise CardError(-200077, "Requested value is not a supported value for this property.")
        if sample_count % 2 and self.plant.bench.quirks.ni_needs_even_counts:
            raise CardError(-200692, "Number of samples per channel must be a multiple of 2.")
        tick_count = _TIMEBASE_HZ / rate_hz
        tick_count = (
            math.floor(tick_count + 1e-6)
            if self.plant.bench.quirks.ni_rounds_rates_up
            else math.ceil(tick_count - 1e-6)
        )
        task.rate_hz = _TIMEBASE_HZ / tick_count
        task.sample_count = sample_count

    def write_samples(self, task: CardTask, data: np.ndarray, auto_start: bool) -> None:
        if task.channel_type == "ao" and np.abs(data).max() > task.range_v:
            raise CardError(-200561, "Attempted writing analog data that is too large or too small.")
        task.data = np.array(data, dtype=float).ravel()
        if not task.rate_hz:
            self._set_output(task, float(task.data[-1]))
        elif auto_start:
            self.start_task(task)

    def start_task(self, task: CardTask) -> None:
        concurrent_tasks = [
            other_task
            for other_task in self.tasks
            if other_task.is_running and other_task is not task and other_task.channel_type == task.channel_type
        ]
        if any(
            other_task.channel == task.channel or (other_task.rate_hz and task.rate_hz)
            for other_task in concurrent_tasks
        ):
            raise CardError(-50103, "The specified resource is reserved.")
        if task.channel_type == "ao" and task.rate_hz and not task.data.size:
            raise CardError(-200462, "Generation cannot be started, because the output buffer is empty.")
        task.is_running = True
        if task.channel_type == "ai" and task.rate_hz:
            # input and output share one timebase, so there is no clock drift
            shares_clock = self.plant.bench.instruments.awg == "ni"
            window = CaptureWindow(
                task.sample_count,
                1 / task.rate_hz,
                40e-9,
                0,
                2 * task.range_v,
                task.channel == "ai0",
                True,
                shares_clock,
            )
            task.acquisition = Acquisition(self.plant, window, bits=16, arming_s=0)
        if task.rate_hz and not task.trigger_terminal:
            self._begin_transfer(task)

    def stop_task(self, task: CardTask) -> None:
        if task.is_running and task.channel == "ao0" and task.rate_hz:
            played_count = int((self.plant.clock.now() - task.end_s) * task.rate_hz) + task.sample_count
            self._set_output(task, float(task.data[(min(played_count, task.sample_count) - 1) % task.data.size]))
        task.is_running = False
        task.acquisition = None

    def clear_task(self, task: CardTask) -> None:
        self.stop_task(task)
        self.tasks.discard(task)
        if task.channel_type == "ao" and task.data.size and not self.plant.bench.quirks.ni_holds_last_value:
            self._set_output(task, 0.0)

    def wait_for_task(self, task: CardTask, timeout_s: float, error_code: int) -> None:
        remaining_s = (
            task.end_s - self.plant.clock.now() if not task.acquisition or task.acquisition.memory else math.inf
        )
        has_timed_out = remaining_s > timeout_s >= 0 or math.isinf(remaining_s)
        self.plant.clock.sleep(timeout_s if has_timed_out else remaining_s)
        if has_timed_out:
            raise CardError(error_code, "Some or all of the samples requested have not yet been acquired.")

    def read_samples(self, task: CardTask, sample_count: int, timeout_s: float) -> np.ndarray:
        if sample_count > task.sample_count:
            raise CardError(-200278, "Attempted to read a sample beyond the final sample acquired.")
        if not task.is_running:
            self.start_task(task)
        self.wait_for_task(task, timeout_s, -200284)
        assert task.acquisition and task.acquisition.memory
        adc_noise = self._rng.integers(-1, 2, sample_count, np.int8)  # the noise of a 16-bit ADC, ±1 code
        return np.clip(task.acquisition.memory.read_codes(0, sample_count) - 32768.0 + adc_noise, -32768, 32767) * (
            task.range_v / 32768
        )

    def _set_output(self, task: CardTask, value: float) -> None:
        if task.channel == "ao0":
            self.plant.play_waveform(Playback.from_constant(value), sync=False)
        elif task.channel == "ao1":
            self.plant.set_bias(round(value / 20 * 65536) * 20 / 65536)
        elif task.channel == "port0/line0":
            self.plant.switch_state = 2 if value else 1

    def _handle_trigger(self, terminal: str) -> None:
        for task in [
            task for task in self.tasks if task.is_running and task.trigger_terminal == f"/{self.name}/{terminal}"
        ]:
            self._begin_transfer(task)

    def _begin_transfer(self, task: CardTask) -> None:
        task.end_s = self.plant.clock.now() + task.sample_count / task.rate_hz
        if task.acquisition:
            task.acquisition.handle_trigger()
        elif task.channel == "ao0":
            # A buffer that is shorter than sample_count is repeated.
            table = np.rint(np.resize(task.data, task.sample_count) * (32767 / 10)).astype(np.int16)
            playback = Playback(table, 10 / 32767, 0.0, self.plant.rf.idle_v, task.rate_hz)
            self.plant.play_waveform(playback, sync=task.export_terminal == f"/{self.name}/PFI0")
        self._handle_trigger(f"{task.channel_type}/StartTrigger")


class CardChannel:
    """The channel of the card that serves one role."""

    driver = "ni"

    def __init__(self, card: Card, role: str) -> None:
        self.card = card
        self.role = role
        channel_by_role = {"awg": "ao0", "bias": "ao1", "digitizer": "ai0", "switch": "port0/line0"}
        self.address = f"{card.name}/{channel_by_role[role]}"

    def get_rig_settings(self) -> dict[str, float | int | str]:
        bench = self.card.plant.bench
        pfi_terminal = f"/{self.card.name}/PFI0"
        is_awg_and_digitizer = bench.instruments.awg == bench.instruments.digitizer == "ni"
        settings: dict[str, dict[str, float | int | str]] = {
            "awg": {"max_v": bench.awg_limit_v, **({} if is_awg_and_digitizer else {"trigger_out": pfi_terminal})},
            "bias": {"min_v": -min(bench.bias_limit_v, 10), "max_v": min(bench.bias_limit_v, 10)},
            "digitizer": {"trigger": f"/{self.card.name}/ao/StartTrigger" if is_awg_and_digitizer else pfi_terminal},
        }
        return settings.get(self.role, {})
