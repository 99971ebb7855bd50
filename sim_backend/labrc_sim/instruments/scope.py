"""The base class of the emulated oscilloscopes, which have four channels and make one acquisition at a time."""

from dataclasses import dataclass

from labrc_sim.instruments.capture import SYNC_HIGH_V, Acquisition, CaptureMemory, CaptureWindow
from labrc_sim.instruments.scpi import ScpiDevice
from labrc_sim.optics.plant import Plant


@dataclass
class Channel:
    is_displayed: bool
    scale_v: float
    offset_v: float = 0.0
    position: float = 0.0
    coupling: str = "DC"
    probe: float = 1.0
    is_inverted: bool = False
    bandwidth: str = "OFF"

    @property
    def gain(self) -> float:
        if self.coupling == "GND":
            return 0.0
        return -self.probe if self.is_inverted else self.probe


class Scope(ScpiDevice):
    """An oscilloscope with the detector on channel 1."""

    bits = 8
    arming_s = 0.05
    default_scale_v = 0.05

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant)
        plant.sync_listeners.append(self.handle_sync_edge)

    def get_window(self) -> CaptureWindow:
        """Return the window that an acquisition would record with the current settings."""
        raise NotImplementedError

    def is_triggered_by_sync(self) -> bool:
        raise NotImplementedError

    def reset_settings(self) -> None:
        self.channels = {
            channel_number: Channel(channel_number == 1, self.default_scale_v) for channel_number in range(1, 5)
        }
        self.is_running = True
        self.level_v = 0.0
        self.acquisition: Acquisition | None = None
        self.memory: CaptureMemory | None = None

    def get_channel(self, channel_number: int) -> Channel:
        if channel_number not in self.channels:
            raise self.unknown_header_error
        return self.channels[channel_number]

    def start_single_acquisition(self) -> None:
        self.is_running = True
        self.acquisition = Acquisition(self.plant, self.get_window(), self.bits, self.arming_s)

    def stop_acquisition(self) -> None:
        self.update_acquisition()
        self.is_running = False
        self.acquisition = None

    def handle_sync_edge(self) -> None:
        if self.acquisition and self.is_triggered_by_sync() and 0 < self.level_v < SYNC_HIGH_V:
            self.acquisition.handle_trigger()

    def update_acquisition(self) -> bool:
        """Complete the acquisition if its end time has passed, and return whether the scope is still running."""
        if self.plant.is_sync_periodic:
            self.handle_sync_edge()
        if self.acquisition and self.acquisition.is_done:
            self.memory = self.acquisition.memory
            self.is_running = False
            self.acquisition = None
        return self.is_running
