"""Reading of LabVIEW measurement files, which have a file header and then segments with their own headers."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labrc.readers.tables.files import read_text
from labrc.readers.traces.units import parse_channel_header
from labrc_drivers import InputError

_TIME_RESOLUTION_S = 1.5e-6  # LabVIEW writes times with six decimals
_RATE_TOLERANCE = 1e-3
_END_OF_HEADER = "***End_of_Header***"


@dataclass(frozen=True)
class _Segment:
    sample_rate: float  # 0 if there is no time base
    channels: dict[str, np.ndarray]
    start_s: float


def read_lvm(path: Path, encoding: str | None, segment: int | None) -> tuple[float, dict[str, np.ndarray], float, int]:
    """Return the sample rate, channels, start time and the file's number of segments.

    With `segment` (from 1), the first three are those of that segment alone.
    """
    text, _ = read_text(path, encoding)
    file_header, *blocks = text.replace("\r\n", "\n").replace("\r", "\n").split(_END_OF_HEADER)
    if len(blocks) < 2:
        raise InputError(f"a LabVIEW measurement file has two lines {_END_OF_HEADER} above its data")
    segment_count = len(blocks) - 1
    if segment is not None and not 1 <= segment <= segment_count:
        raise InputError(f"it has {segment_count} segment(s), so there is no number {segment}")
    separator = "," if "Separator,Comma" in file_header else "\t"
    header = blocks[0]
    line_number = file_header.count("\n") + header.count("\n") + 1
    segments = []
    for segment_number, block in enumerate(blocks[1:], 1):
        data_text, _, next_header = block.partition("\nChannels")
        if segment in (None, segment_number):
            segments.append(_parse_segment(header, data_text.partition("\n")[2], separator, line_number + 1))
        header = next_header
        line_number += block.count("\n")
    first_segment = segments[0]
    if len(segments) == 1:
        return first_segment.sample_rate, first_segment.channels, first_segment.start_s, segment_count
    _check_segments_match(segments)
    channels = {
        name: np.stack([other_segment.channels[name] for other_segment in segments]) for name in first_segment.channels
    }
    return first_segment.sample_rate, channels, first_segment.start_s, segment_count


def _check_segments_match(segments: list[_Segment]) -> None:
    """Raise InputError unless all `segments` have the same sample rate, channels and length."""
    first_segment = segments[0]
    channel_sizes = [
        {name: channel_samples.size for name, channel_samples in segment.channels.items()} for segment in segments
    ]
    for segment_number, segment in enumerate(segments, 1):
        if abs(segment.sample_rate - first_segment.sample_rate) > _RATE_TOLERANCE * first_segment.sample_rate:
            raise InputError(
                f"segment 1 has {first_segment.sample_rate:g} Sa/s and segment {segment_number} has "
                f"{segment.sample_rate:g} Sa/s: select one with segment (--segment)"
            )
        if channel_sizes[segment_number - 1] != channel_sizes[0]:
            raise InputError(
                f"segments 1 and {segment_number} differ in length or in channels: select one with segment (--segment)"
            )


def _parse_segment(header: str, data: str, separator: str, line_number: int) -> _Segment:
    """Parse one segment. `data` starts with the column names, which are on line `line_number` of the file."""
    import pandas as pd

    headers = [line.rstrip(" ").split(separator) for line in header.splitlines()]
    intervals_s, starts_s = (_parse_header_numbers(headers, key) for key in ("Delta_X", "X0"))
    if len(intervals_s) > 1 or len(starts_s) > 1:
        raise InputError("its channels have different sample rates or starts")
    if {cell for row in headers if row[0] == "X_Dimension" for cell in row[1:]} - {"", "Time"}:
        raise InputError("its X_Dimension is not Time")
    decimal_mark = "," if separator == "\t" and "." not in data.partition("\n")[2][:1000] else "."
    data = data.rstrip(f" \n{separator}")
    frame = pd.read_csv(io.StringIO(data), sep=separator, decimal=decimal_mark, index_col=False).rename(
        columns=str.strip
    )
    units = next((row[1:] for row in headers if row[0] == "Y_Unit_Label"), [])
    channels = {}
    for index, name in enumerate(frame.columns if len(frame) else ()):
        if name.startswith(("X_Value", "Comment", "Unnamed")):
            continue
        channel_samples = frame[name].to_numpy(float)
        if not np.isfinite(channel_samples).all():
            sample_index = int(np.isfinite(channel_samples).argmin())
            line_numbers = [
                row_line_number for row_line_number, line in enumerate(data.split("\n"), line_number) if line.strip(" ")
            ]
            raise InputError(
                f"row {line_numbers[sample_index + 1]}: sample {sample_index + 1} of {name!r} is missing or NaN"
            )
        unit_scale = parse_channel_header(units[index - 1])[1] if 0 < index <= len(units) else None
        channels[name] = channel_samples * (unit_scale or 1.0)
    interval_s = _resolve_interval_s(frame.iloc[:, 0].dropna().to_numpy(float), max(intervals_s, default=0.0))
    return _Segment(interval_s and 1 / interval_s, channels, max(starts_s, default=0.0))


def _resolve_interval_s(times_s: np.ndarray, header_interval_s: float) -> float:
    """Return the sample interval: `header_interval_s` if it agrees with `times_s`, and otherwise their mean step.

    A program that logs in a loop leaves Delta_X at 1, and a short interval is rounded in Delta_X.
    """
    if times_s.size < 2:
        return header_interval_s
    interval_s = float(times_s[-1] - times_s[0]) / (times_s.size - 1)
    deviations_s = np.abs(times_s - times_s[0] - interval_s * np.arange(times_s.size))
    if interval_s <= 0 or deviations_s.max() > max(interval_s / 2, _TIME_RESOLUTION_S):
        raise InputError(f"its X_Value jumps near sample {deviations_s.argmax() + 1}: samples are missing, or uneven")
    return (
        header_interval_s
        if abs(header_interval_s - interval_s) * times_s.size < _TIME_RESOLUTION_S + 1e-4 * interval_s
        else interval_s
    )


def _parse_header_numbers(headers: list[list[str]], key: str) -> set[float]:
    return {float(cell.replace(",", ".")) for row in headers if row[0] == key for cell in row[1:] if cell.strip()}
