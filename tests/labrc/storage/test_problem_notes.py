"""The stored `notes` keys, as release 0.2.0 wrote them, map to the fields of each problem type."""

import numpy as np
import pytest

from labrc.core.encoding import Encoding
from labrc.core.problem import ForecastProblem, SequenceProblem, SeriesProblem, TabularProblem
from labrc.core.schema import Pooling
from labrc.storage.problem_notes import decode_problem, encode_notes

ARRAY = np.zeros((3, 2))
FORECAST_NOTES = {
    "columns": ["level", "site"],
    "targets": ["level"],
    "categories": {"site": ["a", "b"]},
    "reading": {"missing": "fill"},
    "in_time": True,
    "time_steps": {},
    "remarks": [],
    "filled": [1],
    "refit": True,
    "anchors": [0],
    "fallback": False,
}
TABULAR_NOTES = {
    "classes": ["a", "b"],
    "scaling": "rows",
    "rows": [4, 2, 3],
    "groups": [0, 0, 1],
    "half": 2,
    "remarks": [],
}
SEQUENCE_NOTES = {"rows": [2, 0, 1], "pooling": "mean", "parts": 4, "rest": 12, "washout": 0, "audio_rate_hz": 8000}


def decode(notes, metric="nmse", series=None, spans=None):
    fields = {"inputs": ARRAY, "targets": ARRAY, "split": (0, 1, 2), "encoding": Encoding(), "baseline_taps": 1}
    return decode_problem(notes, 0, series, spans, metric=metric, **fields)


@pytest.mark.parametrize(
    ("notes", "options", "expected_type"),
    [
        ({}, {}, SeriesProblem),
        ({"discount_chance": False}, {"metric": "capacity"}, SeriesProblem),
        (FORECAST_NOTES, {"series": ARRAY}, ForecastProblem),
        (TABULAR_NOTES, {}, TabularProblem),
        (TABULAR_NOTES | {"fixed_class_priors": True, "unnamed_columns": 3}, {}, TabularProblem),
        (SEQUENCE_NOTES, {"spans": ARRAY}, SequenceProblem),
    ],
)
def test_notes_after_round_trip_are_unchanged(notes, options, expected_type):
    problem = decode(notes, **options)
    assert type(problem) is expected_type
    assert encode_notes(problem) == notes


def test_decode_problem_without_newer_keys_keeps_released_scoring():
    assert not decode(TABULAR_NOTES).has_fixed_class_priors
    assert not decode({}, "capacity").discount_chance


def test_decode_problem_for_sequences_reads_pooling():
    expected = Pooling(method="mean", part_count=4, rest_steps=12, washout_steps=0)
    assert decode(SEQUENCE_NOTES, spans=ARRAY).pooling == expected
