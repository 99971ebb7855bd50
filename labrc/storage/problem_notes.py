"""Conversion between a typed problem and the `notes` JSON of run and model files. Only this module uses its keys."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from labrc.core.problem import ForecastProblem, Problem, SequenceProblem, SeriesProblem, ShuffledProblem, TabularProblem
from labrc.core.schema import DataSchema, Pooling

# Each of these dictionaries maps a stored key to a field name.
_SCHEMA_FIELDS = {
    "columns": "columns",
    "targets": "targets",
    "classes": "classes",
    "categories": "categories",
    "unnamed_columns": "unnamed_column_count",
    "reading": "reading_options",
    "in_time": "is_user_series",
    "time_steps": "time_steps",
    "anchors": "target_columns",
    "audio_rate_hz": "audio_rate_hz",
}
_SERIES_FIELDS = {"filled": "filled_rows", "refit": "should_refit", "discount_chance": "discount_chance"}
_POOLING_FIELDS = {"pooling": "method", "parts": "part_count", "rest": "rest_steps", "washout": "washout_steps"}


def encode_notes(problem: Problem) -> dict[str, Any]:
    """Return the `notes` to store for `problem`. Keys that do not apply to it are omitted."""
    notes = _encode_nonempty_fields(problem.schema, _SCHEMA_FIELDS)
    if problem.schema.is_user_series:
        notes["time_steps"] = problem.schema.time_steps
    if problem.remarks or problem.schema.is_user_series or isinstance(problem, TabularProblem):
        notes["remarks"] = list(problem.remarks)
    if isinstance(problem, SeriesProblem):
        notes |= _encode_nonempty_fields(problem, _SERIES_FIELDS)
        if problem.metric == "capacity":
            notes["discount_chance"] = problem.discount_chance
    if isinstance(problem, ForecastProblem):
        notes["fallback"] = problem.allows_fallback
    if isinstance(problem, ShuffledProblem):
        notes["rows"] = problem.source_indices
        if problem.groups is not None:
            notes["groups"] = problem.groups.tolist()
        if problem.holdout_start is not None:
            notes["half"] = problem.holdout_start
        if problem.has_fixed_class_priors:
            notes["fixed_class_priors"] = True
    if isinstance(problem, TabularProblem):
        notes["scaling"] = problem.scaling
    if isinstance(problem, SequenceProblem):
        notes |= {key: getattr(problem.pooling, field_name) for key, field_name in _POOLING_FIELDS.items()}
    return notes


def decode_problem(
    notes: Mapping[str, Any], folds: int, series: np.ndarray | None, spans: np.ndarray | None, **field_values: Any
) -> Problem:
    """Return the problem that a run file stores. `field_values` are the required fields of `Problem`."""
    field_values |= {"schema": decode_schema(notes), "remarks": tuple(notes.get("remarks", ()))}
    if "rows" not in notes:
        field_values |= _decode_fields(notes, _SERIES_FIELDS)
        if series is None:
            return SeriesProblem(**field_values)
        return ForecastProblem(**field_values, series=series, allows_fallback=notes.get("fallback", False))
    field_values |= {
        "source_indices": notes["rows"],
        "folds": folds,
        "groups": np.array(notes["groups"]) if "groups" in notes else None,
        "holdout_start": notes.get("half"),
        "has_fixed_class_priors": notes.get("fixed_class_priors", False),
    }
    if spans is None:
        return TabularProblem(**field_values, scaling=notes["scaling"])
    return SequenceProblem(**field_values, spans=spans, pooling=Pooling(**_decode_fields(notes, _POOLING_FIELDS)))


def decode_schema(notes: Mapping[str, Any]) -> DataSchema:
    return DataSchema(**_decode_fields(notes, _SCHEMA_FIELDS))


def decode_pooling(notes: Mapping[str, Any]) -> Pooling | None:
    """Return the pooling of a sequence problem's `notes`, or None for another problem type."""
    field_values = _decode_fields(notes, _POOLING_FIELDS)
    return Pooling(**field_values) if field_values else None


def _encode_nonempty_fields(source: object, field_names: Mapping[str, str]) -> dict[str, Any]:
    return {key: value for key, field_name in field_names.items() if (value := getattr(source, field_name))}


def _decode_fields(notes: Mapping[str, Any], field_names: Mapping[str, str]) -> dict[str, Any]:
    return {field_name: notes[key] for key, field_name in field_names.items() if key in notes}
