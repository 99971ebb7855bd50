"""Detection of identifier columns. In a file that was sorted by class, they would leak the label."""

import numpy as np

from labrc.readers.tables.column_names import split_column_name
from labrc.readers.tables.table import Table

SUBJECT_WORDS = {"patient", "subject", "participant", "user", "speaker"}
_ID_WORDS = {*SUBJECT_WORDS, "id", "index", "idx", "row", "rownames", "sample", "no", "nr", "number", "unnamed", "key"}
_ID_WORDS |= {"record", "serial", "case", "code"}
_SUBJECT_QUALIFIERS = {"id", "no", "nr", "num", "number", "code", "name", "key", "index", "idx"}
_MIN_ROW_COUNT = 10
_MIN_SHUFFLED_ROW_COUNT = 30


def is_id_name(name: str) -> bool:
    name_tokens = split_column_name(name)
    return name.strip() == "#" or "id" in name_tokens[-1:] + name_tokens[:1] or is_subject_name(name)


def is_subject_name(name: str) -> bool:
    """Return whether a column's `name` denotes a subject, as "patient", "subject_no" and "userid" do."""
    name_tokens = {token.removesuffix("id") or token for token in split_column_name(name)}
    return bool(name_tokens & SUBJECT_WORDS) and name_tokens <= SUBJECT_WORDS | _SUBJECT_QUALIFIERS


def find_identifier_columns(table: Table, candidate_columns: list[int]) -> list[int]:
    """Return the IDs among `candidate_columns`, which may be columns of numbers or of text."""
    numeric_columns = sorted(set(table.find_partly_numeric_columns()) & set(candidate_columns))
    named_columns = [column for column in candidate_columns if is_id_name(table.names[column])]
    return sorted({*named_columns, *find_numeric_identifiers(table, numeric_columns, by_values=True)})


def find_numeric_identifiers(table: Table, columns: list[int], by_values: bool) -> list[int]:
    """Return the IDs among the numeric `columns`, detected by name and, with `by_values`, also by their values.

    Pass `by_values=False` for a time series, in which increasing integers may be a signal.
    """
    column_values = table.coerce_numbers(columns)
    is_present = ~np.isnan(column_values)
    row_counts = is_present.sum(axis=0)
    is_integer = ((column_values == np.round(column_values)) | ~is_present).all(axis=0) & (
        row_counts >= max(_MIN_ROW_COUNT, 0.8 * len(column_values))
    )
    distinct_counts = 1 + (np.diff(np.sort(column_values, axis=0), axis=0) > 0).sum(axis=0)
    identifier_columns = []
    for index, column in enumerate(columns):
        name = table.names[column]
        if is_id_name(name):
            identifier_columns.append(column)
        elif is_integer[index] and distinct_counts[index] > row_counts[index] / 4:
            present_values = column_values[is_present[:, index], index]
            is_first_column = column == 0 and len(table.names) < len(column_values)
            if _is_possible_id_name(name) or (
                by_values and _is_row_counter(present_values, distinct_counts[index], is_first_column)
            ):
                identifier_columns.append(column)
    return identifier_columns


def _is_possible_id_name(name: str) -> bool:
    name_tokens = split_column_name(name)
    return bool(name_tokens) and (set(name_tokens) <= _ID_WORDS or name_tokens[-1].endswith("id"))


def _is_row_counter(values: np.ndarray, distinct_count: int, is_first_column: bool) -> bool:
    """Return whether `values` are row numbers, which may have gaps, be shuffled, repeat, or restart for each class."""
    differences = np.diff(values)
    is_sorted = (differences >= 0).all() or (differences <= 0).all()
    is_dense = values.min() >= 0 and np.ptp(values) < 2 * distinct_count
    if distinct_count > 0.97 * values.size:
        return bool(is_sorted or (values.size >= _MIN_SHUFFLED_ROW_COUNT and (is_dense or is_first_column)))
    return bool((is_sorted and (is_dense or is_first_column)) or np.mean(differences == 1) > 0.8)
