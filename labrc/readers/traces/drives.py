"""Reading of a generator's drive waveform from a table or a .npy file."""

import re
from pathlib import Path

import numpy as np

from labrc.core.errors import InputError
from labrc.core.files import translate_read_errors
from labrc.readers.tables.files import read_table
from labrc.readers.tables.options import TextFormat
from labrc.readers.tables.table import Table

_MIN_INDEX_LENGTH = 3


def read_drive(path: Path, nodes: int | None, encoding: str | None = None) -> np.ndarray:
    """Return the drive in `path`, shaped (inputs, nodes). `nodes` is needed for a file with one column."""
    if path.suffix.lower() == ".npy":
        with translate_read_errors(path):
            drive = np.load(path, mmap_mode="r")
    else:
        table = read_table(path, TextFormat.parse({"encoding": encoding}, "a drive"))
        drive = _drop_index_column(table, _find_value_columns(table) or [0])
    is_column = drive.ndim == 1 or drive.shape[1:] == (1,)
    if is_column and nodes and drive.size % nodes == 0:
        return drive.reshape(-1, nodes)
    if is_column or (nodes and drive.shape[1:] != (nodes,)):
        raise InputError(f"{path} is shaped {drive.shape}: give --nodes that divides it into whole inputs")
    return drive


def _find_value_columns(table: Table) -> list[int]:
    """Return the columns whose first cell starts like a number, so that a malformed node raises an error."""
    first_row = table.select_rows(np.arange(1))
    columns = set(table.find_partly_numeric_columns())
    return [
        column
        for column in range(len(table.names))
        if column in columns or re.match(r"[(+-]?\.?\d", first_row.get_strings(column)[0])
    ]


def _drop_index_column(table: Table, columns: list[int]) -> np.ndarray:
    """Return the values of `columns` without pandas' unnamed index. Raise InputError for any other row counter."""
    headers = table.layout.headers if table.layout else []
    if len(columns) > 1 and headers and columns[0] == 0 and not headers[0][0]:
        return table.get_numbers(columns[1:])
    drive_values = table.get_numbers(columns)
    if len(columns) < 2 or len(drive_values) < _MIN_INDEX_LENGTH or not (np.diff(drive_values[:, 0]) == 1).all():
        return drive_values
    raise InputError(
        f"{table.path}: column {table.names[columns[0]]!r} counts the rows, so it is an index column and not a node. "
        "Save the drive without it"
    )
