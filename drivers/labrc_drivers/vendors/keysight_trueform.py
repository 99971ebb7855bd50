"""Keysight Trueform 33522B waveform generator, tested only against an emulator.

The Combine, tracking and coupling commands are those of public drivers for the 33500B. Whether Combine adds channel 2
while that channel's output is off is unconfirmed, so the driver disables Combine in either case.
"""

import hashlib
import math
import re
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from labrc_drivers.errors import InstrumentError, RecordError
from labrc_drivers.links.visa import MIN_TRANSFER_BYTES_PER_S
from labrc_drivers.roles import Generator, GeneratorConfig
from labrc_drivers.text_instrument import ScpiInstrument

_FULL_SCALE_CODE = 32767
_WAVEFORM_NAME = "LABRC"
_MAX_CACHED_WAVEFORM_COUNT = 128  # bounds the length of the catalogue reply
_BUILT_IN_BLOCK_COUNT = 2  # a built-in waveform may remain after the memory is cleared
_MIN_POINT_COUNT = 32  # the minimum on a 33600A
_MIN_PEAK_V = 0.001
# Both extremes end every table, so that VOLT means the same whether it refers to the table's span or the DAC's,
# and the offset can stay at zero.
_TRAILER_CODES = (_FULL_SCALE_CODE, -_FULL_SCALE_CODE, 0, 0, 0, 0, 0)
# Settings that link the two channels: header -> (name in messages, value that disables it)
_CHANNEL_LINKS = {
    "SOUR1:TRAC": ("tracking of channel 1", "OFF"),
    "SOUR2:TRAC": ("tracking of channel 2", "OFF"),
    "SOUR1:COMB:FEED": ("Combine into channel 1", "NONE"),
    "SOUR2:COMB:FEED": ("Combine into channel 2", "NONE"),
    "SOUR1:VOLT:COUP:STAT": ("voltage coupling", "0"),
    "SOUR1:FREQ:COUP:STAT": ("frequency coupling", "0"),
    "SOUR1:RATE:COUP:STAT": ("sample rate coupling", "0"),
}
_DISABLED_REPLIES = ("OFF", "NONE", "0")


class TrueformConfig(GeneratorConfig):
    load_ohm: float = Field(ge=1, allow_inf_nan=True)

    @model_validator(mode="after")
    def _validate_voltage_range(self) -> Self:
        max_output_v = 10 / (1 + 50 / self.load_ohm)
        if self.max_v > max_output_v:
            raise ValueError(
                f"max_v = {self.max_v:g} exceeds its maximum output of {max_output_v:g} V into {self.load_ohm:g} ohm"
            )
        return self


class Trueform(ScpiInstrument, Generator):
    Config = TrueformConfig
    models = ("3352", "33511B", "33512B", "336")
    max_rate_hz = 62.5e6
    _cached_names: frozenset[str] = frozenset()  # waveforms whose upload succeeded

    def max_points(self) -> int:
        return self._memory_points - len(_TRAILER_CODES) - 1

    @cached_property
    def _memory_points(self) -> int:
        """The points that would be free after clearing the memory, which is allocated in blocks of 128 points."""
        used_block_count = sum(
            math.ceil(self.ask_number(f'SOUR1:DATA:ATTR:POIN? "{name}"') / 128) for name in self._list_waveforms()
        )
        return 128 * (self._query_free_block_count() + used_block_count - _BUILT_IN_BLOCK_COUNT)

    def _list_waveforms(self) -> list[str]:
        waveform_names = (name.strip('" ') for name in self.ask("SOUR1:DATA:VOL:CAT?").split(","))
        return [name for name in waveform_names if name]

    def _query_free_block_count(self) -> int:
        return int(self.ask_number("SOUR1:DATA:VOL:FREE?")) // 128

    @property
    def _has_two_channels(self) -> bool:
        return bool(re.fullmatch(r"33\d\d2[AB]", self.model))

    def get_notes(self) -> list[str]:
        notes = super().get_notes()
        if self.ask_number("OUTP1?"):
            notes.append("its output is on")
        for link_name, _ in self._find_channel_links().values():
            notes.append(f"{link_name} is on: labrc disables it before it loads a waveform")
        return notes

    def _find_channel_links(self) -> dict[str, tuple[str, str]]:
        """Return the entries of `_CHANNEL_LINKS` that are enabled. An unrecognised reply counts as enabled."""
        channel_links = _CHANNEL_LINKS if self._has_two_channels else {}
        return {
            header: link for header, link in channel_links.items() if self.ask(f"{header}?") not in _DISABLED_REPLIES
        }

    def _unlink_channels(self) -> None:
        """Disable the links, so that channel 2 cannot add to the drive and channel 1's settings cannot change it."""
        channel_links = self._find_channel_links()
        if not channel_links:
            return
        self.command(*(f"{header} {disabling_value}" for header, (_, disabling_value) in channel_links.items()))
        if enabled_link_names := [link_name for link_name, _ in self._find_channel_links().values()]:
            raise InstrumentError(f"{self.name} did not disable {', '.join(enabled_link_names)}: use its front panel")

    def fire(self) -> None:
        self.link.write("*TRG")  # not through `command`: a repeat would play the waveform twice
        if errors := self.errors():
            # After a reset the generator ignores the trigger (-211). A RecordError makes the caller reload the
            # waveform.
            error_class = RecordError if any(error.startswith("-211") for error in errors) else InstrumentError
            raise error_class(f"{self.name} refused '*TRG': {'; '.join(errors)}")

    def off(self) -> None:
        self.turn_off("OUTP1 OFF", "OUTP1?")

    def forget_waveforms(self) -> None:
        self._cached_names = frozenset()

    def _load(self, volts: np.ndarray, peak_v: float, rate_hz: float) -> float:
        peak_v = max(peak_v, _MIN_PEAK_V)
        leading_codes = [0] if volts[0] else []  # between bursts the output holds the first point
        padding = np.zeros(max(_MIN_POINT_COUNT - volts.size - len(_TRAILER_CODES), 0))
        codes = np.concatenate(
            [leading_codes, np.rint(volts * (_FULL_SCALE_CODE / peak_v)), _TRAILER_CODES, padding],
            dtype="<i2",
            casting="unsafe",
        )
        # The name is a hash of the codes, so it cannot refer to other codes. It may have 12 characters.
        waveform_name = (
            "L" + hashlib.sha256(codes.data).hexdigest()[:11].upper() if self.keeps_waveforms else _WAVEFORM_NAME
        )
        cached_names = self._cached_names if self.keeps_waveforms else frozenset()
        self.forget_waveforms()  # the cache is invalid until this load succeeds
        if cached_names and not self._can_keep_cache(cached_names, waveform_name, codes.size):
            cached_names = frozenset()
        self._prepare_output(clear_memory=not cached_names)
        if waveform_name not in cached_names:
            self._upload_waveform(waveform_name, codes)
        actual_rate_hz = self._select_waveform(waveform_name, codes.size, peak_v, rate_hz)
        if self.keeps_waveforms:
            self._cached_names = cached_names | {waveform_name}
        return actual_rate_hz

    def _can_keep_cache(self, cached_names: frozenset[str], name: str, point_count: int) -> bool:
        """Return whether all `cached_names` still exist, and `name` is one or fits too.

        Waveforms cannot be deleted singly.
        """
        if not cached_names <= set(self._list_waveforms()):
            return False
        return name in cached_names or (
            len(cached_names) < _MAX_CACHED_WAVEFORM_COUNT and point_count <= 128 * self._query_free_block_count()
        )

    def _prepare_output(self, clear_memory: bool) -> None:
        load_setting = "INF" if math.isinf(self.config.load_ohm) else f"{self.config.load_ohm:g}"
        clear_commands = ["SOUR1:DATA:VOL:CLE"] if clear_memory else []
        self.command("OUTP1 OFF")
        self._unlink_channels()
        # Set the unit before any level: VOLT? replies in the same unit, so a readback would not reveal Vrms or dBm.
        self.command("SOUR1:VOLT:UNIT VPP", f"OUTP1:LOAD {load_setting}", *clear_commands, "FORM:BORD SWAP")
        if clear_memory:
            self.command("SOUR1:BURS:PHAS 0")  # this command may be rejected once a long table is selected

    def _upload_waveform(self, name: str, codes: np.ndarray) -> None:
        self.link.write_block(f"SOUR1:DATA:ARB:DAC {name},", codes.tobytes())
        self.link.query("*OPC?", timeout_s=codes.nbytes / MIN_TRANSFER_BYTES_PER_S)
        self.raise_errors(f"an upload of {codes.size} points")

    def _select_waveform(self, name: str, point_count: int, peak_v: float, rate_hz: float) -> float:
        self.command(
            f"SOUR1:FUNC:ARB {name}",
            "SOUR1:FUNC ARB",
            "SOUR1:FUNC:ARB:ADV SRAT",
            f"SOUR1:FUNC:ARB:SRAT {rate_hz:.6f}",
            "SOUR1:FUNC:ARB:FILT OFF",
            "SOUR1:VOLT:OFFS 0",
            f"SOUR1:VOLT {2 * peak_v:.7g}",
            "OUTP1:POL NORM",
            "SOUR1:BURS:MODE TRIG",
            "SOUR1:BURS:NCYC 1",
            "TRIG1:SOUR BUS",
            "TRIG1:DEL 0",
            "INIT1:CONT ON",
            "OUTP:SYNC ON",
            *(["OUTP:SYNC:SOUR CH1"] if self._has_two_channels else []),
            "OUTP1:SYNC:MODE NORM",
            "OUTP1:SYNC:POL NORM",
        )
        self.send_ignoring_conflict("SOUR1:BURS:STAT ON")  # error -221 reports that this disables a sweep
        self.confirm("SOUR1:BURS:STAT?", 1)
        stored_point_count = self.ask_number("SOUR1:DATA:ATTR:POIN?")
        if stored_point_count != point_count:
            raise InstrumentError(f"{self.name} holds {stored_point_count:.0f} points after an upload of {point_count}")
        self.confirm("SOUR1:VOLT?", 2 * peak_v, tolerance=1e-3)
        actual_rate_hz = self.confirm("SOUR1:FUNC:ARB:SRAT?", rate_hz)
        self.command("OUTP1 ON")
        return actual_rate_hz
