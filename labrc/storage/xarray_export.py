"""Results as xarray Datasets, with attributes that netCDF can store."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from labrc.core.extras import import_extra
from labrc.core.labels import Labels
from labrc.core.problem import Problem, SequenceProblem
from labrc.core.provenance import Provenance
from labrc.learning.outcome import Outcome

_SPLIT_NAMES = np.array(["washout", "train", "validation", "test"])


def build_dataset_attributes(
    metadata: Mapping[str, object], origins: Sequence[Provenance], simulated: bool
) -> dict[str, object]:
    labels = Labels.from_origins(origins)
    attributes = {**metadata, "simulated": int(simulated), "notes": labels.notes, "tags": ",".join(labels.tags)}
    attributes["origins"] = origins
    return {
        name: value if isinstance(value, str | int | float) else json.dumps(value) for name, value in attributes.items()
    }


def build_run_dataset(
    problem: Problem, mask: np.ndarray, states: np.ndarray, outcome: Outcome, attributes: Mapping[str, object]
) -> Any:
    """Return a run's Dataset. Targets are indexed by step or by sequence, and only test rows have predictions."""
    xarray = import_extra("xarray", "xarray")
    row_dimension = "sequence" if isinstance(problem, SequenceProblem) else "step"
    targets = problem.targets.reshape(len(problem.targets), -1)
    predictions = np.full(targets.shape, np.nan)
    predictions[problem.test] = outcome.prediction.reshape(len(outcome.prediction), -1)
    variables: dict[str, object] = {
        "inputs": (("step", "column"), problem.inputs),
        "states": (("step", "node"), states),
        "mask": (("node", "weight"), mask),
        "targets": ((row_dimension, "target"), targets),
        "prediction": ((row_dimension, "target"), predictions),
    }
    coordinates: dict[str, object] = {
        "step": np.arange(len(states)),
        "node": np.arange(len(mask)),
        "part": (row_dimension, _SPLIT_NAMES[np.searchsorted(problem.split, np.arange(len(targets)), side="right")]),
    }
    target_names = problem.schema.classes or problem.schema.targets
    if len(target_names) == targets.shape[1]:
        coordinates["target"] = list(target_names)
    if outcome.free_run:
        variables["free_run"] = (("start", "steps_ahead", "target"), outcome.free_run.forecasts)
        coordinates |= {"start": outcome.free_run.starts, "steps_ahead": 1 + np.arange(outcome.free_run.steps)}
    if isinstance(problem, SequenceProblem):
        coordinates |= {
            "first_step": (row_dimension, problem.spans[:, 0]),
            "stop_step": (row_dimension, problem.spans[:, 1]),
        }
    return xarray.Dataset(variables, coordinates, dict(attributes))


def build_sweep_dataset(
    axes: Mapping[str, Sequence[object]],
    units: Mapping[str, str],
    rows: Sequence[Mapping[str, Any]],
    attributes: Mapping[str, object],
) -> Any:
    """Return a sweep's Dataset, with a dimension for each of `axes`. Failed and pending points are NaN."""
    xarray = import_extra("xarray", "xarray")
    shape = [len(value_sequence) for value_sequence in axes.values()]
    arrays_by_name: dict[str, np.ndarray] = {}
    for row in rows:
        for name, value in row.items():
            if type(value) in (int, float) and name not in axes and name != "point":
                if name not in arrays_by_name:
                    arrays_by_name[name] = np.full(shape, np.nan)
                arrays_by_name[name].flat[row["point"]] = value
    coordinates = {
        name: (name, _build_coordinate(value_sequence), {"units": units[name]} if units.get(name) else {})
        for name, value_sequence in axes.items()
    }
    return xarray.Dataset(
        {name: (list(axes), value_sequence) for name, value_sequence in arrays_by_name.items()},
        coordinates,
        dict(attributes),
    )


def _build_coordinate(values: Sequence[object]) -> list[object]:
    are_numbers = all(isinstance(value, int | float) for value in values)
    return list(values) if are_numbers else [str(value) for value in values]
