"""The model file. docs/run-file.md describes its layout."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from labrc.backends.settings import get_stored_settings_class
from labrc.core.encoding import Encoding
from labrc.core.errors import InputError
from labrc.core.files import refuse_existing
from labrc.core.schema import DataSchema, Pooling
from labrc.core.settings import Settings
from labrc.learning.outcome import AnyReadout, Fallback
from labrc.learning.readouts.linear import Readout
from labrc.storage import run_file
from labrc.storage.hdf5 import create_hdf5, open_versioned, write_array
from labrc.storage.migrations import add_version_1_defaults
from labrc.storage.problem_notes import decode_pooling, decode_schema

FORMAT = "labrc-model"
VERSION = 2

_JSON_FIELDS = ("task", "metric", "rig", "simulated", "notes", "washout", "horizon", "delay_s", "test_mse")


@dataclass(frozen=True)
class ReferenceResponse:
    """A short input, and the states with which the reservoir responded."""

    inputs: np.ndarray
    states: np.ndarray  # the states of the last inputs
    noise: float  # the RMS detection noise in `states`


@dataclass(frozen=True)
class StoredModel:
    task: str
    metric: str
    rig: str
    simulated: bool
    settings: Settings  # with the mask as an array
    encoding: Encoding
    notes: dict[str, Any]  # the stored JSON; read it through `schema` and `pooling`
    washout: int  # in rows
    horizon: int  # in rows
    readout: AnyReadout
    # A file of version 1 has none of these.
    reference: ReferenceResponse | None = None
    delay_s: float | None = None
    test_mse: float = 0.0
    fallback: Fallback | None = None

    @property
    def schema(self) -> DataSchema:
        """The names and formats of the training data."""
        return decode_schema(self.notes)

    @property
    def pooling(self) -> Pooling | None:
        """The pooling of a sequence model, or None for any other model."""
        return decode_pooling(self.notes)


def is_model_file(path: Path) -> bool:
    """Return True for a model file and False for a run file. Raise InputError for any other file."""
    with open_versioned(path, {FORMAT: VERSION, run_file.FORMAT: run_file.VERSION}) as file:
        return file.attrs["format"] == FORMAT


def write_model(path: Path, model: StoredModel) -> None:
    if not isinstance(model.readout, Readout):
        raise InputError("only a model with a linear readout can be saved")
    refuse_existing(path)
    metadata = {name: getattr(model, name) for name in _JSON_FIELDS}
    metadata["settings"] = model.settings.model_dump(mode="json", include=model.settings.model_fields_set - {"mask"})
    metadata["encoding"] = model.encoding.model_dump()
    with create_hdf5(path) as file:
        file.attrs.update(format=FORMAT, format_version=VERSION if model.reference else 1, about=json.dumps(metadata))
        write_array(file, "mask", model.settings.mask)
        run_file.write_readout(file, model.readout)
        run_file.write_fallback(file, model.fallback)
        if model.reference:
            write_array(file, "reference/inputs", model.reference.inputs)
            write_array(file, "reference/states", model.reference.states)
            file["reference"].attrs["noise"] = model.reference.noise


def read_model[ModelT: StoredModel](path: Path, model_type: type[ModelT]) -> ModelT:
    with open_versioned(path, {FORMAT: VERSION}) as file:
        metadata = json.loads(file.attrs["about"])
        settings_type = get_stored_settings_class(metadata["rig"])
        settings = add_version_1_defaults(settings_type, metadata["settings"]) | {"mask": file["mask"][()]}
        data_reference = None
        if file.attrs["format_version"] > 1:
            reference_group = file["reference"]
            data_reference = ReferenceResponse(
                reference_group["inputs"][()], reference_group["states"][()], float(reference_group.attrs["noise"])
            )
        return model_type(
            settings=settings_type.parse(settings, "a stored model"),
            encoding=Encoding.model_validate(metadata["encoding"]),
            readout=run_file.read_readout(file),
            reference=data_reference,
            fallback=run_file.read_fallback(file),
            **{name: metadata[name] for name in _JSON_FIELDS if name in metadata},
        )
