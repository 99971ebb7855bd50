"""The record of what a mask was trained on: the rig, and a hash of each data row. It is the setting `trained_on`."""

import base64
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from labrc.core.options import FrozenModel

HASH_DTYPE = np.dtype("<u8")


class RowHashes(FrozenModel):
    """A 64-bit hash of each row or sequence of a tuning's data, with the test rows last."""

    step_exponents: tuple[int, ...]  # each column was rounded to multiples of 10**exponent before hashing
    is_series: bool  # the rows are time steps, so equal rows need not be copies
    learned_count: int = Field(ge=1)  # training and validation rows
    hashes_base64: str

    def decode_hashes(self) -> np.ndarray:
        """Return the hashes as unsigned integers."""
        return np.frombuffer(base64.b64decode(self.hashes_base64, validate=True), HASH_DTYPE)

    @model_validator(mode="after")
    def _check_hash_count(self) -> Self:
        if self.decode_hashes().size < self.learned_count:
            raise ValueError(f"hashes_base64 has fewer hashes than learned_count={self.learned_count}")
        return self


class InputColumns(FrozenModel):
    """The input columns of a tuning's data, in order."""

    names: tuple[str, ...]  # empty if the data had no header
    checksums: tuple[int, ...]  # of each column's values, in any row order; 0 for a categorical column


class TrainingRecord(FrozenModel):
    """The rig and data of a mask's training. It applies only to the mask that has `mask_checksum`."""

    version: Literal[1] = 1
    mask_checksum: str
    rig: str | None = None  # a backend's name, or a rig file's name without its directory
    instruments: dict[str, str] = Field(default_factory=dict)  # identities by role
    delay_s: float | None = None
    rows: RowHashes | None = None  # None for a generated task
    columns: InputColumns | None = None
    missing_data: str | None = None  # for a mask of release 0.2.0: why `rows` could not be computed


def omit_training_record(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return `options` without `trained_on`, which grows with the data and is not for display."""
    return {name: value for name, value in options.items() if name != "trained_on"}
