"""Tektronix MSO54. The generator's Sync is on channel 2."""

from functools import partial
from typing import Any

import numpy as np

from labrc_sim.instruments.capture import CaptureMemory, CaptureWindow
from labrc_sim.instruments.scope import Scope
from labrc_sim.instruments.scpi import ChoiceParser, NumberParser, ScpiError, parse_boolean

_RATES_HZ = sorted(rate * 10**exponent for exponent in range(2, 10) for rate in (1.25, 2.5, 3.125, 6.25))
_parse_channel = ChoiceParser("CH1", "CH2", "CH3", "CH4")


class MSO5(Scope):
    driver = "mso5"
    identity = "TEKTRONIX,MSO54,{serial},CF:91.1CT FV:1.40.4"
    bits = 12
    default_scale_v = 0.1

    def define_commands(self) -> None:
        self.add_command("*ESR?", self._read_event_status)
        self.add_command(":ALLEv?", self._read_all_events)
        self.add_setting(":HEADer", "has_headers", parse_boolean)
        self.add_setting(":VERBose", "is_verbose", parse_boolean)
        self.add_setting(":HORizontal:MODe", "horizontal_mode", ChoiceParser("AUTO", "MANual"))
        self.add_setting(":HORizontal:MODe:SAMPLERate", "rate_hz", NumberParser(), self._set_rate)
        self.add_command(":HORizontal[:MODe]:RECOrdlength", self._set_length, NumberParser())
        self.add_command(":HORizontal[:MODe]:RECOrdlength?", lambda: self.record_length)
        self.add_setting(":HORizontal:POSition", "position_percent", NumberParser(0, 100))
        self.add_setting(":HORizontal:DELay:MODe", "is_delayed", parse_boolean)
        self.add_setting(":ACQuire:MODe", "acquire_mode", ChoiceParser("SAMple", "PEAKdetect", "HIRes", "AVErage"))
        self.add_setting(":ACQuire:STOPAfter", "stop_after", ChoiceParser("RUNSTop", "SEQuence"))
        self.add_command(
            ":ACQuire:STATE", self._set_acquisition_state, ChoiceParser("ON", "OFF", "1", "0", "RUN", "STOP")
        )
        self.add_command(":ACQuire:STATE?", self.update_acquisition)
        self.add_command(":TRIGger:STATE?", self._get_trigger_state)
        self.add_setting(":TRIGger:A:TYPe", "trigger_type", ChoiceParser("EDGE", "WIDth", "RUNt"))
        self.add_setting(":TRIGger:A:MODe", "trigger_mode", ChoiceParser("AUTO", "NORMal"))
        self.add_setting(":TRIGger:A:EDGE:SOUrce", "trigger_source", _parse_channel)
        self.add_setting(":TRIGger:A:EDGE:SLOpe", "slope", ChoiceParser("RISe", "FALL", "EITher"))
        self.add_command(
            ":TRIGger:A:LEVel:CH#",
            lambda n, volts: setattr(self, "level_v", volts if n == 2 else self.level_v),
            NumberParser(),
        )
        add_channel_setting = partial(self.add_setting, get_channel=self.get_channel)
        add_channel_setting(":DISplay:GLObal:CH#:STATE", "is_displayed", parse_boolean)
        add_channel_setting(":CH#:SCAle", "scale_v", NumberParser(500e-6, 10))
        add_channel_setting(":CH#:OFFSet", "offset_v", NumberParser(-100, 100))
        add_channel_setting(":CH#:POSition", "position", NumberParser(-5, 5))
        add_channel_setting(":CH#:COUPling", "coupling", ChoiceParser("AC", "DC"))
        self.add_setting(":DATa:SOUrce", "source", _parse_channel)
        self.add_setting(":DATa:ENCdg", "encoding", ChoiceParser("RIBinary", "SRIbinary"))
        self.add_setting(":DATa:WIDth", "width", ChoiceParser("1", "2"))
        self.add_setting(":DATa:STARt", "first_point", NumberParser(1))
        self.add_setting(":DATa:STOP", "last_point", NumberParser(1))
        for name in ("NR_Pt", "XINcr", "XZEro", "PT_Off", "YMUlt", "YOFf", "YZEro"):
            self.add_command(f":WFMOutpre:{name}?", partial(self._get_preamble_field, name))
        self.add_command(":CURVe?", self._encode_waveform)

    def reset_settings(self) -> None:
        super().reset_settings()
        self.has_headers = self.is_verbose = self.is_delayed = True
        self.horizontal_mode = "AUTO"
        self.rate_hz = 6.25e9
        self.record_length = 2500
        self.position_percent = 50.0
        self.acquire_mode = "SAM"
        self.stop_after = "RUNST"
        self.trigger_type = "EDGE"
        self.trigger_mode = "AUTO"
        self.trigger_source = "CH1"
        self.slope = "RIS"
        self.source = "CH1"
        self.encoding = "RIB"
        self.width = "1"
        self.first_point = 1.0
        self.last_point = 2500.0
        self._events: list[ScpiError] = []

    def _execute_command(self, header: str, arguments: str, payload: bytes | None) -> Any:
        if header.startswith(":SYST") and not self.quirks.tektronix_has_scpi_errors:
            raise self.unknown_header_error
        reply = super()._execute_command(header, arguments, payload)
        if (
            self.has_headers
            and header.endswith("?")
            and not header.startswith("*")
            and not isinstance(reply, memoryview)
        ):
            return f"{header[:-1]} {self._format_reply(reply)}"
        return reply

    def is_triggered_by_sync(self) -> bool:
        return (self.trigger_type, self.trigger_source) == ("EDGE", "CH2") and self.slope != "FALL"

    def get_window(self) -> CaptureWindow:
        channel = self.channels[1]
        pretrigger_fraction = 0.5 if self.is_delayed else self.position_percent / 100
        first_s = -round(pretrigger_fraction * self.record_length) / self.rate_hz
        centre_v = channel.offset_v - channel.position * channel.scale_v
        return CaptureWindow(
            self.record_length,
            1 / self.rate_hz,
            first_s,
            centre_v,
            10.24 * channel.scale_v,
            1,
            channel.coupling == "DC",
        )

    def _read_event_status(self) -> int:
        self._events = self.errors[:]
        self.errors.clear()
        return sum({32 if -200 < error.code <= -100 else 16 for error in self._events})

    def _read_all_events(self) -> str:
        events = self._events
        self._events = []
        return (
            ",".join(f'{abs(event.code)},"{event.text}"' for event in events) or '0,"No events to report - queue empty"'
        )

    def _set_rate(self, rate_hz: float) -> None:
        if self.horizontal_mode == "MAN":
            self.rate_hz = min(_RATES_HZ, key=lambda supported_hz: abs(supported_hz - rate_hz))

    def _set_length(self, points: float) -> None:
        if self.horizontal_mode == "MAN":
            self.record_length = int(min(max(points, 1000), 62_500_000))

    def _set_acquisition_state(self, state: str) -> None:
        self.stop_acquisition()
        self.is_running = state in ("ON", "1", "RUN")
        if self.is_running and self.stop_after == "SEQ":
            self.start_single_acquisition()

    def _get_trigger_state(self) -> str:
        trigger_state = "SAVE"
        if self.update_acquisition():
            trigger_state = (
                "AUTO"
                if not self.acquisition
                else "READY"
                if self.acquisition.is_armed
                else "TRIGGER"
                if self.acquisition.memory
                else "ARMED"
            )
        return trigger_state if self.is_verbose else trigger_state[:3]

    def _prepare_readout(self) -> tuple[CaptureMemory, int, int]:
        self.update_acquisition()
        if self.memory is None or self.source != "CH1":
            raise ScpiError(-2244, "Source waveform is not active")
        return self.memory, int(self.first_point) - 1, min(int(self.last_point), self.memory.window.points)

    def _get_preamble_field(self, name: str) -> float:
        memory, start_index, stop_index = self._prepare_readout()
        window = memory.window
        return {
            "NR_Pt": stop_index - start_index,
            "XINcr": window.interval_s,
            "XZEro": 0.0,
            "PT_Off": round(-window.first_s / window.interval_s) - start_index,
            "YMUlt": window.span_v / 256 ** int(self.width),
            "YOFf": 0.0,
            "YZEro": float(window.centre_v),
        }[name]

    def _encode_waveform(self) -> memoryview:
        memory, start_index, stop_index = self._prepare_readout()
        adc_codes = (memory.read_codes(start_index, stop_index) ^ 0x8000).view("<i2")
        adc_codes = (
            (adc_codes >> 8).astype(np.int8)
            if self.width == "1"
            else adc_codes.astype("<i2" if self.encoding == "SRI" else ">i2")
        )
        self.block_digits = len(str(adc_codes.nbytes))
        return adc_codes.view(np.uint8).data
