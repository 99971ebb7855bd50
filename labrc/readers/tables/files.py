"""Reading of CSV, TSV, text and NumPy tables, optionally gzipped."""

import gzip
import io
import re
import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from labrc.core.files import translate_read_errors
from labrc.readers.tables.layout import COMMENT_PATTERN, Layout, detect_layout
from labrc.readers.tables.options import TextFormat
from labrc.readers.tables.table import Table, convert_to_table
from labrc_drivers import InputError

MAX_FILE_BYTES = 2 * 10**9
_MIN_SAMPLE_LINE_COUNT = 12
_MAX_SAMPLE_LINE_COUNT = 400
_MAX_SAMPLE_CHARACTER_COUNT = 200_000
_MAX_CACHED_FILE_BYTES = 10**7
_LINE_PATTERN = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def read_table(source: Any, options: TextFormat | None = None) -> Table:
    """Return the table in `source`, which is a file path, a DataFrame or an array."""
    if not isinstance(source, str | Path):
        return convert_to_table(source)
    path = Path(source)
    options = options or TextFormat()
    with translate_read_errors(path):
        file_stat = path.stat()
        version = (path.resolve(), file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns)
        read_file = _read_cached if file_stat.st_size < _MAX_CACHED_FILE_BYTES else _read_cached.__wrapped__
        text_format = TextFormat(separator=options.separator, decimal=options.decimal, encoding=options.encoding)
        return read_file(path, text_format, version)


@lru_cache(maxsize=2)
def _read_cached(path: Path, text_format: TextFormat, version: object) -> Table:
    """Read `path`, with a cache because a sweep reads it for every point. `version` is only part of the cache key."""
    is_numpy = path.name.lower().removesuffix(".gz").endswith((".npy", ".npz"))
    return _read_numpy(path) if is_numpy else read_text_table(path, text_format)


def _open_file(path: Path) -> Any:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_FILE_BYTES / 1e9:g} GB")
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb")


def read_text(path: Path, encoding: str | None) -> tuple[str, str | None]:
    """Return a file's text and its encoding. With `encoding` None, that is UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit

    with _open_file(path) as file:
        file_bytes = file.read()
    if not file_bytes:
        raise InputError("it is empty, so it has no column of numbers")
    encodings = [encoding] if encoding else ["utf-8", "cp1252"]
    decoding_result = UnicodeDammit(file_bytes, user_encodings=encodings)  # a byte-order mark takes precedence
    text = decoding_result.unicode_markup or ""
    if "\0" in text[:_MAX_SAMPLE_CHARACTER_COUNT]:
        raise InputError("it is not text. Save it as CSV")
    is_expected_encoding = decoding_result.original_encoding in [
        decoding_result.detector.sniffed_encoding,
        *map(str.lower, encodings),
    ]
    if decoding_result.contains_replacement_characters or not is_expected_encoding:
        raise InputError(
            f"it is not valid {' or '.join(encodings)} text. Give its --encoding, such as utf-8, cp1251 or shift_jis"
        )
    return text, decoding_result.original_encoding


def _get_sample_lines(text: str) -> list[str]:
    lines: list[str] = []
    for line in _LINE_PATTERN.finditer(text):
        if len(lines) >= _MIN_SAMPLE_LINE_COUNT and (
            len(lines) > _MAX_SAMPLE_LINE_COUNT or line.start() > _MAX_SAMPLE_CHARACTER_COUNT
        ):
            break
        lines.append(line[0])
    return lines


def _find_empty_cell_lines(text: str) -> list[int]:
    """Return the numbers of the lines that are `""`, which is how CSV writers tell a missing value from an empty line."""
    if '""' not in text:
        return []
    return [line_number for line_number, line in enumerate(_LINE_PATTERN.finditer(text), 1) if line[0].strip() == '""']


def read_text_table(path: Path, text_format: TextFormat) -> Table:
    text, encoding = read_text(path, text_format.encoding)
    lines = _get_sample_lines(text)
    normalised_lines = [line.rstrip("\r\n").replace("−", "-") + "\n" for line in lines]
    layout = detect_layout(normalised_lines, text_format.separator, text_format.decimal)
    preamble_lines = lines[: layout.data_line_index]
    empty_cell_lines = _find_empty_cell_lines(text) if layout.column_count == 1 else []
    # pandas reads a path on all cores, but miscounts lines to skip that hold an open quote or end in a lone CR.
    if encoding == "utf-8" and lines[0].endswith("\n") and not any(line.count('"') % 2 for line in preamble_lines):
        del text
        frame = _parse_csv(path, layout, layout.data_line_index)
    else:
        frame = _parse_csv(io.StringIO(text[sum(map(len, preamble_lines)) :], newline=None), layout, 0)
    frame.index += layout.data_line_index + 1
    if frame[(layout.numeric_columns or [0])[0]].hasnans:
        frame = frame[frame.notna().any(axis=1) | frame.index.isin(empty_cell_lines)]
    if frame[0].dtype.kind not in "fiub":
        frame = frame[~frame[0].astype(str).str.match(COMMENT_PATTERN)]
        if re.fullmatch(r"(grand )?total:?|sum|mean|average", str(frame[0].iloc[-1]).strip().lower()):
            frame = frame[:-1]  # a spreadsheet's summary row
    for column in range(layout.expected_column_count, layout.column_count):
        extra_cell_row = frame[column].first_valid_index()
        if extra_cell_row is not None:
            raise InputError(
                f"row {extra_cell_row} has {column + 1} cells, where the others have "
                f"{layout.expected_column_count}. Correct it, or give the --separator and --decimal"
            )
    header = (layout.headers or [[]])[0 if layout.column_count > 1 else -1]
    names = [
        header[index] if index < len(header) and header[index] else str(index + 1)
        for index in range(layout.column_count)
    ]
    return Table(path, names, layout.numeric_columns, frame, layout, encoding)


def _parse_csv(source: Any, layout: Layout, skipped_line_count: int) -> Any:
    import pandas as pd

    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):  # Table checks mixed columns
            return pd.read_csv(
                source, sep=layout.separator, decimal=layout.decimal, header=None, names=range(layout.column_count),
                skiprows=skipped_line_count, skip_blank_lines=False, skipinitialspace=True,
                keep_default_na=False, na_values=[""],
            )  # fmt: skip
    except pd.errors.ParserError as error:
        ragged_row_match = re.search(r"in line (\d+), saw (\d+)", str(error))
        if ragged_row_match:
            row = layout.data_line_index - skipped_line_count + int(ragged_row_match[1])
            raise InputError(
                f"row {row} has {ragged_row_match[2]} cells, where those above it have {layout.column_count}"
            ) from None
        raise


def _read_numpy(path: Path) -> Table:
    import pandas as pd

    with _open_file(path) as file:
        file_contents = np.load(file, allow_pickle=False)
        arrays = {"": file_contents} if isinstance(file_contents, np.ndarray) else dict(file_contents)
    columns: dict[str, np.ndarray] = {}
    for key, array in arrays.items():
        if array.dtype.names:
            columns |= {name: array[name] for name in array.dtype.names}
        elif array.ndim == 1:
            columns[key or "1"] = array
        elif array.ndim == 2:
            columns |= {f"{key}{index + 1}": column for index, column in enumerate(array.T)}
        else:
            raise InputError(f"it has an array shaped {array.shape}; a table has one or two dimensions")
    frame = pd.DataFrame(dict(enumerate(columns.values())))
    frame.index += 1
    numeric_columns = tuple(index for index, column in enumerate(columns.values()) if column.dtype.kind in "fiu")
    if not numeric_columns or frame.empty:
        raise InputError("it has no column of real numbers")
    return Table(path, list(columns), numeric_columns, frame)
