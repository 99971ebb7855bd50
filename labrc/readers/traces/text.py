"""Reading of oscilloscope text exports, by one rule for every vendor.

The time base is the column with a time name, or else the first column, if it increases uniformly. If that column is a
sample counter, or there is none, the time base is a labelled number among the settings. Units come from the header, in
any language. A column whose unit is not a known unit of time is never read as seconds.
"""

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from labrc.readers.tables.files import read_text_table
from labrc.readers.tables.layout import Layout
from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table
from labrc.readers.traces.units import (
    TIME_WORD_PATTERN,
    UnknownUnitError,
    find_bracketed_units,
    get_setting_scale,
    get_time_scale,
    parse_channel_header,
    parse_time_header,
    split_words,
)
from labrc_drivers import InputError

_INTERVAL_PATTERN = re.compile(r"interval|increment|period|delta.?t|^dt$|xinc", re.IGNORECASE)
_RATE_PATTERN = re.compile(r"rate|fréquence d|frecuencia de m", re.IGNORECASE)
_START_PATTERN = re.compile(r"^(start|t0|xorigin|x.?zero)$", re.IGNORECASE)
_COUNTER_PATTERN = re.compile(r"sequence|index|sample|point|^n[or]?\.?$|^#$", re.IGNORECASE)
_TIME_PATTERN = re.compile(rf"t(?![a-z])|{TIME_WORD_PATTERN}", re.IGNORECASE)
_TIME_UNIT_LABEL = re.compile(r"(horizontal|x|time).?units?", re.IGNORECASE)
_VOLTAGE_UNIT_LABEL = re.compile(r"(vertical|y).?units?", re.IGNORECASE)
_SETTING_VALUE = re.compile(r"[:=]\s*[-+.]?\d")
_SOURCE_PATTERN = re.compile(r"source|quelle|fuente", re.IGNORECASE)


def read_text_trace(
    path: Path, options: TableOptions, sample_rate: float | None
) -> tuple[float, dict[str, np.ndarray], float, int]:
    """Return the sample rate (0 if there is no time base), channels, start time and number of segments.

    `sample_rate` is the user's option, which determines the scale of a time column whose unit is unknown.
    """
    table = read_text_table(path, options)
    if not table.numeric_columns:
        raise InputError("it has no column of numbers")
    layout = table.layout
    # A column that mixes numbers and text is a malformed channel. Columns before the first numeric one hold settings.
    mixed_columns = [
        column
        for column in table.find_partly_numeric_columns()
        if column > table.numeric_columns[0] and table.frame[column].dtype.kind not in "fiu"
    ]
    columns = sorted({*table.numeric_columns, *mixed_columns})
    assert layout
    _check_title_units(layout)
    table = _trim_incomplete_rows(table)
    values_by_column = {column: table.get_numbers([column])[:, 0] for column in columns}
    settings = _parse_settings(layout)
    header_rate_hz = _get_setting_value(settings, _RATE_PATTERN)
    interval_s = _get_setting_value(settings, _INTERVAL_PATTERN) or (1 / header_rate_hz if header_rate_hz else 0.0)
    start_s = _get_setting_value(settings, _START_PATTERN) or 0.0
    segment_count = 1

    time_column = _find_time_column(table, options.time_column)
    unit_scale, unknown_unit = None, None
    is_counter = time_column is not None and any(_COUNTER_PATTERN.search(row[time_column]) for row in layout.headers)
    if time_column is not None:
        try:
            unit_scale = _find_time_scale(layout, time_column, _get_setting_text(settings, _TIME_UNIT_LABEL))
        except UnknownUnitError as error:
            unknown_unit = None if is_counter else str(error)
        if unknown_unit and not (sample_rate or interval_s):
            raise InputError(
                f"it has no time base: {unknown_unit!r}, in column {table.names[time_column]!r}, is not a known unit of time "
                "(such as s, ms or min). Give sample_rate (--sample-rate)"
            )
        if unknown_unit and not (options.time_column or _TIME_PATTERN.match(table.names[time_column])):
            time_column = None  # another quantity, such as a swept bias, is a channel
    axis = None if time_column is None else _parse_time_axis(values_by_column[time_column], table)
    if time_column is not None and options.time_column and not axis:
        raise InputError(f"column {table.names[time_column]!r} does not increase uniformly")
    if time_column is not None and axis:
        if time_column != columns[0] and (np.diff(values_by_column[columns[0]]) == 1).all():
            del values_by_column[columns[0]]  # the first column is a sample counter
        sample_interval, segment_count = axis
        times = values_by_column.pop(time_column)
        if unknown_unit:
            unit_scale = (1 / sample_rate if sample_rate and not interval_s else interval_s) / sample_interval
        elif not (unit_scale or is_counter or sample_interval == 1):
            unit_scale = 1.0
        if unit_scale:
            # The times in the file are rounded, so the interval from the settings is preferred if the two agree.
            interval_s = (
                interval_s
                if abs(interval_s / (sample_interval * unit_scale) - 1) < 1e-3
                else sample_interval * unit_scale
            )
            start_s = float(times[0]) * unit_scale
    channels: dict[str, np.ndarray] = {}
    for column, volts in values_by_column.items():
        name = (
            _get_channel_name(layout, column)
            or (len(values_by_column) == 1 and _get_setting_text(settings, _SOURCE_PATTERN))
            or f"CH{len(channels) + 1}"
        )
        unit_scale = _find_channel_scale(layout, column, _get_setting_text(settings, _VOLTAGE_UNIT_LABEL))
        volts = volts if unit_scale == 1 else volts * unit_scale
        channels[f"{name} ({column + 1})" if name in channels else name] = (
            volts.reshape(segment_count, -1) if segment_count > 1 else volts
        )
    return 1 / interval_s if interval_s else 0.0, channels, start_s, segment_count


def _find_time_column(table: Table, time_column: str | None) -> int | None:
    if time_column is not None:
        column = None if time_column.lower() == "none" else table.find_column(time_column)
        if column not in (None, *table.numeric_columns):
            raise InputError(f"column {time_column!r} does not hold numbers")
        return column
    assert table.layout
    layout = table.layout
    columns_with_time_unit = [
        column for column in table.numeric_columns if any(map(_has_time_unit, _get_header_cells(layout, column)))
    ]
    columns_with_time_name = [
        column for column in table.numeric_columns if re.match(TIME_WORD_PATTERN, table.names[column], re.IGNORECASE)
    ]
    increasing_columns = [
        column
        for column in (*columns_with_time_unit, *columns_with_time_name)
        if np.mean(np.diff(table.coerce_numbers([column])[:1000, 0]) >= 0) > 0.9
    ]
    return [*increasing_columns, *table.numeric_columns][0] if len(table.numeric_columns) > 1 else None


def _trim_incomplete_rows(table: Table) -> Table:
    """Return `table` without leading and trailing incomplete rows, for which some oscilloscopes write only a time."""
    if table.frame.iloc[[0, -1]][list(table.numeric_columns)].notna().all(axis=None):
        return table
    is_complete = table.frame[list(table.numeric_columns)].notna().all(axis=1).to_numpy()
    return replace(table, frame=table.frame.iloc[is_complete.argmax() : is_complete.size - is_complete[::-1].argmax()])


def _parse_time_axis(times: np.ndarray, table: Table) -> tuple[float, int] | None:
    """Return the step and the segment count, or None if `times` is not a time axis.

    Time restarts or jumps between segments.
    """
    time_steps = np.diff(times)
    first_steps = time_steps[:100_000]
    positive_steps = first_steps[first_steps > 0]
    if time_steps.size < 2 or np.mean(first_steps >= 0) < 0.9 or not positive_steps.size:
        return None
    median_step = float(np.median(positive_steps))
    if np.mean(np.abs(positive_steps / median_step - 1) < 0.5) < 0.9:
        return None
    if time_steps.min() > 0 and time_steps.max() <= 1.7 * median_step:
        return float(times[-1] - times[0]) / time_steps.size, 1
    # Times written with few digits repeat and then jump, and the jumps grow with their magnitude.
    has_repeats = bool((time_steps == 0).any())
    segment_starts = np.flatnonzero((time_steps < 0) | (time_steps > (30 if has_repeats else 1.7) * median_step)) + 1
    segment_length = int(segment_starts[0]) if segment_starts.size else times.size
    if (
        segment_length < 2
        or times.size % segment_length
        or not np.array_equal(segment_starts, np.arange(segment_length, times.size, segment_length))
    ):
        raise InputError(
            f"its time jumps at row {table.frame.index[segment_starts[0]]}: samples are missing, or segments differ in length"
        )
    return float(times[segment_length - 1] - times[0]) / (segment_length - 1), times.size // segment_length


def _get_header_cells(layout: Layout, column: int) -> list[str]:
    """Return the header cells of `column` from the bottom up, without those that are settings."""
    return [row[column] for row in reversed(layout.headers) if not _SETTING_VALUE.search(row[column])]


def _has_time_unit(header: str) -> bool:
    """Return whether `header` is in seconds or a multiple. Without brackets, words such as min and D are names."""
    units = find_bracketed_units(header) or split_words(header)[-1:]
    return parse_channel_header(header)[1] is not None and any(map(get_time_scale, units))


def _remove_plot_name(layout: Layout, cell: str) -> str:
    """Return `cell` without a suffix that another column shares, as in LabVIEW's `Time - ai0` and `Amplitude - ai0`."""
    name, separator, suffix = cell.partition(" - ")
    other_cells = (other_cell for row in layout.headers for other_cell in row if other_cell != cell)
    is_shared = separator and any(other_cell.endswith(separator + suffix) for other_cell in other_cells)
    return name if is_shared and not _has_time_unit(cell) else cell


def _find_time_scale(layout: Layout, column: int, setting_unit: str) -> float | None:
    """Return the seconds in one unit of `column`, or None if no unit is written. Raise UnknownUnitError."""
    cells = [_remove_plot_name(layout, cell) for cell in _get_header_cells(layout, column)]
    if (
        len(cells) == 2
        and _TIME_PATTERN.match(cells[1])
        and not _TIME_PATTERN.match(cells[0])
        and split_words(cells[0])
    ):
        cells = [f"{cells[1]} {cells[0]}"]  # a row of units below a row of names
    elif len(cells) == 2 and not find_bracketed_units(cells[1]) and not _has_time_unit(cells[1]):
        cells = cells[:1]  # the upper row is a setting
    if layout.headers and _is_setting_row(layout, layout.headers[-1]):
        cells = []
    unit_scale = next(filter(None, map(parse_time_header, cells)), None)
    is_counter = any(map(_COUNTER_PATTERN.search, cells))
    return unit_scale if unit_scale or is_counter or not setting_unit else parse_time_header(f"({setting_unit})")


def _find_channel_scale(layout: Layout, column: int, setting_unit: str) -> float:
    """Return the factor from the values of `column` to volts, which is 1 if they have another unit or none."""
    cells = [*_get_header_cells(layout, column), setting_unit]
    return next(filter(None, (parse_channel_header(cell)[1] for cell in cells)), 1.0)


def _check_title_units(layout: Layout) -> None:
    """Raise InputError if the line above the data has units that cannot be assigned to columns."""
    title = " ".join(layout.preamble_rows[-1]) if layout.preamble_rows and not layout.headers else ""
    if re.search(r"\d\s*[a-zµμ]|\s\d", title, re.IGNORECASE) and _is_setting(title):
        return
    for word in re.findall(r"(?<![\d.] )(?<![^\W_])[^\W\d_]{2,}", title):
        if (get_time_scale(word) or parse_channel_header(word)[1] or 1) != 1:
            raise InputError(
                f"the line {title[:60]!r} has the unit {word!r}, but not one cell for each of the {layout.column_count} "
                "columns. Write a header such as: time_ms signal_mV"
            )


def _is_setting_row(layout: Layout, row: list[str]) -> bool:
    """Return whether `row` is a label and a value, such as Record Length,60."""
    has_number = len(row) > 1 and layout.parse_number(row[1]) is not None
    return has_number and not (_TIME_PATTERN.match(row[0]) or find_bracketed_units(row[0]) or _has_time_unit(row[0]))


def _get_channel_name(layout: Layout, column: int) -> str:
    if not layout.headers or (
        layout.parse_number(layout.headers[-1][column]) is not None and _is_setting(layout.headers[-1][0])
    ):
        return ""
    last_header = layout.headers[-1][column]
    is_only_a_unit = not parse_channel_header(last_header)[0].strip("-()[]")
    header = layout.headers[0][column] if is_only_a_unit else last_header
    return parse_channel_header(header)[0] or header


def _is_setting(label: str) -> bool:
    return any(pattern.search(label) for pattern in (_INTERVAL_PATTERN, _RATE_PATTERN, _START_PATTERN))


def _parse_settings(layout: Layout) -> list[tuple[str, str, float | None]]:
    """Return the label, text and value of each setting above or beside the data.

    The text is right of or below its label.
    """
    side_rows = [row[: layout.numeric_columns[0]] for row in layout.sample_rows[:40]]
    rows = [re.split(r"\s*[:=]\s*", row[0], maxsplit=1) if len(row) == 1 else row for row in layout.preamble_rows]
    cell_pairs = [cell_pair for row in rows + side_rows for cell_pair in pairwise(_join_setting_unit(layout, row))]
    cell_pairs += [
        cell_pair for upper_row, lower_row in pairwise(rows) for cell_pair in zip(upper_row, lower_row, strict=False)
    ]
    return [(label, text, _parse_quantity(layout, label, text)) for label, text in cell_pairs if label]


def _join_setting_unit(layout: Layout, row: list[str]) -> list[str]:
    """Return a row of label, number and unit as label and quantity. Other rows are returned unchanged."""
    has_unit_cell = len(row) > 2 and row[2].isalpha() and not any(row[3:]) and layout.parse_number(row[1]) is not None
    return [row[0], f"{row[1]} {row[2]}"] if has_unit_cell else row


def _parse_quantity(layout: Layout, label: str, text: str) -> float | None:
    """Return a setting's value in seconds or hertz, or None if it is not a number or its unit is unknown."""
    value_match = re.fullmatch(r"(\S*\d)\s*(\D*)", text)
    setting_value = layout.parse_number(value_match[1].replace(".", layout.decimal)) if value_match else None
    if not value_match or setting_value is None:
        return None
    suffix = re.split(r"[_\s]", label)[-1]
    label_units = find_bracketed_units(label) or [suffix if len(suffix) > 1 and get_setting_scale(suffix) else ""]
    unit_scale = get_setting_scale(value_match[2] or label_units[-1])
    return None if unit_scale is None else setting_value * unit_scale


def _get_setting_value(settings: list[tuple[str, str, float | None]], label_pattern: re.Pattern[str]) -> float | None:
    return next(
        (
            setting_value
            for name, _, setting_value in settings
            if setting_value is not None and label_pattern.search(name)
        ),
        None,
    )


def _get_setting_text(settings: list[tuple[str, str, float | None]], label_pattern: re.Pattern[str]) -> str:
    return next((text for name, text, _ in settings if label_pattern.fullmatch(name)), "")
