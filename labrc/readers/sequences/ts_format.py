"""The .ts format of sktime and the UEA archive: one line per sequence, with colons between dimensions and label."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labrc.readers.sequences.dataset import Sequences
from labrc.readers.tables.files import read_text
from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import MISSING_VALUE_HINT
from labrc_drivers import InputError


def read_ts(path: Path, options: TableOptions, columns: Sequence[str]) -> Sequences:
    """Return the sequences in `path`. `columns` are 1-based dimension numbers; if it is empty, all are read."""
    text, _ = read_text(path, options.encoding)
    lines = [(line_number, line.strip()) for line_number, line in enumerate(text.splitlines(), 1)]
    lines = [(line_number, line) for line_number, line in lines if line and not line.startswith(("#", "%"))]
    data_index = next((index for index, (_, line) in enumerate(lines) if line.lower() == "@data"), None)
    if data_index is None:
        raise InputError("it has no line @data")
    header = {tokens[0]: tokens[1:2] for tokens in (line.lower().split() for _, line in lines[:data_index])}
    if header.get("@timestamps") == ["true"] or header.get("@targetlabel") == ["true"]:
        raise InputError(
            "it has time stamps or numbers as targets. labrc reads uniformly sampled sequences with classes"
        )
    has_labels = header.get("@classlabel") != ["false"]
    sequence_values, labels, names = [], [], []
    for line_number, line in lines[data_index + 1 :]:
        fields = line.split(":")
        label = fields.pop().strip() if has_labels else ""
        if not set(columns) <= {str(dimension_index + 1) for dimension_index in range(len(fields))}:
            raise InputError(f"line {line_number} has dimensions 1 to {len(fields)}, not {', '.join(columns)}")
        try:
            sequence_values.append(_parse_sequence([fields[int(column) - 1] for column in columns] or fields, options))
        except ValueError as error:
            raise InputError(f"line {line_number}: {error}") from None
        labels.append(label)
        names.append(f"line {line_number}")
    return Sequences(str(path), sequence_values, labels, names, list(columns))


def _parse_sequence(dimension_fields: list[str], options: TableOptions) -> np.ndarray:
    """Return the comma-separated `dimension_fields` shaped (length, d). Trailing missing values are removed as padding."""
    import pandas as pd

    columns = [np.array(text.replace("?", "nan").split(","), dtype=float) for text in dimension_fields]
    if len({len(column) for column in columns}) != 1:
        raise ValueError("it needs dimensions of one length, and then a label")
    sequence_values = np.column_stack(columns)
    sequence_values[
        np.isinf(sequence_values)
        | np.isin(sequence_values, pd.to_numeric(list(options.missing_values), errors="coerce"))
    ] = np.nan
    sequence_values = sequence_values[: 1 + np.flatnonzero(~np.isnan(sequence_values).all(axis=1)).max(initial=-1)]
    if np.isnan(sequence_values).any():
        if options.missing == "refuse":
            raise ValueError(
                f"step {1 + np.isnan(sequence_values).any(axis=1).argmax()} has a missing value. {MISSING_VALUE_HINT}"
            )
        frame = pd.DataFrame(sequence_values)
        sequence_values = (frame.ffill() if options.missing == "fill" else frame).dropna().to_numpy()
    if not sequence_values.size:
        raise ValueError("it has no values")
    return sequence_values
