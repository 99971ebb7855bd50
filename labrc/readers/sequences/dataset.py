"""A data set of labelled sequences of different lengths, and its construction from tables and arrays."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from labrc.readers.tables.column_names import split_column_name
from labrc.readers.tables.features import select_feature_columns
from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table, convert_to_table
from labrc.readers.timestamps.columns import find_time_columns
from labrc.readers.timestamps.uniform_series import UniformSeries, build_uniform_series
from labrc_drivers import InputError

_LABEL_WORDS = {"label", "class", "target", "category", "activity", "gesture"}


@dataclass(frozen=True, eq=False, repr=False)
class Sequences:
    """Sequences with the same number of features, each with a label and a name."""

    source: str  # the data's origin, for error messages
    values: list[np.ndarray]  # each shaped (length, d)
    labels: list[str]  # empty strings if the sequences are unlabelled
    names: list[str]  # one name per sequence
    columns: list[str] = field(default_factory=list)
    audio_rate_hz: int = 0  # the rate to which audio was resampled, or 0 for other data
    groups: list[str] | None = None

    def __post_init__(self) -> None:
        if not self.values:
            raise InputError(f"{self.source} has no sequences")
        for name, sequence_values in zip(self.names, self.values, strict=True):
            if sequence_values.shape[1] != self.width:
                raise InputError(
                    f"{name} has {sequence_values.shape[1]} value(s) a step, and {self.names[0]} has {self.width}"
                )

    @property
    def width(self) -> int:
        return self.values[0].shape[1]

    def __repr__(self) -> str:
        """Return the source and a content digest, which run files and journals store instead of the data."""
        return f"{self.source} {self._digest}"

    @cached_property
    def _digest(self) -> str:
        digest = hashlib.sha256(repr((self.labels, self.groups, list(map(len, self.values)))).encode())
        digest.update(np.concatenate(self.values).tobytes())
        return digest.hexdigest()[:16]


def extract_sequence(table: Table, columns: list[str], options: TableOptions) -> tuple[UniformSeries, list[str]]:
    """Return `table` as one sequence, and the names of the columns that were used.

    If `columns` is empty, all numeric columns are used except times, IDs and labels.
    """
    selected_columns = [table.find_column(name) for name in columns]
    timestamp_columns = find_time_columns(table, options.time_column, selected_columns)
    if not selected_columns:
        label_columns = [
            column for column, name in enumerate(table.names) if _LABEL_WORDS.intersection(split_column_name(name))
        ]
        feature_columns = (
            select_feature_columns(table, [*timestamp_columns, *label_columns], is_series=True)[0]
            if len(table.names) > 1
            else [0]
        )
        selected_columns = [column for column in feature_columns if column in table.find_partly_numeric_columns()]
    if not selected_columns:
        raise InputError(f"{table.path} has no numeric column other than time: select columns with --column")
    series = build_uniform_series(table, table.get_numbers(selected_columns, options), timestamp_columns, options)
    return series, [table.names[column] for column in selected_columns]


def build_sequences(
    sequences: Iterable[Any], labels: Any = None, groups: Any = None, columns: list[str] | None = None
) -> Sequences:
    """Return a data set built from arrays shaped (length,) or (length, d), or from DataFrames."""
    columns = columns or []
    sequence_arrays = []
    for index, sequence in enumerate(sequences):
        name = f"sequence {index}"
        if hasattr(sequence, "columns"):
            series, columns = extract_sequence(convert_to_table(sequence, name), columns, TableOptions())
            sequence_values = series.values
        else:
            sequence_values = _validate_array(sequence, name)
        sequence_arrays.append(sequence_values)
    label_strings = (
        [""] * len(sequence_arrays) if labels is None else _validate_labels(labels, len(sequence_arrays), "labels")
    )
    group_strings = None if groups is None else _validate_labels(groups, len(sequence_arrays), "groups")
    names = [f"sequence {index}" for index in range(len(sequence_arrays))]
    return Sequences("the sequences", sequence_arrays, label_strings, names, columns, groups=group_strings)


def _validate_array(sequence: Any, name: str) -> np.ndarray:
    try:
        sequence_values = np.asarray(sequence).astype(float, casting="same_kind")
    except TypeError, ValueError:
        raise InputError(f"{name} must be an array of real numbers") from None
    if sequence_values.ndim not in (1, 2) or not sequence_values.size:
        raise InputError(f"{name} must be shaped (length,) or (length, d), not {sequence_values.shape}")
    sequence_values = sequence_values.reshape(len(sequence_values), -1)
    is_finite = np.isfinite(sequence_values).all(axis=1)
    if not is_finite.all():
        raise InputError(f"{name} has no finite value at step {is_finite.argmin()}: cut off any padding")
    return sequence_values


def _validate_labels(labels: Any, sequence_count: int, parameter_name: str) -> list[str]:
    """Return `labels` as strings. Raise InputError unless there are `sequence_count` of them."""
    if np.shape(labels) != (sequence_count,):
        raise InputError(
            f"{sequence_count} sequences need {sequence_count} {parameter_name}, not an array shaped {np.shape(labels)}"
        )
    return convert_to_table(list(labels), f"the {parameter_name}").get_labels(0).tolist()
