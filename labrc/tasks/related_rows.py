"""Detection of dependent rows in a table, from a repeated ID or from runs of equal labels."""

import math

import numpy as np

from labrc.readers.tables.identifiers import find_identifier_columns, is_subject_name
from labrc.readers.tables.layout import MISSING_MARKERS
from labrc.readers.tables.table import Table
from labrc.tasks.groups import group_by_keys

_MIN_GROUP_COUNT = 4  # one to fit the scaling, and three to cross-validate
_MIN_RUNS_PER_CLASS = 3  # fewer runs indicate sorted files that were concatenated
_MAX_RUN_RATIO = 0.5  # relative to the expected run count of independent labels
_SIGNIFICANT_STANDARD_ERRORS = 3.0
_MIN_AUTOCORRELATION = 0.5  # at lag 1


def group_by_identifiers(
    table: Table, candidate_columns: list[int], labels: np.ndarray
) -> tuple[np.ndarray, list[int]]:
    """Return a group index for each row, and the ID columns among `candidate_columns` that define the groups.

    Columns that name a subject are applied first, then those with the most values. A column is skipped if it only
    encodes `labels`, or if it leaves too few groups, such as a visit number that all subjects share.
    """
    ids_by_column = {
        column: _encode_identifiers(table, column) for column in find_identifier_columns(table, candidate_columns)
    }
    value_counts = {column: np.unique(encoded_ids).size for column, encoded_ids in ids_by_column.items()}
    classes, class_indices = np.unique(labels, return_inverse=True)
    groups = np.arange(len(labels))
    group_columns: list[int] = []
    for column in sorted(
        ids_by_column, key=lambda column: (not is_subject_name(table.names[column]), -value_counts[column])
    ):
        value_count = value_counts[column]
        determines_label = np.unique(ids_by_column[column] * classes.size + class_indices).size == value_count
        if value_count == len(labels) or (determines_label and value_count == classes.size):
            continue
        merged_groups = group_by_keys([groups, ids_by_column[column]])
        # If the ID determines the label, an ungrouped score is invalid, so too few groups must raise an error.
        if merged_groups.max() + 1 >= _MIN_GROUP_COUNT or (determines_label and not group_columns):
            groups = merged_groups
            group_columns.append(column)
    return groups, group_columns


def index_runs(values: np.ndarray) -> np.ndarray:
    """Return for each row the index of its run of equal consecutive `values`."""
    return np.concatenate([[0], np.cumsum(values[1:] != values[:-1])])


def is_contiguous(values: np.ndarray) -> bool:
    """Return whether the rows of each value form a single run."""
    return bool(index_runs(values)[-1] + 1 == np.unique(values).size)


def has_long_runs(labels: np.ndarray, features: np.ndarray) -> bool:
    """Return whether `labels` change less often than independent labels with the same class frequencies.

    They must change much less often, unless `features` are autocorrelated too.
    """
    class_frequencies = np.unique(labels, return_counts=True)[1] / len(labels)
    expected_change_count = len(labels) * (1 - np.square(class_frequencies).sum())
    chance_limit = expected_change_count - _SIGNIFICANT_STANDARD_ERRORS * math.sqrt(expected_change_count)
    change_count = index_runs(labels)[-1]
    if change_count >= chance_limit:
        return False
    return bool(change_count < _MAX_RUN_RATIO * expected_change_count) or is_autocorrelated(
        features, np.zeros(len(labels))
    )


def has_enough_runs(labels: np.ndarray) -> bool:
    """Return whether `labels` have enough runs to cross-validate with each run as a group."""
    return bool(index_runs(labels)[-1] + 1 >= _MIN_RUNS_PER_CLASS * np.unique(labels).size)


def is_autocorrelated(features: np.ndarray, labels: np.ndarray) -> bool:
    """Return whether most columns of `features` change slowly within the runs of `labels`, as in a time series.

    Sorting independent rows by one column leaves the others uncorrelated. Constant and all-NaN columns are ignored.
    """
    runs = np.split(features, np.flatnonzero(labels[1:] != labels[:-1]) + 1)
    residuals = np.concatenate([np.ma.masked_invalid(run).anom(axis=0).filled(0) for run in runs])
    variances = np.square(residuals).sum(axis=0)
    covariances = (residuals[1:] * residuals[:-1]).sum(axis=0)
    threshold = max(_MIN_AUTOCORRELATION, _SIGNIFICANT_STANDARD_ERRORS / math.sqrt(len(labels)))
    return bool(2 * np.count_nonzero(covariances > threshold * variances) > np.count_nonzero(variances))


def _encode_identifiers(table: Table, column: int) -> np.ndarray:
    """Return an integer for each row's ID. Each missing ID gets an integer of its own."""
    identifiers = np.char.lower(table.get_strings(column))
    id_indices = np.unique(identifiers, return_inverse=True)[1]
    return np.where(
        np.isin(identifiers, ["", *MISSING_MARKERS]), len(id_indices) + np.arange(len(id_indices)), id_indices
    )
