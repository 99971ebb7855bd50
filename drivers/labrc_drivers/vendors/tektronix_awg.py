"""Tektronix AWG5200 and AWG70000 generators, on channel 1 with marker 1 as Sync, tested only against an emulator.

The commands are in Tektronix's tm_devices package, and the limits in QCoDeS's driver. Neither confirms that samples are
little-endian single-precision numbers from -1 to 1, which bit is marker 1, or the highest rates.
"""

import math
from functools import cached_property

import numpy as np
from pydantic import Field

from labrc_drivers.clock import wait_until
from labrc_drivers.errors import InstrumentError
from labrc_drivers.links.visa import MIN_TRANSFER_BYTES_PER_S
from labrc_drivers.roles import Generator, GeneratorConfig
from labrc_drivers.text_instrument import ScpiInstrument

_WAVEFORM_NAME = '"LABRC"'
_MAX_POINT_COUNT = 100_000_000  # four bytes each, in one block
_MARKERS_1_AND_2 = 0xC0  # whichever of the two bits is marker 1 on this model
_MARKER_DURATION_S = 1e-6
_WAITING_FOR_TRIGGER = 1  # a reply to AWGC:RST?


class TektronixAwgConfig(GeneratorConfig):
    load_ohm: float = Field(ge=1, allow_inf_nan=True)
    amplifier_gain: float = Field(1.0, gt=0)


class AWG5200(ScpiInstrument, Generator):
    Config = TektronixAwgConfig
    models = ("AWG520", "AWG7000")

    @property
    def max_rate_hz(self) -> float:
        return 25e9 if self._is_70000 else 2.5e9

    def max_points(self) -> int:
        return min(self._length_limits[1], _MAX_POINT_COUNT) - self._length_limits[2] - 1

    def get_problems(self) -> list[str]:
        max_amplitude_v = 0.5 if self._is_70000 else 1.5
        if self._amplitude_v > max_amplitude_v * (1 + 1e-3):
            return [
                f"max_v needs {self._amplitude_v:.3g} V peak to peak, over its {max_amplitude_v} V: see amplifier_gain"
            ]
        return [
            f"channel {channel} is on, and would play when labrc releases All Outputs Off and runs: turn it off"
            for channel in range(2, self._channel_count + 1)
            if self.ask_number(f"OUTP{channel}:STAT?")
        ]

    def get_notes(self) -> list[str]:
        notes = super().get_notes()
        if self.ask_number("OUTP1:STAT?"):
            notes.append("its output is on")
        if self.ask_number("OUTP:OFF?"):
            notes.append("All Outputs Off is active: labrc releases it when it loads a waveform")
        return notes

    def fire(self) -> None:
        self.link.write("TRIG:IMM ATR")  # not through `command`: a repeat would play the waveform twice
        self.raise_errors("TRIG:IMM ATR")

    def off(self) -> None:
        self.turn_off("OUTP1:STAT 0", "OUTP1:STAT?")

    @property
    def _is_70000(self) -> bool:
        return self.model.startswith("AWG7")

    @property
    def _volts_per_amplitude(self) -> float:
        """The full-scale peak voltage at the modulator per volt of amplitude, which the generator states for 50 ohm."""
        return self.config.amplifier_gain / (1 + 50 / self.config.load_ohm)

    @property
    def _amplitude_v(self) -> float:
        """The amplitude setting at which full scale equals max_v, so that no sample can exceed max_v."""
        return self.config.max_v / self._volts_per_amplitude

    @cached_property
    def _channel_count(self) -> int:
        return int(self.ask_number("AWGC:CONF:CNUM?"))

    @cached_property
    def _length_limits(self) -> tuple[int, ...]:
        """The minimum length, maximum length and granularity of a waveform, in points."""
        return tuple(int(self.ask_number(f"WLIS:WAV:{limit_mnemonic}?")) for limit_mnemonic in ("LMIN", "LMAX", "GRAN"))

    def _load(self, volts: np.ndarray, peak_v: float, rate_hz: float) -> float:
        self.raise_problems()
        # Clamp to the model's minimum amplitude.
        amplitude_v = max(self._amplitude_v, 0.25 if self._is_70000 else 0.025)
        min_point_count, _, granularity = self._length_limits
        samples = np.zeros(math.ceil(max(volts.size + 1, min_point_count) / granularity) * granularity, "<f4")
        samples[: volts.size] = volts / (amplitude_v * self._volts_per_amplitude)
        self.command("OUTP1:STAT 0", "AWGC:STOP:IMM", "INST:MODE AWG")
        self._upload_waveform(
            samples, marker_point_count=min(math.ceil(_MARKER_DURATION_S * rate_hz), samples.size // 2)
        )
        self.command(
            "CLOC:JITT 0",  # jitter reduction limits the rate to three digits
            f"CLOC:SRAT {rate_hz:.6f}",
            f"SOUR1:DAC:RES {9 if self._is_70000 else 15}",  # reserves a bit for the marker
            *(() if self._is_70000 else ("OUTP1:PATH DCHB", "SOUR1:VOLT:LEV:IMM:OFFS 0")),
            f"SOUR1:VOLT:LEV:IMM:AMPL {amplitude_v:.6g}",
            "SOUR1:MARK1:VOLT:LEV:IMM:LOW 0",
            "SOUR1:MARK1:VOLT:LEV:IMM:HIGH 1.4",
            "OUTP1:WVAL:ANAL:STAT ZERO",
            "OUTP1:WVAL:MARK1 LOW",
            "SOUR1:RMOD TRIG",
            "SOUR1:TINP ATR",
            f"SOUR1:CASS:WAV {_WAVEFORM_NAME}",
        )
        self.ask("*OPC?")
        self.confirm("SOUR1:VOLT:LEV:IMM:AMPL?", amplitude_v, tolerance=5e-3)
        actual_rate_hz = self.confirm("CLOC:SRAT?", rate_hz)
        self.raise_problems()  # another channel may have been turned on during the upload
        self.command("OUTP:OFF 0", "OUTP1:STAT 1", "AWGC:RUN:IMM")
        if not wait_until(
            self.clock, lambda: self.ask_number("AWGC:RST?") == _WAITING_FOR_TRIGGER, self.config.timeout_s
        ):
            raise InstrumentError(f"{self.name} is not waiting for a trigger after AWGC:RUN:IMM")
        return actual_rate_hz

    def _upload_waveform(self, samples: np.ndarray, marker_point_count: int) -> None:
        if _WAVEFORM_NAME.strip('"') in self.ask("WLIS:LIST?").strip('"').split(","):
            self.command(f"WLIS:WAV:DEL {_WAVEFORM_NAME}")  # other waveforms are kept
        self.command(f"WLIS:WAV:NEW {_WAVEFORM_NAME},{samples.size}")
        self.link.write_block(f"WLIS:WAV:DATA {_WAVEFORM_NAME},0,{samples.size},", samples.tobytes())
        self.link.write_block(
            f"WLIS:WAV:MARK:DATA {_WAVEFORM_NAME},0,{marker_point_count},",
            bytes([_MARKERS_1_AND_2]) * marker_point_count,
        )
        self.link.query("*OPC?", timeout_s=samples.nbytes / MIN_TRANSFER_BYTES_PER_S)
        self.raise_errors(f"an upload of {samples.size} points")
