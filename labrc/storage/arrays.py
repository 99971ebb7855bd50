"""Export of drives and states as .npy or text files."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from labrc.core.files import refuse_existing, write_atomically
from labrc_drivers import InputError


def check_array_name(path: Path) -> Path:
    if path.suffix.lower() not in (".npy", ".csv", ".txt"):
        raise InputError(f"the name {path} must end in .npy, .csv or .txt")
    refuse_existing(path)
    return path


def write_array(path: Path, values: np.ndarray) -> None:
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        if path.suffix.lower() == ".npy":
            # Given a real file, NumPy writes through C stdio and ignores an error in the final flush.
            np.save(SimpleNamespace(write=file.write), values)
            return
        row_format = ",".join(["%.7g"] * values.shape[1]) + "\n"
        block_row_count = max(100_000 // values.shape[1], 1)
        # formatting a block of rows at once is ten times as fast as savetxt
        for start_row in range(0, len(values), block_row_count):
            row_block = values[start_row : start_row + block_row_count]
            file.write(((row_format * len(row_block)) % tuple(row_block.ravel().tolist())).encode())
