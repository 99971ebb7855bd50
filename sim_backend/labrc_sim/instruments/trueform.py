"""Keysight 33522B waveform generator. Channel 1 drives the modulator; Sync goes to the digitiser's trigger."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from labrc_sim.instruments.scpi import (
    ChoiceParser,
    NumberParser,
    OutOfRangeError,
    ScpiDevice,
    ScpiError,
    SettingsConflictError,
    parse_block,
    parse_boolean,
)
from labrc_sim.optics.detector_signal import Playback

_FULL_SCALE_CODE = 32767
_SOURCE_OHM = 50
_OPEN_CIRCUIT_PEAK_V = 10.0
_INFINITY = 9.9e37
_SINE_TABLE = np.rint(_FULL_SCALE_CODE * np.sin(np.arange(1000) * 2 * np.pi / 1000))
_FILTER_CORNERS = {"NORM": 0.27, "STEP": 0.13}  # -3 dB frequency, as a fraction of the sample rate
_COUPLINGS = {"VOLTage": "is_voltage_coupled", "FREQuency": "is_frequency_coupled", "RATE": "is_rate_coupled"}


def _compute_divider_ratio(load_ohm: float) -> float:
    return load_ohm / (load_ohm + _SOURCE_OHM)


def _parse_number_or_infinity(minimum: float, maximum: float, text: str) -> float:
    return _INFINITY if text.upper() in ("INF", "INFINITY") else NumberParser(minimum, maximum)(text)


def _filter_table(table: np.ndarray, corner_frequency: float) -> np.ndarray:
    from scipy.signal import butter, lfilter

    return lfilter(*butter(4, 2 * corner_frequency), table - float(table[0])) + table[0]


@dataclass
class _Channel:
    output: bool = False
    load_ohm: float = 50.0
    function: str = "SIN"
    frequency_hz: float = 1e3
    amplitude_v: float = 0.1  # peak to peak, regardless of `unit`
    unit: str = "VPP"
    polarity: str = "NORM"
    offset_v: float = 0.0
    selected: str = ""
    filter: str = "STEP"
    rate_hz: float = 40e3
    advance: str = "SRAT"
    burst: bool = False
    burst_mode: str = "TRIG"
    cycles: float = 1.0
    phase_deg: float = 0.0
    trigger: str = "IMM"
    trigger_delay_s: float = 0.0
    is_initiated: bool = True
    sync_mode: str = "NORM"
    sync_polarity: str = "NORM"
    marker: float = 4.0
    combine_feed: str = "NONE"
    tracking: str = "OFF"  # if not OFF, the other channel copies this one
    tables: dict[str, np.ndarray] = field(default_factory=dict)


def _convert_from_vpp(peak_to_peak_v: float, channel: _Channel) -> float:
    """Convert `peak_to_peak_v` to the unit of `channel`. The RMS is that of a sine, regardless of the waveform."""
    if channel.unit == "VPP":
        return peak_to_peak_v
    rms_v = peak_to_peak_v / math.sqrt(8)
    return rms_v if channel.unit == "VRMS" else 10 * math.log10(1e3 * rms_v**2 / channel.load_ohm)


def _convert_to_vpp(amplitude: float, channel: _Channel) -> float:
    if channel.unit == "VPP":
        return amplitude
    if channel.unit == "VRMS":
        return math.sqrt(8) * amplitude
    return math.sqrt(8 * channel.load_ohm * 1e-3 * 10 ** (min(amplitude, 100) / 10))


class Trueform(ScpiDevice):
    driver = "33522b"
    identity = "Agilent Technologies,33522B,{serial},4.00-1.19-2.00-58-00"

    def get_rig_settings(self) -> dict[str, float | int | str]:
        bench = self.plant.bench
        return {"max_v": bench.awg_limit_v, "load_ohm": bench.load_ohm if bench.load_ohm <= 1e4 else math.inf}

    def define_commands(self) -> None:
        add_channel_setting = partial(self.add_setting, get_channel=self._get_channel)
        add_channel_setting(":OUTPut#[:STATe]", "output", parse_boolean)
        add_channel_setting(":OUTPut#:LOAD", "load_ohm", partial(_parse_number_or_infinity, 1, 1e4), self._set_load)
        add_channel_setting(":OUTPut#:SYNC:MODE", "sync_mode", ChoiceParser("NORMal", "CARRier", "MARKer"))
        add_channel_setting(":TRIGger#:SOURce", "trigger", ChoiceParser("BUS", "EXTernal", "IMMediate", "TIMer"))
        add_channel_setting(":OUTPut#:POLarity", "polarity", ChoiceParser("NORMal", "INVerted"))
        add_channel_setting(":OUTPut#:SYNC:POLarity", "sync_polarity", ChoiceParser("NORMal", "INVerted"))
        add_channel_setting(":TRIGger#:DELay", "trigger_delay_s", NumberParser(0, 1000))
        add_channel_setting(":INITiate#:CONTinuous", "is_initiated", parse_boolean)
        self.add_setting(":OUTPut:SYNC", "sync", parse_boolean)
        self.add_setting(":OUTPut:SYNC:SOURce", "sync_source", ChoiceParser("CH1", "CH2"))
        self.add_setting(":OUTPut:TRIGger", "trigger_out", parse_boolean)
        self.add_setting(":FORMat:BORDer", "byte_order", ChoiceParser("NORMal", "SWAPped"))
        self.add_command("*TRG", self._handle_trigger)
        source_prefix = "[:SOURce#]"
        add_channel_setting(source_prefix + ":FUNCtion", "function", ChoiceParser("SINusoid", "DC", "ARBitrary"))
        add_channel_setting(source_prefix + ":VOLTage:UNIT", "unit", ChoiceParser("VPP", "VRMS", "DBM"))
        add_channel_setting(source_prefix + ":FREQuency", "frequency_hz", NumberParser(1e-6, 30e6))
        self.add_command(source_prefix + ":VOLTage", self._set_amplitude, NumberParser())
        self.add_command(
            source_prefix + ":VOLTage?",
            lambda n: _convert_from_vpp(self._get_channel(n).amplitude_v, self._get_channel(n)),
        )
        add_channel_setting(source_prefix + ":VOLTage:OFFSet", "offset_v", NumberParser(), self._set_offset)
        add_channel_setting(
            source_prefix + ":FUNCtion:ARBitrary:FILTer", "filter", ChoiceParser("OFF", "STEP", "NORMal")
        )
        add_channel_setting(source_prefix + ":FUNCtion:ARBitrary:SRATe", "rate_hz", NumberParser(), self._set_rate)
        add_channel_setting(source_prefix + ":FUNCtion:ARBitrary:ADVance", "advance", ChoiceParser("SRATe", "TRIGger"))
        add_channel_setting(source_prefix + ":BURSt:STATe", "burst", parse_boolean, self._set_burst)
        add_channel_setting(source_prefix + ":BURSt:MODE", "burst_mode", ChoiceParser("TRIGgered", "GATed"))
        add_channel_setting(source_prefix + ":BURSt:NCYCles", "cycles", partial(_parse_number_or_infinity, 1, 1e8))
        add_channel_setting(source_prefix + ":BURSt:PHASe", "phase_deg", NumberParser(-360, 360), self._set_phase)
        add_channel_setting(source_prefix + ":MARKer:POINt", "marker", NumberParser(4, 16e6))
        add_channel_setting(source_prefix + ":COMBine:FEED", "combine_feed", ChoiceParser("CH1", "CH2", "NONE"))
        add_channel_setting(source_prefix + ":TRACk", "tracking", ChoiceParser("OFF", "ON", "INVerted"))
        for keyword, name in _COUPLINGS.items():  # each coupling has one state, shared by both channels
            self.add_setting(
                f"{source_prefix}:{keyword}:COUPle[:STATe]", name, parse_boolean, get_channel=lambda _: self
            )
        self.add_command(source_prefix + ":FUNCtion:ARBitrary", self._select_table, str)
        self.add_command(source_prefix + ":FUNCtion:ARBitrary?", lambda n: f'"{self._get_channel(n).selected}"')
        self.add_command(source_prefix + ":DATA:VOLatile:CLEar", lambda n: self._get_channel(n).tables.clear())
        self.add_command(source_prefix + ":DATA:VOLatile:FREE?", lambda n: f"{self._count_free_points(n):+d}")
        self.add_command(
            source_prefix + ":DATA:VOLatile:CATalog?",
            lambda n: ",".join(f'"{table_name}"' for table_name in self._get_channel(n).tables) or '""',
        )
        self.add_command(source_prefix + ":DATA:ARBitrary:DAC", partial(self._store_table, "i2"), str, parse_block)
        self.add_command(source_prefix + ":DATA:ARBitrary", partial(self._store_table, "f4"), str, parse_block)
        self.add_command(source_prefix + ":DATA:ATTRibute:POINts?", self._format_point_count, str, optional_count=1)

    def reset_settings(self) -> None:
        self.channels = {1: _Channel(), 2: _Channel()}
        self.is_voltage_coupled = self.is_frequency_coupled = self.is_rate_coupled = False
        self.sync = True
        self.trigger_out = False
        self.sync_source = "CH1"
        self.byte_order = "SWAP" if self.quirks.awg_swapped_by_default else "NORM"
        self._burst_end_s = -math.inf

    def format_number(self, value: float) -> str:
        return f"{value:+.15E}"

    def query_operation_complete(self) -> str:
        if self.quirks.awg_opc_waits_for_burst:
            self.busy_until_s = self._burst_end_s
        return "1"

    def update_plant(self) -> None:
        self._apply_coupling()
        channel = self.channels[1]
        if not channel.output:
            self._burst_end_s = -math.inf
            self.plant.play_waveform(Playback.from_constant(0.0), sync=False)
        elif not channel.burst or channel.trigger in ("IMM", "TIM"):
            self.plant.play_waveform(self._build_playback(cycles=math.inf), self._has_sync_edge_at_start)
        elif self.clock.now() >= self._burst_end_s:
            self.plant.play_waveform(Playback.from_constant(self._build_playback(cycles=0).idle_v), sync=False)

    def _apply_coupling(self) -> None:
        """Copy tracked and coupled settings. Coupling is modelled from channel 1 to channel 2 only, at a ratio of 1."""
        channel_1, channel_2 = self.channels.values()
        for source_channel, target_channel in ((channel_1, channel_2), (channel_2, channel_1)):
            if source_channel.tracking != "OFF":
                target_channel.amplitude_v = source_channel.amplitude_v
                target_channel.offset_v = source_channel.offset_v
        if self.is_voltage_coupled:
            channel_2.amplitude_v = channel_1.amplitude_v
            channel_2.offset_v = channel_1.offset_v
        if self.is_frequency_coupled:
            channel_2.frequency_hz = channel_1.frequency_hz
        if self.is_rate_coupled:
            channel_2.rate_hz = channel_1.rate_hz

    def _add_combined_channel(self, playback: Playback) -> Playback:
        """Return `playback` plus channel 2, if Combine is on. Channel 2 is modelled as constant at its peak voltage."""
        channel_1, channel_2 = self.channels.values()
        if channel_1.combine_feed != "CH2" or (self.quirks.awg_combine_needs_second_output and not channel_2.output):
            return playback
        added_v = (
            channel_2.amplitude_v
            / 2
            * _compute_divider_ratio(self.plant.bench.load_ohm)
            / _compute_divider_ratio(channel_2.load_ohm)
        )
        return replace(playback, offset_v=playback.offset_v + added_v, idle_v=playback.idle_v + added_v)

    @property
    def _has_sync_edge_at_start(self) -> bool:
        """Whether Sync rises at the start of the waveform.

        An inverted Sync rises only after the burst. Both an inverted and a delayed Sync are emulated as having no edge.
        """
        channel = self.channels[1]
        is_immediate = channel.sync_polarity == "NORM" and not channel.trigger_delay_s
        return self.sync and self.sync_source == "CH1" and is_immediate

    def _handle_trigger(self) -> None:
        channel = self.channels[1]
        if channel.trigger != "BUS" or not channel.is_initiated:
            raise ScpiError(-211, "Trigger ignored")
        if channel.output and channel.burst and channel.burst_mode == "TRIG" and self.clock.now() >= self._burst_end_s:
            playback = self._build_playback(channel.cycles)
            self._burst_end_s = self.clock.now() + channel.trigger_delay_s + playback.duration_s
            self.plant.play_waveform(playback, self._has_sync_edge_at_start)

    def _build_playback(self, cycles: float) -> Playback:
        channel = self.channels[1]
        table = np.zeros_like(_SINE_TABLE) if channel.function == "DC" else _SINE_TABLE
        rate_hz = min(channel.frequency_hz * _SINE_TABLE.size, 250e6)
        if channel.function == "ARB" and channel.selected in channel.tables:
            table = channel.tables[channel.selected]
            rate_hz = channel.rate_hz
            if channel.advance == "TRIG":
                table = table[:1]
            if cycles and channel.filter != "OFF":
                table = _filter_table(table, _FILTER_CORNERS[channel.filter])
        if channel.phase_deg:
            table = np.roll(table, -round(table.size * channel.phase_deg / 360))
        voltage_span = (
            max(float(table.max()) - float(table.min()), 1)
            if self.quirks.awg_volt_spans_table
            else 2 * _FULL_SCALE_CODE
        )
        # The source impedance is 50 ohm regardless of LOAD, so a wrong LOAD setting gives a wrong voltage.
        voltage_scale = _compute_divider_ratio(self.plant.bench.load_ohm) / _compute_divider_ratio(channel.load_ohm)
        gain_v = voltage_scale * channel.amplitude_v / voltage_span
        offset_v = voltage_scale * channel.offset_v
        if channel.polarity == "INV":
            gain_v = -gain_v
        idle_v = offset_v + gain_v * float(table[0]) * self.quirks.awg_rests_at_first_point
        return self._add_combined_channel(Playback(table, gain_v, offset_v, idle_v, rate_hz, cycles))

    def _get_channel(self, channel_number: int) -> _Channel:
        if channel_number not in self.channels:
            raise ScpiError(-114, "Header suffix out of range")
        return self.channels[channel_number]

    def _set_burst(self, channel_number: int, is_enabled: bool) -> None:
        channel = self._get_channel(channel_number)
        was_enabled = channel.burst
        channel.burst = is_enabled
        if is_enabled and not was_enabled and self.quirks.awg_reports_burst_conflicts:
            self.queue_error(
                ScpiError(-221, "Settings conflict;sweep turned off by selection of other mode or modulation")
            )

    def _set_phase(self, channel_number: int, phase_deg: float) -> None:
        channel = self._get_channel(channel_number)
        is_long = channel.selected in channel.tables and channel.tables[channel.selected].size > 1_000_000
        if is_long and self.quirks.awg_reports_burst_conflicts:
            raise SettingsConflictError()
        channel.phase_deg = phase_deg

    def _set_load(self, channel_number: int, load_ohm: float) -> None:
        channel = self._get_channel(channel_number)
        voltage_scale = _compute_divider_ratio(load_ohm) / _compute_divider_ratio(channel.load_ohm)
        channel.load_ohm = load_ohm
        channel.amplitude_v *= voltage_scale
        channel.offset_v *= voltage_scale

    def _set_with_limits(self, channel: _Channel, name: str, value: float, minimum: float, maximum: float) -> None:
        is_in_range = minimum - 1e-9 <= value <= maximum + 1e-9
        if is_in_range or self.quirks.awg_clips_out_of_range:
            setattr(channel, name, min(max(value, minimum), maximum))
        if not is_in_range:
            raise OutOfRangeError()

    def _set_amplitude(self, channel_number: int, amplitude: float) -> None:
        channel = self._get_channel(channel_number)
        amplitude_vpp = _convert_to_vpp(amplitude, channel)
        peak_v = _OPEN_CIRCUIT_PEAK_V * _compute_divider_ratio(channel.load_ohm)
        self._set_with_limits(
            channel, "amplitude_v", amplitude_vpp, peak_v / 5000, 2 * (peak_v - abs(channel.offset_v))
        )

    def _set_offset(self, channel_number: int, volts: float) -> None:
        channel = self._get_channel(channel_number)
        max_offset_v = _OPEN_CIRCUIT_PEAK_V * _compute_divider_ratio(channel.load_ohm) - channel.amplitude_v / 2
        self._set_with_limits(channel, "offset_v", volts, -max_offset_v, max_offset_v)

    def _set_rate(self, channel_number: int, rate_hz: float) -> None:
        channel = self._get_channel(channel_number)
        self._set_with_limits(channel, "rate_hz", rate_hz, 1e-6, 62.5e6 if channel.filter == "OFF" else 250e6)

    def _count_free_points(self, channel_number: int) -> int:
        used_points = sum(-(-table.size // 128) * 128 for table in self._get_channel(channel_number).tables.values())
        return self.plant.bench.awg_points - used_points

    def _get_table(self, channel_number: int, name: str) -> np.ndarray:
        if name not in self._get_channel(channel_number).tables:
            raise ScpiError(785, "Specified arb waveform does not exist")
        return self._get_channel(channel_number).tables[name]

    def _format_point_count(self, channel_number: int, name: str = "") -> str:
        name = name.strip('"').upper() or self._get_channel(channel_number).selected
        return f"{self._get_table(channel_number, name).size:+d}"

    def _select_table(self, channel_number: int, name: str) -> None:
        name = name.strip('"').upper()
        self._get_table(channel_number, name)
        self._get_channel(channel_number).selected = name

    def _store_table(self, type_code: str, channel_number: int, name: str, payload: bytes | list[float]) -> None:
        dtype = np.dtype(("<" if self.byte_order == "SWAP" else ">") + type_code)
        if isinstance(payload, list):
            if len(payload) > 65_536 or max(map(abs, payload)) > (1 if type_code == "f4" else _FULL_SCALE_CODE):
                raise OutOfRangeError()
            payload = np.array(payload).astype(dtype).tobytes()
        if not re.fullmatch(r"[A-Za-z]\w{0,11}", name):
            raise ScpiError(-224, "Illegal parameter value")
        if name.upper() in self._get_channel(channel_number).tables:
            raise ScpiError(786, "Specified arb waveform already exists")
        if len(payload) % dtype.itemsize or len(payload) < 8 * dtype.itemsize:
            raise ScpiError(-161, "Invalid block data")
        table = np.frombuffer(payload, dtype)
        if table.size > self._count_free_points(channel_number):
            raise ScpiError(781, "Not enough memory to store new arb waveform")
        if type_code == "f4":
            table = np.rint(_FULL_SCALE_CODE * np.clip(np.nan_to_num(table), -1, 1))
        self._get_channel(channel_number).tables[name.upper()] = table.astype(np.int16)
