"""Rigol DHO800 and DS1000Z oscilloscopes, tested only against an emulator.

Commands beyond read-out and arming are from the DHO800/DHO900 Programming Guide (April 2025).
"""

from collections.abc import Sequence

import numpy as np

from labrc_drivers.errors import RecordError
from labrc_drivers.roles import Record
from labrc_drivers.vendors.oscilloscope import Oscilloscope, list_125_steps, round_up_to_step

_COMMAND_BATCH_SIZE = 8


class DHO800(Oscilloscope):
    models: Sequence[str] = ("DHO804", "DHO814", "DHO824", "DHO9")
    # With the trigger channel, two channels are enabled, so a depth of 25 M points is unavailable.
    depths: Sequence[int] = (10_000, 100_000, 1_000_000, 10_000_000)
    # These are the only rates above 100 kSa/s. 250 kSa/s is omitted because no timebase step gives it.
    rates_hz: Sequence[float] = (
        *list_125_steps(1e3, 1e5),
        125e3,
        500e3,
        1.25e6,
        2.5e6,
        6.25e6,
        12.5e6,
        31.25e6,
        62.5e6,
        156.25e6,
        312.5e6,
        625e6,
    )
    horizontal_division_count = 10
    code_format = "WORD"
    code_type = "<u2"
    highest_code = 0xFF00  # the clipping level of an 8-bit sample, which is the lowest of any resolution
    points_per_read = 25_000_000
    # Roll mode is the default from 50 ms/div, and disables the trigger.
    setup_commands: Sequence[str] = (":TIM:ROLL 0",)

    def command(self, *commands: str) -> None:
        """Send `commands` in batches, as other drivers do.

        Only the error query shows that the scope has processed a batch.
        """
        for batch_start in range(0, len(commands), _COMMAND_BATCH_SIZE):
            super().command(*commands[batch_start : batch_start + _COMMAND_BATCH_SIZE])

    def _is_stopped(self) -> bool:
        return self.ask(":TRIG:STAT?") == "STOP"

    def _is_armed(self) -> bool:
        return self.ask(":TRIG:STAT?") == "WAIT"

    def _was_reset(self) -> bool:
        return self.ask(":TRIG:EDGE:SOUR?") != f"CHAN{self.config.trigger_channel}"

    def _apply(self, rate_hz: float, scale_v: float, centre_v: float) -> None:
        config = self.config
        signal_channel = f":CHAN{self.config.channel}"
        trigger_channel_name = f":CHAN{self.config.trigger_channel}"
        # The oscilloscope selects the highest rate whose record spans the screen, and centres the record.
        scale_s = list_125_steps(1e-9, self._sweep_s / self.horizontal_division_count * (1 + 1e-9))[-1]
        # A stopped scope clamps the timebase to its last record.
        self.command(":TRIG:SWE NORM", ":RUN")
        self._wait_for_state(lambda: not self._is_stopped(), "run")
        self.command(
            *(
                f":CHAN{channel}:DISP {int(channel in (config.channel, config.trigger_channel))}"
                for channel in range(1, 5)
            ),
            *(
                f"{channel_name}:{setting}"
                for channel_name in (signal_channel, trigger_channel_name)
                for setting in ("COUP DC", "PROB 1", "INV 0")
            ),
            f"{signal_channel}:SCAL {scale_v:g}",
            f"{signal_channel}:OFFS {-centre_v:.6g}",
            f"{trigger_channel_name}:SCAL 1",
            f"{trigger_channel_name}:OFFS 0",
            ":TRIG:MODE EDGE",
            ":TRIG:COUP DC",
            f":TRIG:EDGE:SOUR CHAN{config.trigger_channel}",
            ":TRIG:EDGE:SLOP POS",
            f":TRIG:EDGE:LEV {config.trigger_level_v:g}",
            ":ACQ:TYPE NORM",
            *self.setup_commands,
            ":TIM:MODE MAIN",
            f":TIM:MAIN:SCAL {scale_s:.9g}",
            f":TIM:MAIN:OFFS {self._sweep_s / 2:.9g}",  # puts the trigger at the record's start
            f":ACQ:MDEP {self._points}",
            ":WAV:MODE NORM",  # RAW mode may keep the old depth until it is entered again
        )
        self.confirm(":TIM:MAIN:SCAL?", scale_s)
        self.confirm(":ACQ:MDEP?", self._points)
        self.confirm(":ACQ:SRAT?", rate_hz)
        # The scope silently clamps an offset outside the range's limit. A coarser range allows a larger offset.
        if abs(self.ask_number(f"{signal_channel}:OFFS?") + centre_v) > 0.1 * scale_v and scale_v < 5:
            self._apply(rate_hz, round_up_to_step(list_125_steps(1e-3, 5), 1.5 * scale_v), centre_v)

    def _read(self) -> Record:
        self.command(
            f":WAV:SOUR CHAN{self.config.channel}", ":WAV:MODE RAW", f":WAV:FORM {self.code_format}", ":WAV:STAR 1"
        )
        # The preamble's point count is that of the read-out window, or stale, so it is ignored.
        *_, interval_s, first_s, _, step_v, origin_code, reference_code = self._query_numbers(":WAV:PRE?", 10)
        point_count = self._count_required_points(first_s, interval_s, self._points)
        chunks = []
        for chunk_start in range(0, point_count, self.points_per_read):
            chunk_stop = min(chunk_start + self.points_per_read, point_count)
            self.command(f":WAV:STOP {chunk_stop}", f":WAV:STAR {chunk_start + 1}")
            chunks.append(self._read_codes(":WAV:DATA?", chunk_stop - chunk_start, self.code_type))
            # The pilots are in the first and last chunks, so no other check would detect a stale chunk between them.
            if chunks[1:] and np.array_equal(chunks[-2], chunks[-1]) and np.ptp(chunks[-1]):
                raise RecordError(f"{self.name} sent the same part of its record twice")
        codes = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
        return Record(
            codes, step_v, -(origin_code + reference_code) * step_v, interval_s, first_s, 0, self.highest_code
        )


class DS1000Z(DHO800):
    models = ("DS1054Z", "DS1074Z", "DS1104Z", "MSO1074Z", "MSO1104Z")
    depths = (60_000, 600_000, 6_000_000)  # with two channels on
    rates_hz = sorted(5e5 / scale_s for scale_s in list_125_steps(1e-3, 50))
    horizontal_division_count = 12
    code_format = "BYTE"
    code_type = "u1"
    highest_code = 0xFF
    bytes_per_sample = 1
    points_per_read = 250_000
    setup_commands = ()
