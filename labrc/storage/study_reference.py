"""The reference file of a sweep or a tuning: inputs and their states, which a resumed study replays."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labrc.core.errors import InputError
from labrc.core.files import translate_read_errors, write_atomically
from labrc.storage.model_file import ReferenceResponse

VERSION = 1


@dataclass(frozen=True)
class StudyReference:
    selector: dict[str, Any]  # JSON values that identify the settings: a sweep's point, or a tuning's options
    reference: ReferenceResponse

    def save(self, path: Path) -> None:
        with write_atomically(path) as temporary_path, temporary_path.open("wb") as npz_file:
            np.savez(
                npz_file,
                version=VERSION,
                selector=json.dumps(self.selector),
                inputs=self.reference.inputs,
                states=self.reference.states,
                noise=self.reference.noise,
            )

    @classmethod
    def load(cls, path: Path) -> StudyReference:
        with translate_read_errors(path), path.open("rb") as binary_file, np.load(binary_file) as npz_file:
            if "version" not in npz_file or npz_file["version"] > VERSION:
                raise InputError(f"it is not a study reference of version {VERSION} or earlier")
            reference = ReferenceResponse(npz_file["inputs"], npz_file["states"], float(npz_file["noise"]))
            return cls(json.loads(str(npz_file["selector"])), reference)
