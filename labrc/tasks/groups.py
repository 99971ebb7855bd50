"""Groups of rows that no split may separate: duplicates, or the rows of one subject."""

import numpy as np


def find_groups(features: np.ndarray, inputs: np.ndarray, names: np.ndarray | None) -> np.ndarray:
    """Return a group index for each row, numbered in order of first appearance.

    Rows share a group if they have equal raw `features`, equal scaled `inputs`, or equal `names`.
    """
    keys = [_view_rows_as_bytes(_round_to_single_precision(features)), _view_rows_as_bytes(inputs)]
    return group_by_keys(keys if names is None else [*keys, names])


def group_by_keys(keys: list[np.ndarray]) -> np.ndarray:
    """Return a group index for each row, in order of first appearance.

    Rows that are equal in any of `keys` share a group.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_matches = []
    for key_array in keys:
        _, first_indices, value_indices = np.unique(key_array, return_index=True, return_inverse=True)
        first_matches.append(first_indices[value_indices])
    row_count = len(keys[0])
    edges = np.tile(np.arange(row_count), len(keys)), np.concatenate(first_matches)
    return connected_components(coo_array((np.ones(edges[0].size), edges), (row_count, row_count)), directed=False)[1]


def _view_rows_as_bytes(table: np.ndarray) -> np.ndarray:
    rows = np.ascontiguousarray(table + 0.0)  # -0.0 becomes 0.0
    return rows.view(f"V{rows.itemsize * rows.shape[1]}")[:, 0]


def _round_to_single_precision(features: np.ndarray) -> np.ndarray:
    """Round the columns that float32 resolves, because duplicates in merged exports often differ by that rounding."""
    max_magnitudes = np.abs(features).max(axis=0)
    value_ranges = np.ptp(features, axis=0)
    is_resolved = (value_ranges > 1e-3 * max_magnitudes) & (max_magnitudes < 1e38) & (max_magnitudes > 1e-30)
    rounded_features = features.copy()
    rounded_features[:, is_resolved] = features[:, is_resolved].astype(np.float32)
    return rounded_features


def split_by_group(groups: np.ndarray, requested_boundaries: list[int]) -> tuple[np.ndarray, list[int]]:
    """Return a permutation of the rows, and the boundaries nearest `requested_boundaries` that split no group."""
    group_sizes = np.bincount(groups)
    part_indices = np.searchsorted(requested_boundaries, np.cumsum(group_sizes) - group_sizes, side="right")[groups]
    return np.argsort(part_indices, kind="stable"), [
        int((part_indices <= part_index).sum()) for part_index in range(len(requested_boundaries))
    ]
