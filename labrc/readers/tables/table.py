"""A user's table, from a file or from memory, and the conversion of its cells to numbers or labels."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

import numpy as np

from labrc.readers.tables.layout import MISSING_MARKERS, Layout
from labrc.readers.tables.options import TableOptions
from labrc_drivers import InputError

_OVERLOAD_THRESHOLD = 9e37  # SCPI instruments write 9.9e37 for an overload, and 9.91e37 for no reading
MISSING_VALUE_HINT = "--missing drop leaves such rows out, and --missing fill fills them"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of cells.

    A column is validated only when it is requested, so unused text columns raise no error.
    """

    path: Path | str  # the data's origin, for error messages
    names: list[str]
    numeric_columns: tuple[int, ...]
    frame: Any  # a pandas DataFrame with integer column labels, indexed by line number
    layout: Layout | None = None
    encoding: str | None = None  # None unless the table was read from a text file

    def __repr__(self) -> str:
        """Return the name and a content digest, which run files and journals store instead of an in-memory table."""
        return f"{self.path} {self._digest}"

    @cached_property
    def _digest(self) -> str:
        from pandas.util import hash_pandas_object

        row_hashes = hash_pandas_object(self.frame).to_numpy()
        return hashlib.sha256(repr(self.names).encode() + row_hashes.tobytes()).hexdigest()[:16]

    @property
    def is_unnamed(self) -> bool:
        return self.names == [str(index + 1) for index in range(len(self.names))]

    def select_rows(self, rows: np.ndarray) -> Self:
        return replace(self, frame=self.frame.iloc[rows])

    def find_column(self, name: str) -> int:
        """Return the index of the column `name`, which is a case-insensitive name or a 1-based number."""
        for columns_by_name in self._columns_by_name:
            matching_columns = columns_by_name.get(name.strip()) or columns_by_name.get(_normalize_name(name), set())
            if len(matching_columns) > 1:
                raise InputError(
                    f"{self.path} has {len(matching_columns)} columns named {name!r}: give the column's number"
                )
            if matching_columns:
                return min(matching_columns)
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        message = f"{self.path} has no column {name!r}. It has {self.format_column_names(range(len(self.names)))}"
        if self.encoding and not self.encoding.startswith("utf") and not "".join(self.names).isascii():
            message += f". It was decoded as {self.encoding}: if that is wrong, give its --encoding"
        raise InputError(message)

    @cached_property
    def _columns_by_name(self) -> list[dict[str, set[int]]]:
        """Two mappings to column indices: from exact names, and from normalised names."""
        by_exact_name: dict[str, set[int]] = {}
        by_normalized_name: dict[str, set[int]] = {}
        for row in [self.names, *(self.layout.headers if self.layout else [])]:
            for column, cell in enumerate(row[: len(self.names)]):
                by_exact_name.setdefault(cell.strip(), set()).add(column)
                by_normalized_name.setdefault(_normalize_name(cell), set()).add(column)
        return [by_exact_name, by_normalized_name]

    def format_column_names(self, columns: Sequence[int]) -> str:
        """Return the quoted names of the first 12 `columns`, for a message."""
        return ", ".join(repr(self.names[column]) for column in columns[:12]) + (", …" if len(columns) > 12 else "")

    def get_numbers(self, columns: list[int], options: TableOptions | None = None) -> np.ndarray:
        """Return the values of `columns`, shaped (rows, columns).

        A missing cell is NaN if `options.missing` allows it. Otherwise it raises an InputError that names its row.
        """
        numeric_values = self.coerce_numbers(columns)
        is_missing = ~(np.abs(numeric_values) < _OVERLOAD_THRESHOLD)
        sentinels = options.missing_values if options else ()
        if sentinels:
            is_missing |= np.isin(
                numeric_values,
                [parsed_value for parsed_value in map(_parse_float, sentinels) if parsed_value is not None],
            )
        for index in np.flatnonzero(is_missing.any(axis=0)):
            self._check_missing(np.flatnonzero(is_missing[:, index]), columns[index], numeric_values[:, index], options)
        for column in columns if self.layout else ():
            self._check_thousands_separator(column)
        return np.where(is_missing, np.nan, numeric_values) if is_missing.any() else numeric_values

    def coerce_numbers(self, columns: list[int]) -> np.ndarray:
        """Return the values of `columns` without validation, with NaN for each non-numeric cell."""
        selected_frame = self.frame[columns].set_axis(range(len(columns)), axis=1)
        for index in (index for index, dtype in selected_frame.dtypes.items() if dtype.kind not in "fiu"):
            selected_frame[index] = selected_frame[index].astype(object).map(self._parse_cell)
        return selected_frame.to_numpy(dtype=float, na_value=np.nan)

    def find_partly_numeric_columns(self) -> list[int]:
        """Return the numeric columns, and those in which over a fifth of the first 400 cells are numbers.

        The invalid cells of such a column must be reported, so the column must not be skipped as text.
        """
        numeric_columns = set(self.numeric_columns)

        def has_numbers(column: int) -> bool:
            cells = self.frame[column].iloc[:400]
            return sum(not np.isnan(self._parse_cell(cell)) for cell in cells) > len(cells) / 5

        return [column for column in range(len(self.names)) if column in numeric_columns or has_numbers(column)]

    def get_strings(self, column: int) -> np.ndarray:
        """Return each cell of `column` as a string. An empty cell gives an empty string."""
        import pandas as pd

        codes, unique_cells = pd.factorize(self.frame[column])
        text = [
            f"{cell:.15g}" if isinstance(cell, float) else normalize("NFC", str(cell).strip()) for cell in unique_cells
        ]
        return np.array([*text, ""])[codes]

    def get_labels(self, column: int, options: TableOptions | None = None) -> np.ndarray:
        """Return the labels in `column`. A missing label is an empty string if `options.missing` allows it.

        "None" and "NA" are valid labels.
        """
        text = self.get_strings(column)
        is_missing = np.isin(text, ["", "?", *(options.missing_values if options else ())])
        if is_missing.any() and (options is None or options.missing == "refuse"):
            raise self._make_cell_error(
                int(is_missing.argmax()), column, f"is missing. {MISSING_VALUE_HINT}" if options else "is missing"
            )
        return np.where(is_missing, "", text)

    def _check_missing(self, rows: np.ndarray, column: int, values: np.ndarray, options: TableOptions | None) -> None:
        """Raise InputError unless the cells at `rows` are missing values that `options` allows.

        A typo always raises.
        """
        cells = self.frame[column].iloc[rows]
        missing_markers = {
            "",
            *MISSING_MARKERS,
            *(sentinel.lower() for sentinel in (options.missing_values if options else ())),
        }
        for row, cell, is_empty in zip(rows, cells, cells.isna(), strict=True):
            text = "" if is_empty else str(cell).strip()
            if np.isnan(values[row]) and text.lower() not in missing_markers:
                hint = ". If it marks a missing value, name it with --missing-value" if options else ""
                raise self._make_cell_error(row, column, f"is {text!r}, which is not a number{hint}")
            if options is None or options.missing == "refuse":
                description = (
                    "an instrument's code for an overload"
                    if _OVERLOAD_THRESHOLD <= abs(values[row]) < np.inf
                    else "no value"
                )
                problem = f"is {text!r}, which is {description}" if text else "is missing"
                raise self._make_cell_error(row, column, f"{problem}. {MISSING_VALUE_HINT}" if options else problem)

    def _parse_cell(self, cell: object) -> float:
        if isinstance(cell, int | float | np.number) and not isinstance(cell, bool | complex | np.timedelta64):
            return float(cell)  # pandas parsed this chunk of a long file as numeric
        text = str(cell).strip().replace("−", "-").removesuffix("%").rstrip()
        parsed_value = self.layout.parse_number(text) if self.layout else _parse_float(text)
        return np.nan if parsed_value is None else parsed_value

    def _make_cell_error(self, row: int, column: int, problem: str) -> InputError:
        return InputError(
            f"{self.path}, row {self.frame.index[row]}: the cell in column {self.names[column]!r} {problem}"
        )

    def _check_thousands_separator(self, column: int) -> None:
        """Raise InputError if `column` mixes cells such as 987 and 1,234, where the mark may be a thousands separator."""
        assert self.layout
        if self.layout.is_decimal_explicit or (self.layout.decimal == "." and self.layout.separator != ";"):
            return
        cells = [row[column] for row in self.layout.sample_rows if column < len(row)]
        cells_with_mark = [cell for cell in cells if self.layout.decimal in cell]
        if 0 < len(cells_with_mark) < len(cells) and all(
            re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in cells_with_mark
        ):
            raise InputError(
                f"{self.path}: {cells_with_mark[0]!r} in column {self.names[column]!r} may have a thousands "
                "separator or a decimal mark. Give --decimal, or save the file without thousands separators"
            )


def _normalize_name(name: str) -> str:
    return " ".join(normalize("NFKC", name).replace("_", " ").casefold().split())


def _parse_float(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def convert_to_table(data: Any, name: str = "the data") -> Table:
    """Return a Table for a DataFrame, a Series or an array. A time index or a named index becomes the first column."""
    import pandas as pd

    if isinstance(data, Table):
        return data
    try:
        frame = pd.DataFrame(data).infer_objects()
    except TypeError, ValueError:
        raise InputError(f"{name} must be a DataFrame, or an array shaped (N,) or (N, d)") from None
    if frame.empty or any(dtype.kind == "c" for dtype in frame.dtypes):
        raise InputError(f"{name} must have rows of real numbers")
    is_unnamed = list(frame.columns) == list(range(frame.shape[1]))
    names = [str(column + 1 if is_unnamed else column) for column in frame.columns]
    index = frame.index.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame.index
    index_frame = index.to_frame(index=False)
    retained_levels = [
        level_index
        for level_index, name in enumerate(index.names)
        if name is not None or index_frame.dtypes.iloc[level_index].kind in "mM"
    ]
    names = [*(str(index.names[level_index] or "time") for level_index in retained_levels), *names]
    frame = pd.concat([index_frame.iloc[:, retained_levels], frame.reset_index(drop=True)], axis=1)
    frame = frame.set_axis(range(len(names)), axis=1).reset_index(drop=True).copy()
    numeric_columns = tuple(column for column, dtype in frame.dtypes.items() if dtype.kind in "fiu")
    return Table(name, names, numeric_columns, frame)
