"""The state of a mask's training, saved so that an interrupted tuning can resume. The field names are the file's keys."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labrc.core.errors import InputError
from labrc.core.files import translate_read_errors, write_atomically

VERSION = 1


@dataclass
class Checkpoint:
    vector: np.ndarray  # the mask and the loop's settings
    mean: np.ndarray  # Adam's first moment of the gradient
    mean_square: np.ndarray
    best: np.ndarray  # the vector with the lowest validation loss
    best_loss: float
    curve: np.ndarray  # after each round: the steps so far, the training loss, and the validation loss or NaN
    highest_kappa: float
    caution: float = 1.0  # learning-rate factor, reduced after each instability

    def save(self, path: Path) -> None:
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, version=VERSION, **vars(self))

    @classmethod
    def load(cls, path: Path) -> Checkpoint:
        try:
            with translate_read_errors(path), path.open("rb") as binary_stream, np.load(binary_stream) as file:
                if "version" not in file or file["version"] > VERSION:
                    raise InputError("it is not a checkpoint that this labrc reads")
                return cls(**{name: file[name][()] for name in file if name != "version"})
        except InputError as error:
            raise InputError(f"{error}. Delete it, and that stage of the training starts again") from None
