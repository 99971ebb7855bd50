"""Detection, by content hash, of the rows that a mask was trained on, independent of row order and file format."""

import base64
import hashlib
import math
from collections.abc import Sequence

import numpy as np

from labrc.core.training_record import HASH_DTYPE, RowHashes

Rows = np.ndarray | Sequence[np.ndarray]  # shaped (rows, columns), or sequences that are each shaped (steps, columns)

# Values are rounded before hashing, so that a file that is saved again with fewer digits keeps most of its hashes.
_DIGITS_PER_ROW = 10  # digits kept below each column's scale, summed over the columns
_MIN_DIGITS = 2
_MAX_DIGITS = 4
_MIN_EXPONENT = -300
_ROUNDING_OFFSET = 0.500_137  # not 0.5, where a decimal value that ends in 5 would depend on the parser's last bit

_WINDOW_LENGTHS = (1, 4, 16, 64)
_WINDOW_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# if this fraction of one length's windows is unique, the next length is assumed never to match by chance
_MIN_UNIQUE_FRACTION = 0.95


def build_row_hashes(rows: Rows, learned_count: int, is_series: bool) -> RowHashes:
    """Hash `rows`, of which the first `learned_count` are training and validation rows."""
    stacked_rows = rows if isinstance(rows, np.ndarray) else np.concatenate(rows)
    digit_count = min(max(math.ceil(_DIGITS_PER_ROW / stacked_rows.shape[1]), _MIN_DIGITS), _MAX_DIGITS)
    exponents = tuple(max(_estimate_magnitude(column) - digit_count, _MIN_EXPONENT) for column in stacked_rows.T)
    encoded_hashes = base64.b64encode(_hash_rows(rows, exponents).tobytes()).decode()
    return RowHashes(
        step_exponents=exponents, is_series=is_series, learned_count=learned_count, hashes_base64=encoded_hashes
    )


def find_learned_rows(rows: Rows, first_index: int, record: RowHashes) -> np.ndarray:
    """Return, for each of `rows[first_index:]`, whether it is a training or validation row of `record`.

    A row that was also one of the record's test rows does not count, so the tuning's own split always passes.
    """
    if rows[0].shape[-1] != len(record.step_exponents):
        return np.zeros(len(rows) - first_index, bool)
    hashes = _hash_rows(rows, record.step_exponents)
    recorded_hashes = record.decode_hashes()
    if record.is_series:
        return _find_learned_steps(hashes, first_index, recorded_hashes, record.learned_count)
    training_hashes = np.setdiff1d(recorded_hashes[: record.learned_count], recorded_hashes[record.learned_count :])
    return np.isin(hashes[first_index:], training_hashes)


def _find_learned_steps(
    hashes: np.ndarray, first_index: int, recorded_hashes: np.ndarray, learned_count: int
) -> np.ndarray:
    """Match the window that ends at each step, because single rows of a series with few distinct values recur by chance.

    Only windows that occur once among the learned rows count. By the Good-Turing estimate, a new window equals one of
    those with probability 2 n₂ / n, where n₂ of the n learned windows occur twice. Matches must clearly exceed that.
    """
    is_learned = np.zeros(hashes.size - first_index, bool)
    pseudocount = 1
    for window_length in _WINDOW_LENGTHS:
        recorded_windows = _hash_windows(recorded_hashes, window_length)
        distinct_hashes, hash_counts = np.unique(recorded_windows[:learned_count], return_counts=True)
        unique_hashes = np.setdiff1d(distinct_hashes[hash_counts == 1], recorded_windows[learned_count:])
        is_match = np.isin(_hash_windows(hashes, window_length)[first_index:], unique_hashes)
        expected_count = is_match.size * (2 * np.count_nonzero(hash_counts == 2) + pseudocount) / learned_count
        chance_limit = 2 * (expected_count + pseudocount) + 4 * math.sqrt(window_length * expected_count)
        if is_match.sum() > chance_limit:
            is_learned = is_match  # a longer window overrides a shorter one, which has more chance matches
        pseudocount = int(np.count_nonzero(hash_counts == 1) < _MIN_UNIQUE_FRACTION * learned_count)
    return is_learned


def _hash_windows(hashes: np.ndarray, length: int) -> np.ndarray:
    """Return a hash of the `length` rows that end at each row."""
    padded_hashes = np.concatenate([np.zeros(length - 1, HASH_DTYPE), hashes])
    window_hashes = np.zeros(hashes.size, HASH_DTYPE)
    for offset in range(length):
        window_hashes = window_hashes * _WINDOW_MULTIPLIER + padded_hashes[offset : offset + hashes.size]
    return window_hashes


def _hash_rows(rows: Rows, step_exponents: tuple[int, ...]) -> np.ndarray:
    quantization_steps = 10.0 ** np.array(step_exponents, float)
    quantized_rows = (
        np.where(np.isnan(row), np.inf, np.floor(row / quantization_steps + _ROUNDING_OFFSET)) for row in rows
    )
    digests = (
        hashlib.blake2b(row.astype("<f8").tobytes(), digest_size=HASH_DTYPE.itemsize).digest() for row in quantized_rows
    )
    return np.frombuffer(b"".join(digests), HASH_DTYPE)


def _estimate_magnitude(column: np.ndarray) -> int:
    """Return the decimal exponent of the median distance from the median, among the values that differ from it."""
    finite_values = column[np.isfinite(column)]
    absolute_deviations = np.abs(finite_values - np.median(finite_values)) if finite_values.size else finite_values
    absolute_deviations = absolute_deviations[absolute_deviations > 0]
    return math.floor(math.log10(np.median(absolute_deviations))) if absolute_deviations.size else 0
