"""Reading of oscilloscope and DAQ files, in volts and seconds."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from labrc.core.extras import import_extra
from labrc.core.files import translate_read_errors
from labrc.readers.audio import read_wav
from labrc.readers.tables.options import TableOptions
from labrc.readers.traces.lvm import read_lvm
from labrc.readers.traces.mat import read_mat
from labrc.readers.traces.text import read_text_trace
from labrc_drivers import InputError, LabrcError

_SCOPE_SUFFIXES = (".wfm", ".bin", ".trc", ".isf", ".hdr")


@dataclass(frozen=True)
class Trace:
    """The channels and the time base of a recording, as returned by `labrc.read_trace`.

    Attributes
    ----------
    sample_rate
        The sample rate, in samples per second.
    channels
        The samples by channel name, in file order, each shaped (samples,). With several segments, each is shaped
        (segments, samples): segments are never concatenated.
    start_s
        The time of the first sample.
    segments
        The number of segments in a sequence capture.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> labrc.Trace(1e6, {"CH1": np.zeros(8), "CH2": np.ones(8)}).channel("ch2").shape
    (8,)
    """

    sample_rate: float
    channels: dict[str, np.ndarray]
    start_s: float = 0.0
    segments: int = 1

    def channel(self, name: str | None = None) -> np.ndarray:
        """Return the channel `name`, which is a case-insensitive name or a 1-based number.

        None selects the only channel.
        """
        names = list(self.channels)
        normalized_name = (name or "").replace(" ", "").casefold()
        matching_names = [key for key in names if name is None or key.replace(" ", "").casefold() == normalized_name]
        matching_names = matching_names or (
            names[int(normalized_name) - 1 : int(normalized_name)] if normalized_name.isdecimal() else []
        )
        if len(matching_names) != 1:
            raise InputError(f"choose one of the channels {', '.join(names)} with --channel")
        return self.channels[matching_names[0]]


def read_trace(
    path: str | Path,
    sample_rate: float | None = None,
    segment: int | None = None,
    dtype: str | None = None,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    time_column: str | int | None = None,
    encoding: str | None = None,
) -> Trace:
    """Read a recording that was made without labrc.

    Parameters
    ----------
    path
        A text export, a vendor's binary file, a .lvm, .mat, .wav or .npy file or, with `dtype`, raw samples. The last
        two are memory-mapped, and their values are not scaled.
    sample_rate
        The rate in samples per second. It is required if the file has no time base, and must agree with it otherwise.
    segment
        The 1-based number of the segment to read from a sequence capture.
    dtype
        The data type of raw samples, such as "int16".
    separator, decimal, time_column
        These override the detected format of a text export. `time_column` is a name, a 1-based number, or "none".
    encoding
        The encoding of a text export or a .lvm file, such as "cp1251". The default reads UTF-8, UTF-16 and Windows-1252.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> np.savetxt("scope.csv", np.c_[np.arange(100) * 1e-6, np.ones(100)], delimiter=",", header="Time,CH1", comments="")
    >>> trace = labrc.read_trace("scope.csv")
    >>> round(trace.sample_rate), trace.channel().shape
    (1000000, (100,))
    """
    path = Path(path)
    if sample_rate is not None and not 0 < sample_rate < math.inf:
        raise InputError(f"the sample rate must be above zero, not {sample_rate}")
    option_values = {"separator": separator, "decimal": decimal, "time_column": time_column, "encoding": encoding}
    options = TableOptions.parse(option_values, "a trace")
    with translate_read_errors(path):
        path.stat()
        if dtype or path.suffix.lower() == ".npy":
            trace = _read_array(path, dtype)
        elif path.suffix.lower() == ".tdms":
            trace = _read_tdms(path)
        elif path.suffix.lower() in _SCOPE_SUFFIXES:
            trace = _read_scope_file(path)
        elif path.suffix.lower() == ".lvm":
            trace = Trace(*read_lvm(path, options.encoding, segment))
        elif path.suffix.lower() == ".mat":
            trace = Trace(*_call_parser("SciPy", read_mat, path))
        elif path.suffix.lower() == ".wav":
            rate_hz, samples = read_wav(path)
            trace = Trace(
                float(rate_hz), {str(column_number): column for column_number, column in enumerate(samples.T, 1)}
            )
        else:
            trace = Trace(*read_text_trace(path, options, sample_rate))
        if not trace.channels:
            raise InputError("it has no channel with samples")
        if not (trace.sample_rate or sample_rate):
            raise InputError("it has no time base: give sample_rate (--sample-rate)")
        if trace.sample_rate and sample_rate and abs(trace.sample_rate / sample_rate - 1) > 1e-3:
            raise InputError(f"the file's sample rate is {trace.sample_rate:g}, not {sample_rate:g}")
        if segment is not None and not 1 <= segment <= trace.segments:
            raise InputError(f"it has {trace.segments} segment(s), so there is no number {segment}")
    trace = replace(trace, sample_rate=sample_rate or trace.sample_rate)
    if segment is None:
        return trace
    # The .lvm reader returns only the selected segment, because each of its segments has its own time base.
    channels = {name: volts[segment - 1] if volts.ndim > 1 else volts for name, volts in trace.channels.items()}
    return replace(trace, channels=channels, segments=1)


def _read_array(path: Path, dtype: str | None) -> Trace:
    try:
        samples = np.memmap(path, np.dtype(dtype), "r") if dtype else np.load(path, mmap_mode="r")
    except TypeError:
        raise InputError(f"{dtype!r} is not a sample data type, such as int16, >i2 or float32") from None
    if samples.dtype.kind not in "fiu" or samples.ndim not in (1, 2):
        raise InputError(
            f"it should hold real numbers in one or two dimensions, not {samples.dtype} shaped {samples.shape}"
        )
    columns = [samples] if samples.ndim == 1 else samples if len(samples) < samples.shape[1] else samples.T
    return Trace(0.0, {str(column_number): column for column_number, column in enumerate(columns, 1)})


def _call_parser(library_name: str, parse_file: Any, *arguments: Any, **options: Any) -> Any:
    """Call `parse_file`, and convert its exceptions to an InputError that names `library_name`."""
    try:
        return parse_file(*arguments, **options)
    except LabrcError, MemoryError:
        raise
    except Exception as error:  # a corrupt binary file can raise any exception type
        raise InputError(
            f"{library_name} cannot parse it: {str(error).partition(chr(10))[0] or repr(error)}"
        ) from error


def _read_tdms(path: Path) -> Trace:
    groups = _call_parser("npTDMS", import_extra("nptdms", "scope").TdmsFile.read, path).groups()
    channels = [
        channel for group in groups for channel in group.channels() if len(channel) and channel.dtype.kind in "fiu"
    ]
    sample_intervals = {channel.properties.get("wf_increment", 0.0) for channel in channels}
    if len(sample_intervals) > 1:
        raise InputError("its channels have different sample rates")
    names = [channel.name if len(groups) == 1 else f"{channel.group_name}/{channel.name}" for channel in channels]
    interval_s = max(sample_intervals, default=0)
    starts_s = [_get_tdms_start_s(channel, channels[0]) for channel in channels]
    start_s = min(starts_s, default=0.0)
    for name, channel_start_s in zip(names, starts_s, strict=True):
        if channel_start_s - start_s > max(interval_s, 1e-6):
            raise InputError(
                f"its channel {name} starts {channel_start_s - start_s:g} s later than {names[starts_s.index(start_s)]}, "
                "and a trace has one time base: save them in separate files"
            )
    return Trace(
        interval_s and 1 / interval_s,
        {name: channel[:] for name, channel in zip(names, channels, strict=True)},
        start_s,
    )


def _get_tdms_start_s(channel: Any, reference_channel: Any) -> float:
    start_time, reference_time = (item.properties.get("wf_start_time") for item in (channel, reference_channel))
    delay_s = (
        0.0
        if start_time is None or reference_time is None
        else float((start_time - reference_time) / np.timedelta64(1, "s"))
    )
    return delay_s + channel.properties.get("wf_start_offset", 0.0)


def _read_scope_file(path: Path) -> Trace:
    read_waveform = import_extra("RigolWFM.wfm", "scope").Wfm.from_file
    first_frame = _call_parser("RigolWFM", read_waveform, str(path))
    frames = [
        first_frame,
        *(
            _call_parser("RigolWFM", read_waveform, str(path), frame=frame)
            for frame in range(1, first_frame.frame_count)
        ),
    ]
    if not first_frame.channels:
        return Trace(0.0, {})
    if first_frame.parser_name == "wfm1000z":
        raise InputError(
            "the volts in a Rigol DS1000Z's .wfm file cannot be recovered: they differ from the scope's own by a tenth "
            "or more. Use its CSV export"
        )
    segment_count = len(frames) * _read_lecroy_segment_count(path)
    times = first_frame.channels[0].times
    channels = {
        channel.name.replace(" ", ""): np.stack([frame.channels[index].volts for frame in frames]).reshape(
            -1 if segment_count == 1 else (segment_count, -1)
        )
        for index, channel in enumerate(first_frame.channels)
    }
    # For some models, RigolWFM's time axis is one step too long, so the header's interval is preferred.
    mean_interval_s = float(times[-1] - times[0]) / (times.size - 1)
    header_interval_s = first_frame.channels[0].seconds_per_point
    interval_s = header_interval_s if abs(header_interval_s / mean_interval_s - 1) < 2 / times.size else mean_interval_s
    return Trace(1 / interval_s, channels, float(times[0]), segment_count)


def _read_lecroy_segment_count(path: Path) -> int:
    """Return a LeCroy file's SUBARRAY_COUNT, or 1 for other files. RigolWFM concatenates a sequence's segments."""
    with path.open("rb") as file:
        header = file.read(400)
    descriptor = header[header.find(b"WAVEDESC") :]
    if b"LECROY_2" not in descriptor[16:32]:
        return 1
    return max(int.from_bytes(descriptor[144:148], "little" if descriptor[34] else "big"), 1)
