"""Keysight InfiniiVision 3000T and 4000 X oscilloscopes, triggered at EXT, tested only against an emulator."""

import re

from labrc_drivers.roles import Record
from labrc_drivers.vendors.oscilloscope import ExternalTriggerConfig, Oscilloscope, list_125_steps

_RUNNING_BIT = 8  # in :OPER:COND?


class InfiniiVision(Oscilloscope):
    Config = ExternalTriggerConfig
    models = ("SO-X3", "SO-X4", "SOX3", "SOX4")
    depths = (10_000, 100_000, 1_000_000, 2_000_000, 4_000_000)
    bytes_per_sample = 1
    rates_hz = list_125_steps(1e4, 1e9)

    def _describe_trigger_input(self) -> str:
        return "EXT TRIG IN"

    def _is_stopped(self) -> bool:
        return not int(self.ask_number(":OPER:COND?")) & _RUNNING_BIT

    def get_problems(self) -> list[str]:
        if self.config.channel > self._channel_count:
            return [f"it has no channel {self.config.channel}: change channel in the rig file"]
        return []

    @property
    def _channel_count(self) -> int:
        return 2 if re.search(r"\d{3}2", self.model) else 4

    def _start_sweep(self) -> None:
        self.ask(":AER?")  # the register stays set from the last sweep until it is read
        super()._start_sweep()

    def _is_armed(self) -> bool:
        return bool(self.ask_number(":AER?"))

    def _was_reset(self) -> bool:
        return not self.ask(":TRIG:EDGE:SOUR?").startswith("EXT")

    def _apply(self, rate_hz: float, scale_v: float, centre_v: float) -> None:
        self.raise_problems()
        signal_channel = f":CHAN{self.config.channel}"
        self.command(
            *(
                f":CHAN{channel}:DISP {int(channel == self.config.channel)}"
                for channel in range(1, self._channel_count + 1)
            ),  # a second active channel would halve the memory
            *(f"{signal_channel}:{setting}" for setting in ("PROB 1", "COUP DC", "INV 0")),
            f"{signal_channel}:SCAL {scale_v:g}",
            f"{signal_channel}:OFFS {centre_v:.6g}",
            ":TIM:MODE MAIN",
            f":TIM:RANG {self._sweep_s:.9g}",
            ":TIM:REF LEFT",
            f":TIM:POS {self._sweep_s / 10:.9g}",  # LEFT is one division in from the edge
            ":ACQ:TYPE NORM",
            ":TRIG:MODE EDGE",
            ":TRIG:EDGE:SOUR EXT",
            f":TRIG:EDGE:LEV {self.config.trigger_level_v:g}",
            ":TRIG:EDGE:SLOP POS",
            ":TRIG:SWE NORM",
        )
        self.confirm(":TIM:RANG?", self._sweep_s, tolerance=1e-3)

    def _read(self) -> Record:
        # The oscilloscope always fills its memory. Requesting fewer points decimates the record to the planned rate.
        self.command(
            f":WAV:SOUR CHAN{self.config.channel}",
            ":WAV:FORM BYTE",
            ":WAV:UNS 1",
            ":WAV:POIN:MODE RAW",
            f":WAV:POIN {self._points}",
        )
        _, _, point_count, _, interval_s, first_s, _, step_v, origin_v, reference_code = self._query_numbers(
            ":WAV:PRE?", 10
        )
        codes = self._read_codes(":WAV:DATA?", int(point_count), "u1")[
            : self._count_required_points(first_s, interval_s, point_count)
        ]
        return Record(codes, step_v, origin_v - reference_code * step_v, interval_s, first_s, 1, 0xFF)
