"""Keysight InfiniiVision DSO-X 3024T. The generator's Sync is on its external trigger."""

import math
from functools import partial

import numpy as np

from labrc_sim.instruments.capture import CaptureMemory, CaptureWindow
from labrc_sim.instruments.scope import Scope
from labrc_sim.instruments.scpi import ChoiceParser, NumberParser, ScpiError, parse_boolean

_CHANNELS = [f"CHANnel{n}" for n in range(1, 5)]
_MAX_RATE_HZ = 5e9


class InfiniiVision(Scope):
    driver = "infiniivision"
    identity = "KEYSIGHT TECHNOLOGIES,DSO-X 3024T,{serial},07.30.2019051434"
    error_queue_length = 30
    block_digits = 8
    default_scale_v = 5.0

    def define_commands(self) -> None:
        self.add_command(":SINGle", self.start_single_acquisition)
        self.add_command(":STOP", self.stop_acquisition)
        self.add_command(":RUN", lambda: setattr(self, "is_running", True))
        self.add_command(":AER?", partial(self._read_event, "armed"))
        self.add_command(":TER?", partial(self._read_event, "triggered"))
        if self.quirks.infiniivision_has_two_channels:
            self.identity = self.identity.replace("3024T", "3022T")
        self.add_command(":OPERegister:CONDition?", self._format_operation_condition)
        self.add_setting(":TIMebase:MODE", "timebase_mode", ChoiceParser("MAIN", "WINDow", "XY", "ROLL"))
        self.add_setting(":TIMebase:RANGe", "range_s", NumberParser(10e-9, 500))
        self.add_setting(":TIMebase:POSition", "position_s", NumberParser(-500, 500))
        self.add_setting(":TIMebase:REFerence", "reference", ChoiceParser("LEFT", "CENTer", "RIGHt"))
        self.add_setting(":ACQuire:TYPE", "acquire_type", ChoiceParser("NORMal", "HRESolution", "PEAK", "AVERage"))
        self.add_setting(":TRIGger:MODE", "trigger_mode", ChoiceParser("EDGE", "GLITch", "PATTern"))
        self.add_setting(":TRIGger:SWEep", "sweep_mode", ChoiceParser("AUTO", "NORMal"))
        self.add_setting(":TRIGger[:EDGE]:SOURce", "trigger_source", ChoiceParser("EXTernal", "LINE", *_CHANNELS))
        self.add_setting(":TRIGger[:EDGE]:LEVel", "level_v", NumberParser(-8, 8))
        self.add_setting(":TRIGger[:EDGE]:SLOPe", "slope", ChoiceParser("POSitive", "NEGative", "EITHer"))
        add_channel_setting = partial(self.add_setting, get_channel=self.get_channel)
        add_channel_setting(":CHANnel#:DISPlay", "is_displayed", parse_boolean)
        add_channel_setting(":CHANnel#:SCALe", "scale_v", NumberParser(1e-3, 5))
        add_channel_setting(":CHANnel#:OFFSet", "offset_v", NumberParser(-50, 50))
        add_channel_setting(":CHANnel#:PROBe", "probe", NumberParser(0.1, 10000))
        add_channel_setting(":CHANnel#:COUPling", "coupling", ChoiceParser("AC", "DC"))
        add_channel_setting(":CHANnel#:INVert", "is_inverted", parse_boolean)
        self.add_setting(":WAVeform:SOURce", "source", ChoiceParser(*_CHANNELS))
        self.add_setting(":WAVeform:FORMat", "format", ChoiceParser("BYTE", "WORD"))
        self.add_setting(":WAVeform:BYTeorder", "byte_order", ChoiceParser("MSBFirst", "LSBFirst"))
        self.add_setting(":WAVeform:UNSigned", "is_unsigned", parse_boolean)
        self.add_setting(":WAVeform:POINts:MODE", "points_mode", ChoiceParser("NORMal", "MAXimum", "RAW"))
        self.add_command(
            ":WAVeform:POINts", lambda points: setattr(self, "points", int(points)), NumberParser(100, 8e6)
        )
        self.add_command(":WAVeform:POINts?", lambda: f"{self._prepare_readout()[2]:+d}")
        self.add_command(":WAVeform:PREamble?", self._format_preamble)
        self.add_command(":WAVeform:DATA?", self._encode_waveform)

    def reset_settings(self) -> None:
        super().reset_settings()
        self.timebase_mode = "MAIN"
        self.range_s = 1e-3
        self.position_s = 0.0
        self.reference = "CENT"
        self.acquire_type = "NORM"
        self.trigger_mode = "EDGE"
        self.sweep_mode = "AUTO"
        self.trigger_source = "CHAN1"
        self.slope = "POS"
        self.source = "CHAN1"
        self.format = "BYTE"
        self.byte_order = "MSBF"
        self.is_unsigned = True
        self.points_mode = "NORM"
        self.points = 1000
        self._latched_events: set[str] = set()  # an event stays latched until it is read
        self._reported_events = {"armed", "triggered"}  # events already latched in this acquisition
        if self.quirks.infiniivision_has_two_channels:
            del self.channels[3], self.channels[4]

    def clear_status(self) -> None:
        super().clear_status()
        self._latched_events.clear()

    def update_acquisition(self) -> bool:
        is_running = super().update_acquisition()
        is_triggered = bool(self.memory or (self.acquisition and self.acquisition.memory))
        is_armed = is_triggered or bool(self.acquisition and self.acquisition.is_armed)
        new_events = {
            event for event, has_occurred in (("armed", is_armed), ("triggered", is_triggered)) if has_occurred
        } - self._reported_events
        self._latched_events |= new_events
        self._reported_events |= new_events
        return is_running

    def format_number(self, value: float) -> str:
        return f"{value:+.8E}"

    def start_single_acquisition(self) -> None:
        self.update_acquisition()
        super().start_single_acquisition()
        self.memory = None
        self.sweep_mode = "NORM"
        self._reported_events = set()
        if self.quirks.infiniivision_single_clears_armed:
            self._latched_events.discard("armed")

    def is_triggered_by_sync(self) -> bool:
        return (self.trigger_mode, self.trigger_source, self.timebase_mode) == (
            "EDGE",
            "EXT",
            "MAIN",
        ) and self.slope != "NEG"

    def get_window(self) -> CaptureWindow:
        channel = self.channels[1]
        point_count = min(2_000_000 if self.channels[2].is_displayed else 4_000_000, round(self.range_s * _MAX_RATE_HZ))
        first_s = self.position_s - self.range_s * {"LEFT": 0.1, "CENT": 0.5, "RIGH": 0.9}[self.reference]
        span_v = 10.24 * channel.scale_v
        is_dc_coupled = channel.coupling == "DC"
        return CaptureWindow(
            point_count, self.range_s / point_count, first_s, channel.offset_v, span_v, channel.gain, is_dc_coupled
        )

    def _format_operation_condition(self) -> str:
        """Return the operation condition register.

        Bit 5 mirrors the Arm Event Register, so it stays set after the trigger.
        """
        return f"{4096 + 8 * self.update_acquisition() + 32 * ('armed' in self._latched_events):+d}"

    def _read_event(self, event: str) -> str:
        self.update_acquisition()
        has_occurred = event in self._latched_events
        self._latched_events.discard(event)
        return f"{has_occurred:+d}"

    def _prepare_readout(self) -> tuple[CaptureMemory, int, int]:
        """Return the record, the stride between the points to read, and their count.

        Requesting fewer points than the record holds decimates it.
        """
        if self.update_acquisition() or self.memory is None:
            raise ScpiError(109, "No Data For Operation")
        is_raw = self.points_mode != "NORM" and self.acquire_type != "PEAK"
        stride = math.ceil(self.memory.window.points / (self.points if is_raw else min(self.points, 62_500)))
        return self.memory, stride, self.memory.window.points // stride

    def _format_preamble(self) -> str:
        memory, stride, point_count = self._prepare_readout()
        window = memory.window
        level_count = 256 if self.format == "BYTE" else 65536
        format_number = self.format_number
        time_fields = f"{format_number(window.interval_s * stride)},{format_number(window.first_s)},+0"
        voltage_step = format_number(window.span_v / level_count)
        voltage_fields = f"{voltage_step},{format_number(window.centre_v)},+{level_count // 2 * self.is_unsigned}"
        return f"+{int(level_count > 256)},+0,+{point_count},+1,{time_fields},{voltage_fields}"

    def _encode_waveform(self) -> memoryview:
        memory, stride, point_count = self._prepare_readout()
        codes = (
            memory.read_codes(0, point_count * stride)[::stride]
            if self.source == "CHAN1"
            else np.full(point_count, 32768, "<u2")
        )
        if self.format == "BYTE":
            codes = np.maximum(codes >> 8, 1).astype(np.uint8) ^ np.uint8(0 if self.is_unsigned else 0x80)
        else:
            codes = np.where(codes >= 0xFF00, 0xFFFF, np.maximum(codes, 1)) ^ (0 if self.is_unsigned else 0x8000)
            codes = codes.astype(">u2" if self.byte_order == "MSBF" else "<u2")
        return codes.view(np.uint8).data
