"""Reading the data for a prediction in the same way as the model's training data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from labrc.core.errors import InputError
from labrc.core.schema import DataSchema
from labrc.readers.sequences.dataset import Sequences, build_sequences
from labrc.readers.sequences.files import SequenceReadOptions, read_sequences
from labrc.readers.tables.features import encode_features, find_single_series
from labrc.readers.tables.files import read_table
from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table
from labrc.readers.timestamps.columns import find_time_columns
from labrc.readers.timestamps.uniform_series import UniformSeries, build_uniform_series
from labrc.storage.model_file import StoredModel

_TIME_STEP_TOLERANCE = 0.1


@dataclass(frozen=True)
class PredictionRows:
    values: np.ndarray  # in the order in which they are fed to the reservoir
    row_indices: np.ndarray  # each value's row in the data, or -1 for a filled gap
    count: int  # the number of rows in the data
    keys: dict[str, list[Any]] = field(default_factory=dict)  # the columns that identify each row


def read_prediction_rows(data: Any, model: StoredModel, reading_options: Mapping[str, object]) -> PredictionRows:
    column_names = model.schema.columns
    if hasattr(data, "to_frame") and len(column_names) == 1:  # a Series is accepted under any name
        data = data.to_frame(column_names[0])
    options = _merge_table_options(model.schema, reading_options)
    if not (isinstance(data, str | Path) or hasattr(data, "columns")):
        data = _parse_array(data, model)
        reading_options = {"time_column": "none"}
        options = options.with_changes(reading_options, "new data")
    table = read_table(data, options)
    if "time_column" not in reading_options and options.time_column not in (None, "none", *table.names):
        options = options.with_changes({"time_column": None}, "new data")
    columns = list(range(data.shape[1])) if isinstance(data, np.ndarray) else _find_columns(table, model, options)
    column_names = column_names or [table.names[column] for column in columns]
    input_values = encode_features(table, columns, column_names, model.schema.categories, options)
    key_columns = [] if 0 in table.numeric_columns or 0 in columns else [0]
    if model.horizon or model.washout or model.schema.is_user_series:
        series = build_uniform_series(
            table, input_values, find_time_columns(table, options.time_column, columns), options
        )
        input_values, row_indices = series.values, series.rows
        key_columns = list(series.time_columns) or key_columns
        _check_positive(input_values, model)
        _check_time_step(table, series, model.schema)
    else:
        is_missing = np.isnan(input_values)
        row_indices = np.flatnonzero(~(is_missing.any(axis=1) if options.missing == "drop" else is_missing.all(axis=1)))
        input_values = input_values[row_indices]
    keys = {table.names[column]: table.frame[column].fillna("").tolist() for column in key_columns}
    return PredictionRows(input_values, row_indices, len(table.frame), keys)


def read_prediction_sequences(data: Any, model: StoredModel, reading_options: Mapping[str, object]) -> Sequences:
    """Read the sequences in `data` for `model`. From a directory with `train` and `test`, read `test`."""
    schema = model.schema
    rate_hz = schema.audio_rate_hz
    columns = [] if rate_hz or schema.unnamed_column_count else schema.columns
    if isinstance(data, str | Path):
        sequences = read_sequences(
            Path(data), SequenceReadOptions(_merge_table_options(schema, reading_options), tuple(columns), rate_hz)
        )[-1]
    else:
        is_single_sequence = (
            isinstance(data, np.ndarray) and data.dtype != object and data.shape[1:] in ((), (model.encoding.width,))
        )
        sequences = build_sequences([data] if is_single_sequence or hasattr(data, "columns") else data, columns=columns)
    if sequences.width != model.encoding.width:
        raise InputError(
            f"this model takes a list of sequences with {model.encoding.width} value(s) per step, and "
            f"{sequences.names[0]} has {sequences.width}"
        )
    for name, input_values in zip(sequences.names, sequences.values, strict=True):
        if model.pooling and len(input_values) <= model.pooling.washout_steps:
            raise InputError(f"{name} is no longer than the washout")
    return sequences


def _merge_table_options(schema: DataSchema, reading_options: Mapping[str, object]) -> TableOptions:
    return TableOptions.parse({**schema.reading_options, **reading_options}, "new data")


def _parse_array(data: Any, model: StoredModel) -> np.ndarray:
    if model.schema.categories:
        raise InputError(f"this model takes a file or a DataFrame, with the columns {', '.join(model.schema.columns)}")
    try:
        input_values = np.asarray(data, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the data must be real numbers: {error}") from None
    column_count = model.encoding.width
    if not input_values.size or input_values.ndim not in (1, 2) or input_values[0].size != column_count:
        raise InputError(f"this model takes rows of {column_count} value(s), not an array shaped {input_values.shape}")
    return input_values.reshape(len(input_values), column_count)


def _check_time_step(table: Table, series: UniformSeries, schema: DataSchema) -> None:
    for column in series.time_columns:
        training_step = schema.time_steps.get(table.names[column].lower())
        if training_step and abs(series.step / training_step - 1) > _TIME_STEP_TOLERANCE:
            raise InputError(
                f"{table.path}: the steps of {table.names[column]!r} are {series.step / training_step:.3g} times "
                "those that the model was trained on. Resample the data; --time-column none skips this check"
            )


def _check_positive(values: np.ndarray, model: StoredModel) -> None:
    for form, column in zip(model.encoding.forms, values.T, strict=False):
        if form == "ratios" and column.min() <= 0:
            raise InputError(
                f"this model works on ratios, which need values above zero, and the data has {column.min():g}: train "
                "it again with --form changes"
            )


def _find_columns(table: Table, model: StoredModel, options: TableOptions) -> list[int]:
    """Return the indices of the model's columns in `table`, by name.

    Without names on both sides, the shapes must match.
    """
    schema = model.schema
    column_names = schema.columns
    width = len(column_names) or model.encoding.width
    column_count = len(table.names)
    had_names = not schema.unnamed_column_count and bool(column_names)
    if had_names and (not table.is_unnamed or all(name.isdecimal() for name in column_names)):
        if width > 1 or column_names[0] in table.names or not column_names[0].isdecimal():
            return [table.find_column(name) for name in column_names]
    elif not had_names and column_names:
        training_column_count = schema.unnamed_column_count
        lacks_only_the_target = (
            column_count == training_column_count - 1
            and schema.targets == [str(training_column_count)]
            and str(training_column_count) not in column_names
        )
        if column_count == training_column_count or lacks_only_the_target:
            return [int(name) - 1 for name in column_names]
    if width == 1:
        return [find_single_series(table, find_time_columns(table, options.time_column))]
    if column_count == width:
        return list(range(width))
    count_clause = f" out of {schema.unnamed_column_count}" if schema.unnamed_column_count else ""
    raise InputError(
        f"{table.path} has {column_count} columns, and the model was trained on {width}{count_clause}: "
        f"{', '.join(column_names[:12])}. Without names on both sides, a table must have the same shape"
    )
