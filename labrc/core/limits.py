"""The size limits of one run."""

from labrc.core.errors import InputError

MAX_STATE_VALUES = 10**9  # inputs × nodes: 8 GB
MAX_MASK_VALUES = 10**8


def check_run_size(row_count: int, column_count: int, nodes: int) -> None:
    if row_count * max(nodes, column_count) > MAX_STATE_VALUES:
        raise InputError(
            f"{row_count} inputs × {max(nodes, column_count)} values exceeds the limit of {MAX_STATE_VALUES:.0e} in one run"
        )
    if (column_count + 1) * nodes > MAX_MASK_VALUES:
        raise InputError(
            f"{column_count} input columns × {nodes} nodes exceeds the mask's limit of {MAX_MASK_VALUES:.0e}"
        )
