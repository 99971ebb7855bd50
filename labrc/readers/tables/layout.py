"""Detection of the table layout in a text file, by one rule for every kind of file.

The separator and decimal mark are those that parse the most characters as numbers, unless another separator gives the
header and the rows the same number of cells. The data starts at the first row that is numeric in the same columns as
the later rows. The rows above it are title, settings and header. A header that disagrees with the rows is an error.
"""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from labrc_drivers import InputError

_WHITESPACE_PATTERN = r"\s+"
COMMENT_PATTERN = r"[#%](?:\s|$)|```"
_HORIZONTAL_RULE = re.compile(r"[-=_*+:|]{3,}")
_SEPARATORS = (",", ";", "\t", "|", _WHITESPACE_PATTERN)
_GROUPED_INTEGER_PATTERNS = {mark: rf"[+-]?\d{{1,3}}(?:[{group}'\xa0\u202f ]\d{{3}})+" for mark, group in (".,", ",.")}
_GROUPED_DECIMAL_PATTERNS = {mark: rf"{_GROUPED_INTEGER_PATTERNS[mark]}[{mark}]\d+" for mark in ".,"}
_MANTISSA_PATTERNS = {
    ".": r"[0-9]+\.?[0-9]*|\.[0-9]+",
    ",": r"[0-9]+(?:,[0-9]+)?|,[0-9]+",  # a trailing comma is a separator
}
_NUMBER_PATTERNS = {
    mark: re.compile(rf"[+-]?({_MANTISSA_PATTERNS[mark]})([eE][+-]?[0-9]+)?|{_GROUPED_DECIMAL_PATTERNS[mark]}")
    for mark in ".,"
}
MISSING_MARKERS = {
    "na", "n/a", "#n/a", "#div/0!", "#value!", "nan", "null", "none", "inf", "-inf", "?", ".", "..", "-", "--",
}  # fmt: skip
_MAX_HEADER_ROW_COUNT = 3
_MIN_TEXT_TABLE_ROW_COUNT = 6
_MAX_SCORED_CHARACTER_COUNT = 100_000


@dataclass(frozen=True)
class Layout:
    """The dialect of a text table, and the positions of its header and data."""

    separator: str
    decimal: str
    data_line_index: int  # the 0-based index of the first line of data
    column_count: int
    numeric_columns: tuple[int, ...]  # the indices of the columns that contain numbers
    preamble_rows: list[list[str]]  # the non-empty rows above the data
    sample_rows: list[list[str]]  # the first rows of data
    is_decimal_explicit: bool = False
    has_title_only: bool = False  # the last of `preamble_rows` is a title or a comment, not a header

    @property
    def headers(self) -> list[list[str]]:
        """Up to two rows directly above the data that have text in its last column: names, and optionally units.

        Below a multi-row header, pandas writes a row with only the first column's name. That name is merged into the
        first header row.
        """
        if self.has_title_only:
            return []
        last_column = self.numeric_columns[-1] if self.numeric_columns else self.column_count - 1
        preamble_rows = self.preamble_rows[-_MAX_HEADER_ROW_COUNT:]
        is_stacked = (
            len(preamble_rows) == _MAX_HEADER_ROW_COUNT
            and len(preamble_rows[-1]) > last_column > 0
            and not any(preamble_rows[-1][1:])
        )
        rows: list[list[str]] = []
        for row in reversed(preamble_rows[:-1] if is_stacked else preamble_rows[-2:]):
            if len(row) <= last_column or not row[last_column]:
                break
            if rows and self.column_count > 1 and _count_cells(row) > max(self.column_count, len(rows[0])):
                break  # a title that contains the separator
            rows.insert(0, row)
        if is_stacked and rows:
            rows[0] = [preamble_rows[-1][0], *rows[0][1:]]
        return rows

    @property
    def expected_column_count(self) -> int:
        """The maximum valid number of cells in a row. A longer row has an extra separator, such as a decimal comma."""
        return max([Counter(map(len, self.sample_rows)).most_common(1)[0][0], *map(len, self.headers)])

    @property
    def row_cell_count(self) -> int:
        """The most common number of cells in a row of data, without trailing empty cells."""
        return Counter(map(_count_cells, self.sample_rows)).most_common(1)[0][0]

    @property
    def is_header_consistent(self) -> bool:
        """Whether there is a header, with a cell for each cell of a typical row and no name beyond the widest row."""
        headers = self.headers
        if not headers:
            return False
        return self.row_cell_count <= max(map(len, headers)) and _count_cells(headers[-1]) <= self.column_count

    def parse_number(self, cell: str) -> float | None:
        """Return the value of `cell`, or None if it is not a number with this layout's decimal mark."""
        is_grouped_integer = self.is_decimal_explicit and re.fullmatch(_GROUPED_INTEGER_PATTERNS[self.decimal], cell)
        if is_grouped_integer or re.fullmatch(_GROUPED_DECIMAL_PATTERNS[self.decimal], cell):
            cell = re.sub(rf"[^\d{self.decimal}-]", "", cell)
        return float(cell.replace(",", ".")) if _NUMBER_PATTERNS[self.decimal].fullmatch(cell) else None


def detect_layout(lines: list[str], separator: str | None = None, decimal: str | None = None) -> Layout:
    """Return the layout of a file from its first few hundred `lines`. `separator` and `decimal` override detection."""
    separators = _SEPARATORS if separator is None else [_WHITESPACE_PATTERN if separator == " " else separator]
    dialects = [
        (candidate_separator, decimal_mark) for candidate_separator in separators for decimal_mark in decimal or ".,"
    ]
    if decimal == "," and separator is None:
        dialects.sort(key=lambda dialect: dialect[0] == ",")
    scored_lines: list[str] = []
    character_count = 0
    for line in reversed(lines):
        scored_lines.insert(0, line)
        character_count = character_count + len(line)
        if character_count > _MAX_SCORED_CHARACTER_COUNT:
            break
    scores = {dialect: _count_numeric_characters(scored_lines, *dialect) for dialect in dialects}
    best_score = max(scores.values())
    if not best_score:
        return _detect_text_layout(lines, separators)
    best_dialects = [dialect for dialect, score in scores.items() if score == best_score]
    layout = _detect_dialect_layout(lines, *best_dialects[0])
    if best_dialects[0] == (",", ".") and (";", ",") in best_dialects and (";", ".") not in best_dialects:
        layout = layout if layout.headers else _detect_dialect_layout(lines, ";", ",")
    elif layout.separator == _WHITESPACE_PATTERN or layout.column_count == 1:
        # These two layouts can parse a delimiter as white space or as a decimal comma, which inflates their score.
        for delimiter in separators:
            dialect = max(((delimiter, decimal_mark) for decimal_mark in decimal or ".,"), key=scores.__getitem__)
            if delimiter not in (layout.separator, decimal) and delimiter in "".join(scored_lines) and scores[dialect]:
                layout = _choose_layout(layout, _detect_dialect_layout(lines, *dialect), lines)
    if separator is None and decimal is None:
        _check_decimal_comma(layout, lines)
    return replace(_check_header(layout, lines), is_decimal_explicit=decimal is not None)


def _choose_layout(best: Layout, delimited_layout: Layout, lines: list[str]) -> Layout:
    """Return `delimited_layout` if it has the file's separator, else `best_layout`. Raise InputError if both are valid."""
    numeric_rows = [
        row
        for row in delimited_layout.sample_rows
        if any(delimited_layout.parse_number(cell) is not None for cell in row)
    ]
    if delimited_layout.row_cell_count < 2 or any(
        len(row) <= delimited_layout.numeric_columns[-1] for row in numeric_rows
    ):
        return best
    if (
        delimited_layout.data_line_index + len(delimited_layout.sample_rows) / 2 < best.data_line_index
        or len(numeric_rows) < len(best.sample_rows) / 2
    ):
        return best  # the delimiter occurs in the settings or in a few rows only
    # The header of `best` is spurious if it is a row of data in `delimited_layout`, or was split beside the delimiter.
    has_best_header = (
        best.is_header_consistent
        and best.column_count > 1
        and best.data_line_index <= delimited_layout.data_line_index
        and all(cell == cell.strip(delimited_layout.separator) for cell in best.headers[-1])
    )
    if delimited_layout.is_header_consistent and not has_best_header:
        return delimited_layout
    if len(best.numeric_columns) == best.row_cell_count and not (
        delimited_layout.is_header_consistent and delimited_layout.separator != ","
    ):
        return best  # every cell is a number
    if delimited_layout.separator != ",":
        return delimited_layout  # only a comma can also be part of a number
    if best.is_header_consistent and not delimited_layout.is_header_consistent:
        return best
    raise InputError(
        f"line {best.data_line_index + 1}, {lines[best.data_line_index].strip()[:60]!r}, may be separated by "
        "commas, or by spaces with a decimal comma. Give --separator , or --separator space"
    )


def _check_header(layout: Layout, lines: list[str]) -> Layout:
    """Return `layout`, with `has_title_only` set where it applies. Raise InputError for an inconsistent header."""
    if layout.column_count == 1 or not layout.preamble_rows or layout.is_header_consistent:
        return layout
    header = layout.preamble_rows[-1]
    has_other_delimiter = layout.separator == _WHITESPACE_PATTERN and re.search(r"\w[,;|]\w", header[0])
    is_title = sum(map(bool, header)) < 2 and not has_other_delimiter
    if is_title or any(layout.parse_number(cell) is not None for cell in header[layout.column_count :]):
        return layout  # a title of one cell, or a header with settings beside it
    line = lines[layout.data_line_index - 1].strip()
    is_setting = re.search("[:=]", line) or any(layout.parse_number(cell) is not None for cell in header)
    if is_setting or not line or line.startswith(("#", "%")):
        return replace(layout, has_title_only=True)
    raise InputError(
        f"its header, line {layout.data_line_index}, has {_count_cells(header)} cells, and its rows have "
        f"{layout.row_cell_count}. Name every column and quote names that contain the separator, or give --separator "
        "and --decimal. If the line is a title, start it with #"
    )


def _count_cells(row: list[str]) -> int:
    """Return the number of cells in `row`, without trailing empty cells."""
    return next((cell_count for cell_count in range(len(row), 0, -1) if row[cell_count - 1]), 0)


def _join_units(row: list[str]) -> list[str]:
    """Join each bracketed unit to the name before it, in a header that was split at white space."""
    cells: list[str] = []
    for cell in row:
        if cells and cell.startswith(("(", "[")) and not cells[-1].endswith((")", "]")):
            cells[-1] += f" {cell}"
        else:
            cells.append(cell)
    return cells


def _detect_text_layout(lines: list[str], separators: Sequence[str]) -> Layout:
    """Return the layout of a table without numbers. Its first row is a header if none of its cells recurs below."""
    for separator in separators:
        indexed_rows = _split_rows(lines, separator)
        if separator == _WHITESPACE_PATTERN or len(indexed_rows) < _MIN_TEXT_TABLE_ROW_COUNT:
            continue
        column_count, row_count = Counter(len(row) for _, row in indexed_rows).most_common(1)[0]
        if column_count < 2 or row_count < 0.9 * len(indexed_rows):
            continue
        indexed_rows = [(index, row) for index, row in indexed_rows if len(row) == column_count and all(row[:2])]
        rows = [row for _, row in indexed_rows]
        has_header = not any(
            header_cell == cell for row in rows[1:] for header_cell, cell in zip(rows[0], row, strict=True)
        )
        first_data_index = int(has_header)
        if len(rows) > first_data_index:
            return Layout(
                separator,
                ".",
                indexed_rows[first_data_index][0],
                column_count,
                (),
                rows[:first_data_index],
                rows[first_data_index:],
            )
    raise InputError("it has no column of numbers. If that is wrong, give its --separator and --decimal")


def _split_rows(lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
    """Return the line index and the cells of each non-empty row."""
    if separator == _WHITESPACE_PATTERN:
        lines = [" ".join(line.split()) for line in lines]
        separator = " "
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    index = 0
    with suppress(csv.Error):  # a cell exceeds the csv field size limit, so `separator` is wrong
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows.append((index, cells))
            index = reader.line_num
    return rows


def _count_numeric_characters(lines: list[str], separator: str, decimal: str) -> int:
    """Return the number of characters in numeric cells, for the row length that has the most.

    Counting one row length only gives a low score to text that `separator` splits irregularly.
    """
    counts_by_row_length: Counter[int] = Counter()
    for _, row in _split_rows(lines, separator):
        counts_by_row_length[len(row)] += sum(
            len(cell) + 1 for cell in row if _NUMBER_PATTERNS[decimal].fullmatch(cell)
        )
    return max(counts_by_row_length.values(), default=0)


def _detect_dialect_layout(lines: list[str], separator: str, decimal: str) -> Layout:
    """Return the layout of `lines` for the given `separator` and `decimal`."""
    indices, rows = zip(*_split_rows(lines, separator), strict=True)
    numeric_columns_by_row = [
        frozenset(column for column, cell in enumerate(row) if _NUMBER_PATTERNS[decimal].fullmatch(cell))
        for row in rows
    ]
    weighted_rows = numeric_columns_by_row[len(rows) // 2 :] + numeric_columns_by_row  # later rows count twice
    numeric_columns = Counter(filter(None, weighted_rows)).most_common(1)[0][0]
    first_data_index = next(
        index
        for index, row_numeric_columns in enumerate(numeric_columns_by_row)
        if row_numeric_columns >= numeric_columns and not (index == 0 and _is_consecutive_numbering(rows[0], 3))
    )

    def is_below_header(index: int) -> bool:
        """Return whether the row above row `index` has as many cells as it, and no number."""
        return (
            index > 0
            and not numeric_columns_by_row[index - 1]
            and sum(map(bool, rows[index - 1])) == len(rows[index]) > 1
        )

    while first_data_index and (
        _is_malformed_data_row(
            rows[first_data_index - 1],
            rows[first_data_index],
            numeric_columns_by_row[first_data_index - 1],
            numeric_columns,
            is_below_header(first_data_index - 1),
        )
        or _has_recurring_label(rows[first_data_index - 1], rows[first_data_index:], numeric_columns)
    ):
        first_data_index -= 1
    preamble_rows = [[row[0].lstrip("#% "), *row[1:]] for row in rows[:first_data_index]]
    preamble_rows = [row[1:] if separator == _WHITESPACE_PATTERN and not row[0] else row for row in preamble_rows]
    if separator == _WHITESPACE_PATTERN:
        preamble_rows = [_join_units(row) if len(row) > len(rows[first_data_index]) else row for row in preamble_rows]
    sample_rows = [row for row in rows[first_data_index:] if not re.match(COMMENT_PATTERN, row[0])] or [
        rows[first_data_index]
    ]
    layout = Layout(
        separator,
        decimal,
        indices[first_data_index],
        max(map(len, rows[first_data_index:])),
        tuple(sorted(numeric_columns)),
        preamble_rows,
        sample_rows,
    )
    return _skip_rows_below_header(layout, rows[:first_data_index])


def _skip_rows_below_header(layout: Layout, rows_above: Sequence[list[str]]) -> Layout:
    """Return `layout` without the comments and horizontal rules between its header and its data, if it has any.

    `rows_above` are the rows of `layout.preamble_rows` with their comment marks.
    """
    if layout.is_header_consistent:
        return layout
    for index, row in reversed(list(enumerate(rows_above))):
        if not (re.match(COMMENT_PATTERN, row[0]) or _HORIZONTAL_RULE.fullmatch("".join(row))):
            candidate_layout = replace(layout, preamble_rows=layout.preamble_rows[: index + 1])
            has_number = any(layout.parse_number(cell) is not None for cell in row)
            return candidate_layout if candidate_layout.is_header_consistent and not has_number else layout
    return layout


def _is_consecutive_numbering(cells: list[str], min_count: int) -> bool:
    """Return whether `cells` are at least `min_count` consecutive integers from 0 or 1, as in a numbered header."""
    cells = cells[: _count_cells(cells)]
    return len(cells) >= min_count and any(
        cells == [str(first_index + index) for index in range(len(cells))] for first_index in (0, 1)
    )


def _is_malformed_data_row(
    row: list[str],
    next_row: list[str],
    row_numeric_columns: frozenset[int],
    numeric_columns: frozenset[int],
    is_below_header: bool,
) -> bool:
    """Return whether `row` is data with a missing cell or a typo, which must be reported and not skipped as a title."""
    if re.match(COMMENT_PATTERN, row[0]) or (
        re.fullmatch(r"[^\W\d]+( [^\W\d]+)+", row[0]) and 0 in numeric_columns
    ):  # a labelled setting
        return False
    has_numbered_columns = (
        _is_consecutive_numbering(row[1:], 2 if is_below_header else 1) and row[0].lower() not in MISSING_MARKERS
    )
    if len(row) <= max(numeric_columns) or has_numbered_columns or _is_consecutive_numbering(row, 3):
        return False
    cell_patterns = [[re.sub(r"\d+", "0", cell) for cell in cells] for cells in (row, next_row)]
    if is_below_header:  # month names differ between rows
        cell_patterns = [[re.sub(r"[^\W\d]+", "a", cell) for cell in cells] for cells in cell_patterns]
    has_same_date_format = any(
        "0" in shape and shape == next_shape for shape, next_shape in zip(*cell_patterns, strict=False)
    )
    return (
        bool(row_numeric_columns & numeric_columns)
        or has_same_date_format
        or all(row[index].lower() in MISSING_MARKERS for index in numeric_columns)
    )


def _has_recurring_label(row: list[str], later_rows: Sequence[list[str]], numeric_columns: frozenset[int]) -> bool:
    """Return whether the labels of `row` recur in `later_rows`, so that it is data even with invalid numbers."""
    labels = [(column, cell) for column, cell in enumerate(row) if cell and column not in numeric_columns]
    same_length_rows = [other_row for other_row in later_rows if len(other_row) == len(row)]
    return bool(labels) and all(
        sum(other_row[column] == cell for other_row in same_length_rows) > 1 for column, cell in labels
    )


def _check_decimal_comma(layout: Layout, lines: list[str]) -> None:
    """Raise InputError if every row is like 12,5 and no header shows that this is one number and not two columns.

    A comment, or a line above an empty line, may be a title, so it does not count as a header.
    """
    has_integer_row = any(row[0].lstrip("+-").isdigit() for row in layout.sample_rows)
    if layout.column_count > 1 or layout.decimal != "," or has_integer_row:
        return
    line_above = lines[layout.data_line_index - 1].strip() if layout.headers else ""
    if not line_above or re.match(COMMENT_PATTERN, line_above):
        raise InputError(
            f"line {layout.data_line_index + 1}, {layout.sample_rows[0][0]!r}, may be two columns or one number "
            "with a decimal comma. Give --decimal . or --decimal , to select one"
        )
