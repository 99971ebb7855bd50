"""Rigol DHO814 and DS1054Z oscilloscopes. The generator's Sync is on channel 2."""

import math
from functools import partial
from typing import Any

import numpy as np

from labrc_sim.instruments.capture import CaptureMemory, CaptureWindow
from labrc_sim.instruments.scope import Scope
from labrc_sim.instruments.scpi import ChoiceParser, NumberParser, OutOfRangeError, ScpiError, parse_boolean

_parse_channel = ChoiceParser(*(f"CHANnel{n}" for n in range(1, 5)))
# Above 100 kSa/s, a DHO800 supports only these sample rates.
_DHO_RATES_HZ = (125e3, 250e3, 500e3, 1.25e6, 2.5e6, 6.25e6, 12.5e6, 31.25e6, 62.5e6, 156.25e6, 312.5e6, 625e6)
_MAX_CONSECUTIVE_SETTINGS = 8


def _clamp_value(value: float, minimum: float, maximum: float) -> float:
    return float(min(max(value, minimum), maximum))


class DHO814(Scope):
    driver = "dho814"
    identity = "RIGOL TECHNOLOGIES,DHO814,{serial},00.01.05"
    no_error_reply = '0,"No error"'
    unknown_header_error = ScpiError(-100, "Command err")
    reply_time_s = 0.024

    bits = 12
    divisions = 10
    screen_points = 1000
    codes_per_division = 7500  # on a 16-bit scale
    # (maximum V/div, offset limit)
    offset_limits_v: tuple[tuple[float, float], ...] = ((0.065, 1), (0.27, 8), (2.75, 20), (10, 100))
    has_auto_roll = True
    mid_scale_byte = 128
    arming_s = 0.2  # the trigger status remains STOP during this time

    def define_commands(self) -> None:
        self.add_command(":RUN", partial(self._start_acquisition, is_single=False))
        self.add_command(":SINGle", partial(self._start_acquisition, is_single=True))
        self.add_command(":STOP", self.stop_acquisition)
        self.add_command(":TFORce", lambda: self.acquisition.handle_trigger() if self.acquisition else None)
        self.add_command(":TRIGger:STATus?", self._get_trigger_status)
        self.add_setting(":TRIGger:MODE", "trigger_mode", ChoiceParser("EDGE", "PULSe", "SLOPe"))
        self.add_setting(":TRIGger:SWEep", "sweep_mode", ChoiceParser("AUTO", "NORMal", "SINGle"))
        self.add_setting(":TRIGger:COUPling", "trigger_coupling", ChoiceParser("DC", "AC", "LFReject", "HFReject"))
        self.add_setting(":TRIGger:EDGE:SOURce", "trigger_source", _parse_channel)
        self.add_setting(":TRIGger:EDGE:SLOPe", "slope", ChoiceParser("POSitive", "NEGative", "RFALl"))
        self.add_setting(":TRIGger:EDGE:LEVel", "level_v", NumberParser(), self._set_level)
        self.add_setting(":ACQuire:TYPE", "acquire_type", ChoiceParser("NORMal", "PEAK", "AVERages"))
        self.add_command(":ACQuire:MDEPth", self._set_depth, str.upper)
        self.add_command(":ACQuire:MDEPth?", lambda: f"{self.get_window().points:.4E}")
        self.add_command(":ACQuire:SRATe?", lambda: 1 / self.get_window().interval_s)
        self.add_setting(":TIMebase:MODE", "timebase_mode", ChoiceParser("MAIN", "XY", "ROLL"))
        if self.has_auto_roll:
            self.add_setting(":TIMebase:ROLL", "auto_roll", parse_boolean)
        self.add_setting(":TIMebase[:MAIN]:SCALe", "scale_s", str, self._set_timebase)
        self.add_setting(":TIMebase[:MAIN][:OFFSet]", "offset_s", NumberParser(), self._set_delay)
        add_channel_setting = partial(self.add_setting, get_channel=self.get_channel)
        add_channel_setting(":CHANnel#:DISPlay", "is_displayed", parse_boolean)
        add_channel_setting(":CHANnel#:COUPling", "coupling", ChoiceParser("DC", "AC", "GND"))
        add_channel_setting(":CHANnel#:PROBe", "probe", NumberParser(0.001, 50000))
        add_channel_setting(":CHANnel#:INVert", "is_inverted", parse_boolean)
        add_channel_setting(":CHANnel#:BWLimit", "bandwidth", ChoiceParser("OFF", "20M"))
        add_channel_setting(":CHANnel#:SCALe", "scale_v", NumberParser(500e-6, 10))
        add_channel_setting(":CHANnel#:OFFSet", "offset_v", NumberParser(), self._set_offset)
        self.add_setting(":WAVeform:SOURce", "source", _parse_channel)
        self.add_setting(":WAVeform:MODE", "read_mode", ChoiceParser("NORMal", "MAXimum", "RAW"), self._set_read_mode)
        self.add_setting(":WAVeform:FORMat", "format", ChoiceParser("BYTE", "WORD"))
        self.add_setting(":WAVeform:STARt", "first_point", self._parse_point_index)
        self.add_setting(":WAVeform:STOP", "last_point", self._parse_point_index)
        self.add_command(":WAVeform:PREamble?", self._format_preamble)
        for field_index, name in enumerate(
            ("XINCrement", "XORigin", "XREFerence", "YINCrement", "YORigin", "YREFerence"), 4
        ):
            self.add_command(
                f":WAVeform:{name}?",
                partial(lambda field_index: self._format_preamble().split(",")[field_index], field_index),
            )
        self.add_command(":WAVeform:POINts?", lambda: self._format_preamble().split(",")[2])
        self.add_command(":WAVeform:DATA?", self._encode_waveform)

    def reset_settings(self) -> None:
        super().reset_settings()
        self.trigger_mode = "EDGE"
        self.sweep_mode = "AUTO"
        self.trigger_coupling = "DC"
        self.trigger_source = "CHAN1"
        self.slope = "POS"
        self.acquire_type = "NORM"
        self.depth = 10_000
        self.timebase_mode = "MAIN"
        self.auto_roll = self.has_auto_roll
        self.scale_s = 2e-6
        self.offset_s = 0.0
        self.source = "CHAN1"
        self.read_mode = "NORM"
        self.format = "BYTE"
        self.first_point = 1
        self.last_point = self.screen_points
        self._stopped_until_s = -math.inf
        self._depth_on_entering_raw = self.depth
        self._consecutive_setting_count = 0

    def _execute_command(self, header: str, arguments: str, payload: bytes | None) -> Any:
        self._consecutive_setting_count = 0 if header.endswith("?") else self._consecutive_setting_count + 1
        if self.quirks.rigol_drops_unpaced_settings and self._consecutive_setting_count > _MAX_CONSECUTIVE_SETTINGS:
            return None
        return super()._execute_command(header, arguments, payload)

    def _set_read_mode(self, mode: str) -> None:
        if mode != self.read_mode:
            self._depth_on_entering_raw = self.depth
        self.read_mode = mode

    def query_operation_complete(self) -> str:
        return "0"  # this firmware always replies 0

    def _list_depths(self) -> list[int]:
        displayed_count = sum(channel.is_displayed for channel in self.channels.values())
        max_depth = {1: 25_000_000, 2: 10_000_000}.get(max(displayed_count, 1), 5_000_000)
        return [
            memory_depth
            for memory_depth in (10**3, 10**4, 10**5, 10**6, 5 * 10**6, 10**7, 25 * 10**6)
            if memory_depth <= max_depth
        ]

    def _set_depth(self, text: str) -> None:
        if "E+" in text:  # the instrument rejects the notation that its own query returns
            raise OutOfRangeError()
        memory_depth = 10**6 if text == "AUTO" else NumberParser()(text.replace("K", "E3").replace("M", "E6"))
        if memory_depth < self._list_depths()[-1] and memory_depth not in self._list_depths():
            raise OutOfRangeError()
        self.depth = int(memory_depth)

    def _set_timebase(self, text: str) -> None:
        scale_s = NumberParser()(text)
        if len(text.upper().partition("E")[0].replace(".", "").lstrip("+0")) > 12:
            scale_s *= 0.99  # the instrument truncates long numbers instead of rounding them
        is_stopped = self.memory and not self.update_acquisition()
        max_span_s = (
            self.memory.window.points * self.memory.window.interval_s if self.memory and is_stopped else math.inf
        )
        self.scale_s = _clamp_value(scale_s, 5e-9, min(500, max_span_s / self.divisions))

    def _set_delay(self, offset_s: float) -> None:
        self.offset_s = _clamp_value(offset_s, -self.divisions / 2 * self.scale_s, max(1, 100 * self.scale_s))

    def _set_offset(self, channel_number: int, offset_v: float) -> None:
        channel = self.get_channel(channel_number)
        limit_v = next(
            offset_limit_v for max_scale_v, offset_limit_v in self.offset_limits_v if channel.scale_v <= max_scale_v
        )
        channel.offset_v = _clamp_value(offset_v, -limit_v, limit_v)

    def _set_level(self, level_v: float) -> None:
        channel = self.channels[int(self.trigger_source[-1])]
        limit_v = 4.5 * channel.scale_v
        self.level_v = _clamp_value(level_v, -limit_v - channel.offset_v, limit_v - channel.offset_v)

    def _select_rate_hz(self, max_rate_hz: float) -> float:
        """Return the highest supported rate up to `max_rate_hz`, at which the memory exactly covers the screen.

        At a lower rate, the record extends past both edges of the screen.
        """
        supported_rates_hz = [rate_hz for rate_hz in _DHO_RATES_HZ if rate_hz <= max_rate_hz * (1 + 1e-9)]
        return max(supported_rates_hz, default=min(max_rate_hz, 100e3))

    def get_window(self) -> CaptureWindow:
        channel = self.channels[1]
        span_s = self.divisions * self.scale_s
        point_count = min(self.depth, self._list_depths()[-1])
        interval_s = 1 / self._select_rate_hz(point_count / span_s)
        volts_per_code = channel.scale_v / self.codes_per_division
        offset_step_v = volts_per_code * (256 if self.bits == 8 else 1)
        return CaptureWindow(
            point_count,
            interval_s,
            first_s=self.offset_s - point_count * interval_s / 2,
            centre_v=-round(channel.offset_v / offset_step_v) * offset_step_v,
            span_v=65536 * volts_per_code,
            gain=channel.gain,
            dc_coupled=channel.coupling == "DC",
        )

    def _start_acquisition(self, is_single: bool) -> None:
        if not self.update_acquisition():
            self._stopped_until_s = self.clock.now() + self.arming_s
        self.is_running = True
        self.acquisition = None
        if is_single or self.sweep_mode == "SING":
            self.sweep_mode = "SING"
            self.start_single_acquisition()

    def stop_acquisition(self) -> None:
        if self.update_acquisition() and self.sweep_mode == "AUTO":
            self.memory = CaptureMemory.capture_record(self.plant, self.get_window(), self.bits)
        super().stop_acquisition()

    def is_triggered_by_sync(self) -> bool:
        is_rolling = self.timebase_mode == "ROLL" or (self.auto_roll and self.scale_s >= 0.05)
        return self.trigger_mode == "EDGE" and self.trigger_source == "CHAN2" and self.slope != "NEG" and not is_rolling

    def _get_trigger_status(self) -> str:
        if not self.update_acquisition() or self.clock.now() < self._stopped_until_s:
            return "STOP"
        if self.acquisition is None:
            return "AUTO" if self.sweep_mode == "AUTO" else "WAIT"
        return "WAIT" if self.acquisition.is_armed else "TD" if self.acquisition.memory else "RUN"

    def _parse_point_index(self, text: str) -> int:
        return int(NumberParser(1, self.get_window().points if self.read_mode != "NORM" else self.screen_points)(text))

    def _prepare_readout(self) -> tuple[CaptureWindow, int, int]:
        """Return the window of the record to read, the stride between points, and the ADC codes per unit of the reply."""
        self.update_acquisition()
        window = self.memory.window if self.memory else self.get_window()
        stride = max(window.points // self.screen_points, 1) if self.read_mode == "NORM" else 1
        return window, stride, 256 if self.format == "BYTE" or self.bits == 8 else 1

    def _format_preamble(self) -> str:
        window, stride, codes_per_unit = self._prepare_readout()
        step_v = window.span_v / 65536 * codes_per_unit
        format_fields = f"{int(self.format == 'WORD')},{('NORM', 'MAX', 'RAW').index(self.read_mode)}"
        time_fields = f"{window.interval_s * stride:.6E},{window.first_s:.6E},0.000000E-12"
        y_reference = 32768 if codes_per_unit == 1 else self.mid_scale_byte
        voltage_fields = (
            f"{step_v:.6E},{round(-window.centre_v / step_v) + 32768 // codes_per_unit - y_reference},{y_reference}"
        )
        point_count = (
            self.screen_points
            if self.quirks.rigol_preamble_points_are_stale
            else self.last_point - self.first_point + 1
        )
        return f"{format_fields},{point_count},1,{time_fields},{voltage_fields}"

    def _encode_waveform(self) -> memoryview:
        _, stride, codes_per_unit = self._prepare_readout()
        if self.memory is None or (self.read_mode == "RAW" and self._get_trigger_status() != "STOP"):
            return memoryview(b"")
        if self.quirks.rigol_raw_mode_goes_stale and self._depth_on_entering_raw != self.depth:
            return memoryview(b"")
        adc_codes = self.memory.read_codes((self.first_point - 1) * stride, self.last_point * stride)[::stride]
        if self.source != "CHAN1":
            adc_codes = np.full_like(adc_codes, 32768)
        adc_codes = np.ascontiguousarray(
            adc_codes if codes_per_unit == 1 else adc_codes >> 8, "<u2" if self.format == "WORD" else np.uint8
        )
        return adc_codes.view(np.uint8).data


class DS1054Z(DHO814):
    driver = "ds1000z"
    identity = "RIGOL TECHNOLOGIES,DS1054Z,{serial},00.04.02.SP4"
    unknown_header_error = ScpiError(-113, "Undefined header; command cannot be found")
    reply_time_s = 0.005

    bits = 8
    divisions = 12
    screen_points = 1200
    codes_per_division = 25 * 256
    offset_limits_v = ((0.49, 2), (10, 100))
    has_auto_roll = False
    mid_scale_byte = 127

    def define_commands(self) -> None:
        self.add_command(":ACQuire:MDEPth?", lambda: "AUTO" if self.depth == 10_000 else self.get_window().points)
        super().define_commands()

    def reset_settings(self) -> None:
        super().reset_settings()
        for channel in self.channels.values():
            channel.probe = 10.0

    def query_operation_complete(self) -> str:
        return "1"

    def _select_rate_hz(self, max_rate_hz: float) -> float:
        return min(max_rate_hz, 1e9)

    def _list_depths(self) -> list[int]:
        displayed_count = sum(channel.is_displayed for channel in self.channels.values())
        return [
            12 * 10**exponent // (1 if displayed_count < 2 else 2 if displayed_count == 2 else 4)
            for exponent in range(3, 7)
        ]

    def _set_depth(self, text: str) -> None:
        if text != "AUTO" and NumberParser()(text) not in self._list_depths():
            raise OutOfRangeError()
        if self.update_acquisition() or not self.quirks.rigol_depth_needs_running:
            self.depth = 10_000 if text == "AUTO" else int(float(text))

    def _encode_waveform(self) -> memoryview:
        if self.last_point - self.first_point >= (250_000 if self.format == "BYTE" else 125_000):
            self.queue_error(OutOfRangeError())
            return memoryview(b"")
        return super()._encode_waveform()
