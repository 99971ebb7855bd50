"""Conversion of table columns to reservoir inputs.

Numbers are unchanged, categories are one-hot encoded, and IDs are excluded.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from labrc.readers.tables.identifiers import find_numeric_identifiers, is_id_name
from labrc.readers.tables.layout import MISSING_MARKERS
from labrc.readers.tables.options import TableOptions
from labrc.readers.tables.table import Table
from labrc_drivers import InputError

Categories = Mapping[str, Sequence[str]]  # keyed by column name

MAX_CATEGORY_COUNT = 100
_MAX_MIXED_CATEGORY_COUNT = 12


def select_feature_columns(
    table: Table, reserved_columns: Collection[int], is_series: bool
) -> tuple[list[int], dict[int, str]]:
    """Return the feature columns outside `reserved_columns`, and the reason for excluding each other column."""
    numeric_columns = [column for column in find_numeric_columns(table) if column not in reserved_columns]
    exclusion_reasons = dict.fromkeys(
        find_numeric_identifiers(table, numeric_columns, by_values=not is_series), "an ID"
    )
    text_columns = sorted(set(range(len(table.names))) - {*numeric_columns, *reserved_columns})
    categorical_columns = []
    for column in text_columns:
        distinct_count = table.frame[column].nunique()
        if is_id_name(table.names[column]):
            exclusion_reasons[column] = "an ID"
        elif distinct_count > min(MAX_CATEGORY_COUNT, len(table.frame) / 2):
            exclusion_reasons[column] = f"{distinct_count} different texts"
        elif distinct_count:
            categorical_columns.append(column)
    return sorted({*numeric_columns, *categorical_columns} - exclusion_reasons.keys()), exclusion_reasons


def find_numeric_columns(table: Table) -> list[int]:
    """Return the numeric columns.

    A column with few values and recurring text, such as 2, 4 and "more", is categorical.
    """
    dtype_kinds = [dtype.kind for dtype in table.frame.dtypes]
    return [
        column
        for column in table.find_partly_numeric_columns()
        if dtype_kinds[column] in "fiu" or not _is_mixed_categorical(table, column)
    ]


def _is_mixed_categorical(table: Table, column: int) -> bool:
    labels, label_counts = np.unique(
        table.get_strings(column)[np.isnan(table.coerce_numbers([column])[:, 0])], return_counts=True
    )
    has_recurring_text = any(
        label_count > 2 and label.lower() not in {"", *MISSING_MARKERS}
        for label, label_count in zip(labels, label_counts, strict=True)
    )
    return has_recurring_text and table.frame[column].nunique() <= _MAX_MIXED_CATEGORY_COUNT


def find_single_series(table: Table, time_columns: list[int]) -> int:
    """Return the only numeric column that is not a time, an ID or a uniform axis.

    Raise InputError if it is not unique.
    """
    candidate_columns = [column for column in table.find_partly_numeric_columns() if column not in time_columns]
    if len(candidate_columns) > 1:
        non_identifiers = set(candidate_columns) - set(
            find_numeric_identifiers(table, candidate_columns, by_values=False)
        )
        candidate_columns = sorted(
            column for column in non_identifiers if not _is_uniformly_increasing(table.coerce_numbers([column])[:, 0])
        )
    if len(candidate_columns) != 1:
        raise InputError(
            f"{table.path} has no unique series: select one of "
            f"{table.format_column_names(table.find_partly_numeric_columns())} with --column"
        )
    return candidate_columns[0]


def _is_uniformly_increasing(values: np.ndarray) -> bool:
    differences = np.diff(values)
    return bool(
        differences.size
        and differences.min() > 0
        and np.median(np.abs(differences / np.median(differences) - 1)) < 0.01
    )


def find_categories(table: Table, columns: Sequence[int], options: TableOptions) -> dict[str, list[str]]:
    """Return the lower-case categories of each non-numeric column in `columns`, keyed by column name."""
    numeric_columns = set(find_numeric_columns(table))
    categories = {}
    for column in (column for column in columns if column not in numeric_columns):
        labels = np.unique(np.char.lower(table.get_labels(column, options)))
        if labels.size > MAX_CATEGORY_COUNT:
            raise InputError(
                f"{table.path}: column {table.names[column]!r} has {labels.size} different texts, and a column of "
                f"categories may have {MAX_CATEGORY_COUNT}"
            )
        categories[table.names[column]] = [label for label in labels.tolist() if label]
    return categories


def encode_features(
    table: Table, columns: list[int], names: Sequence[str], categories: Categories, options: TableOptions
) -> np.ndarray:
    """Return the numeric `columns` in order, followed by one indicator column per category.

    `names` are the names that `columns` had in the training data.
    """
    numeric_columns = [column for column, name in zip(columns, names, strict=True) if name not in categories]
    feature_blocks = [table.get_numbers(numeric_columns, options)]
    for column, name in zip(columns, names, strict=True):
        if name in categories:
            feature_blocks.append(_encode_one_hot(table, column, categories[name], options))
    return np.hstack(feature_blocks) if categories else feature_blocks[0]


def _encode_one_hot(table: Table, column: int, categories: Sequence[str], options: TableOptions) -> np.ndarray:
    labels = np.char.lower(table.get_labels(column, options))
    is_category = labels[:, None] == np.array(categories)
    is_unknown = (labels != "") & ~is_category.any(axis=1)
    if is_unknown.any():
        raise InputError(
            f"{table.path}, row {table.frame.index[is_unknown.argmax()]}: {str(labels[is_unknown.argmax()])!r} in column "
            f"{table.names[column]!r} was not in the training data, which had {', '.join(categories[:12])}"
        )
    return np.where((labels == "")[:, None], np.nan, is_category)


def describe_excluded_columns(table: Table, exclusion_reasons: Mapping[int, str]) -> list[str]:
    reason_texts = [f"{table.names[column]!r} ({reason})" for column, reason in sorted(exclusion_reasons.items())]
    return (
        [f"left out: {', '.join(reason_texts[:12])}{', …' if len(reason_texts) > 12 else ''}"] if reason_texts else []
    )
