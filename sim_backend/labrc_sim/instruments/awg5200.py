"""Tektronix AWG5202. Channel 1 drives the modulator, and its marker 1 goes to the digitiser's trigger."""

import math

import numpy as np

from labrc_sim.instruments.scpi import (
    ChoiceParser,
    NumberParser,
    OutOfRangeError,
    ScpiDevice,
    ScpiError,
    parse_block,
    parse_boolean,
)
from labrc_sim.optics.detector_signal import Playback

_MIN_POINT_COUNT = 2400
_MARKER_1_MASK = 0x80
_FULL_SCALE_CODE = 32767
# the generator's output is too small for a modulator, so the bench has a driver amplifier
_AMPLIFIER_GAIN = 6.0


class AWG5202(ScpiDevice):
    driver = "awg5200"
    identity = "TEKTRONIX,AWG5202,{serial},FV:6.1.0054.0"
    no_error_reply = '0,"No error"'

    def get_rig_settings(self) -> dict[str, float | int | str]:
        bench = self.plant.bench
        load_ohm = bench.load_ohm if bench.load_ohm <= 1e4 else math.inf
        return {"max_v": bench.awg_limit_v, "load_ohm": load_ohm, "amplifier_gain": _AMPLIFIER_GAIN}

    def define_commands(self) -> None:
        waveform = ":WLISt:WAVeform"
        self.add_command(":WLISt:LIST?", lambda: f'"{",".join(self.tables)}"')
        self.add_command(waveform + ":NEW", self._create_waveform, str, NumberParser(1))
        self.add_command(waveform + ":DELete", self._delete_waveform, str)
        self.add_command(waveform + ":DATA", self._store_samples, str, NumberParser(0), NumberParser(1), parse_block)
        self.add_command(
            waveform + ":MARKer:DATA", self._store_markers, str, NumberParser(0), NumberParser(1), parse_block
        )
        self.add_command(waveform + ":LENGth?", lambda name: self.tables[self._validate_name(name)].size, str)
        self.add_command(waveform + ":LMINimum?", lambda: _MIN_POINT_COUNT)
        self.add_command(waveform + ":LMAXimum?", lambda: self.plant.bench.awg_points)
        self.add_command(waveform + ":GRANularity?", lambda: 1)
        self.add_setting(":INSTrument:MODE", "mode", ChoiceParser("AWG", "FGEN"))
        self.add_setting(":CLOCk:SRATe", "rate_hz", NumberParser(298, 2.5e9), self._set_rate)
        self.add_setting(":CLOCk:JITTer", "has_low_jitter", parse_boolean)
        self.add_command(
            ":SOURce[1]:CASSet:WAVeform", lambda name: setattr(self, "assigned_name", self._validate_name(name)), str
        )
        self.add_setting(":SOURce[1]:DAC:RESolution", "bits", NumberParser(12, 16))
        self.add_setting(":SOURce[1]:VOLTage[:LEVel][:IMMediate][:AMPLitude]", "amplitude_v", NumberParser(0.025, 1.5))
        self.add_setting(":SOURce[1]:VOLTage:LEVel:IMMediate:OFFSet", "offset_v", NumberParser(-2, 2))
        self.add_setting(
            ":SOURce[1]:RMODe", "run_mode", ChoiceParser("CONTinuous", "TRIGgered", "TCONtinuous", "GATed")
        )
        self.add_setting(":SOURce[1]:TINPut", "trigger_input", ChoiceParser("ITRigger", "ATRigger", "BTRigger"))
        self.add_setting(
            ":SOURce[1]:MARKer1:VOLTage[:LEVel][:IMMediate]:HIGH", "marker_high_v", NumberParser(-0.5, 1.75)
        )
        self.add_setting(":SOURce[1]:MARKer1:VOLTage[:LEVel][:IMMediate]:LOW", "marker_low_v", NumberParser(-0.3, 1.55))
        self.add_setting(":OUTPut[1][:STATe]", "output", parse_boolean)
        self.add_setting(":OUTPut2[:STATe]", "second_output", parse_boolean)
        self.add_command(":AWGControl:CONFigure:CNUMber?", lambda: 2)
        self.add_setting(":OUTPut:OFF", "are_all_off", parse_boolean)
        self.add_setting(":OUTPut[1]:PATH", "path", ChoiceParser("DCHB", "DCHV", "ACDirect", "ACAMplified"))
        self.add_setting(":OUTPut[1]:WVALue:ANALog:STATe", "waiting_value", ChoiceParser("FIRSt", "ZERO"))
        self.add_setting(":OUTPut[1]:WVALue:MARKer1", "waiting_marker", ChoiceParser("FIRSt", "LOW", "HIGH"))
        self.add_command(":AWGControl:RUN[:IMMediate]", self._start_playback)
        self.add_command(":AWGControl:STOP[:IMMediate]", lambda: setattr(self, "is_running", False))
        self.add_command(":AWGControl:RSTate?", lambda: 0 if not self.is_running else 1 if self._is_waiting else 2)
        self.add_command(":TRIGger[:IMMediate]", self._handle_trigger, ChoiceParser("ATRigger", "BTRigger"))

    def reset_settings(self) -> None:
        self.tables: dict[str, np.ndarray] = {}
        self.markers: dict[str, np.ndarray] = {}
        self.assigned_name = ""
        self.mode = "AWG"
        self.rate_hz = 2.5e9
        self.has_low_jitter = True
        self.bits = 16.0
        self.amplitude_v = 0.5
        self.offset_v = 0.0
        self.run_mode = "CONT"
        self.trigger_input = "ATR"
        self.marker_high_v = 1.0
        self.marker_low_v = 0.0
        self.output = self.second_output = self.are_all_off = self.is_running = False
        self.path = "DCHB"
        self.waiting_value = "ZERO"
        self.waiting_marker = "LOW"
        self._playback_end_s = -math.inf

    def format_number(self, value: float) -> str:
        return f"{value:.10E}"

    def update_plant(self) -> None:
        if not (self._is_output_enabled and self.is_running):
            self._playback_end_s = -math.inf
            self.plant.play_waveform(Playback.from_constant(0.0), sync=False)
        elif self.run_mode == "CONT":
            self.plant.play_waveform(self._build_playback(math.inf), self._has_marker_edge_at_start)
        elif self._is_waiting:
            self.plant.play_waveform(Playback.from_constant(self._build_playback(0).idle_v), sync=False)

    @property
    def is_second_channel_playing(self) -> bool:
        """Whether channel 2 drives its connector. Run state and All Outputs Off are shared by all channels."""
        return self.second_output and self.is_running and not self.are_all_off

    @property
    def _is_output_enabled(self) -> bool:
        return self.output and not self.are_all_off and self.mode == "AWG"

    @property
    def _is_waiting(self) -> bool:
        return self.run_mode != "CONT" and self.clock.now() >= self._playback_end_s

    @property
    def _has_marker_edge_at_start(self) -> bool:
        """Whether marker 1 rises at the start of the waveform.

        At 16-bit resolution, no bit is available for a marker.
        """
        has_rising_edge = self.waiting_marker == "LOW" and bool(self.markers[self.assigned_name][0] & _MARKER_1_MASK)
        return self.bits < 16 and has_rising_edge and self.marker_low_v < 0.5 < self.marker_high_v

    def _build_playback(self, cycles: float) -> Playback:
        waveform_table = self.tables[self.assigned_name]
        load_ohm = self.plant.bench.load_ohm
        voltage_gain = _AMPLIFIER_GAIN * 2 * load_ohm / (load_ohm + 50)
        gain_v = voltage_gain * self.amplitude_v / 2 / _FULL_SCALE_CODE
        idle_v = voltage_gain * self.offset_v + gain_v * float(waveform_table[0]) * (self.waiting_value == "FIRS")
        return Playback(waveform_table, gain_v, voltage_gain * self.offset_v, idle_v, self.rate_hz, cycles)

    def _handle_trigger(self, trigger_input: str) -> None:
        if self._is_output_enabled and self.is_running and self._is_waiting and trigger_input == self.trigger_input:
            playback = self._build_playback(1)
            self._playback_end_s = self.clock.now() + playback.duration_s
            self.plant.play_waveform(playback, self._has_marker_edge_at_start)

    def _start_playback(self) -> None:
        if self.assigned_name not in self.tables or self.tables[self.assigned_name].size < _MIN_POINT_COUNT:
            raise ScpiError(-200, "Execution error; no playable waveform is assigned")
        self.is_running = True

    def _set_rate(self, rate_hz: float) -> None:
        self.rate_hz = float(f"{rate_hz:.3g}") if self.has_low_jitter else rate_hz

    def _validate_name(self, name: str) -> str:
        if name.strip('"') not in self.tables:
            raise ScpiError(-224, "Illegal parameter value; no such waveform")
        return name.strip('"')

    def _create_waveform(self, name: str, size: float) -> None:
        name = name.strip('"')
        if name in self.tables or size > self.plant.bench.awg_points:
            raise ScpiError(-224, "Illegal parameter value; the name is in use, or the size too large")
        self.tables[name] = np.zeros(int(size), np.int16)
        self.markers[name] = np.zeros(int(size), np.uint8)

    def _delete_waveform(self, name: str) -> None:
        for waveform_name in list(self.tables) if name.upper() == "ALL" else [self._validate_name(name)]:
            del self.tables[waveform_name], self.markers[waveform_name]
            if waveform_name == self.assigned_name:
                self.is_running = self.output = False

    def _store_samples(self, name: str, start: float, size: float, payload: bytes) -> None:
        samples = np.clip(np.nan_to_num(np.frombuffer(payload[: len(payload) // 4 * 4], "<f4")), -1, 1)
        self._write_segment(
            self.tables[self._validate_name(name)], int(start), int(size), np.rint(_FULL_SCALE_CODE * samples)
        )

    def _store_markers(self, name: str, start: float, size: float, payload: bytes) -> None:
        self._write_segment(
            self.markers[self._validate_name(name)], int(start), int(size), np.frombuffer(payload, np.uint8)
        )

    def _write_segment(self, table: np.ndarray, start: int, size: int, values: np.ndarray) -> None:
        if values.size != size or start + size > table.size:
            raise OutOfRangeError()
        table[start : start + size] = values
