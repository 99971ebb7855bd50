"""The base classes of tasks. A task is a set of options that builds a Problem."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer

from labrc.core.encoding import Encoding
from labrc.core.limits import check_run_size
from labrc.core.options import OptionGroup, OptionMetadata, Options, SearchRange
from labrc.core.problem import Problem
from labrc.readers.sequences.dataset import Sequences
from labrc.readers.tables.options import AS_STRING_LIST
from labrc.readers.tables.table import convert_to_table

WASHOUT = 100
BASELINE_TAPS = 50
MAX_SAMPLES = 10**7

_COLUMN_TYPES = "str | int | Sequence[str | int]"
_DATA_TYPES = "str | Path | Any"


def _parse_source(value: Any) -> Any:
    if isinstance(value, str | Path):
        return Path(value)
    return value if value is None or isinstance(value, Sequences) else convert_to_table(value)


_SOURCE_CONVERTERS = (
    BeforeValidator(_parse_source),
    PlainSerializer(lambda source: source and str(source), when_used="json"),
)

Data = Annotated[
    Any,
    *_SOURCE_CONVERTERS,
    OptionMetadata(
        "A table: a CSV, TSV, text or NumPy file, or a DataFrame. Sequences: a .ts file, or a folder of WAV or table files.",
        OptionGroup.DATA,
        accepts=_DATA_TYPES,
        is_file=True,
    ),
]
TestData = Annotated[
    Any,
    *_SOURCE_CONVERTERS,
    OptionMetadata("Other sequences, to test on.", OptionGroup.SEQUENCES, accepts=_DATA_TYPES, is_file=True),
]
Columns = Annotated[
    tuple[str, ...],
    AS_STRING_LIST,
    OptionMetadata(
        "Input columns, by name or by number from 1.", OptionGroup.DATA, flag="--column", accepts=_COLUMN_TYPES
    ),
]
Targets = Annotated[
    tuple[str, ...],
    AS_STRING_LIST,
    OptionMetadata(
        "Columns to predict, or the one with the labels.", OptionGroup.DATA, flag="--target", accepts=_COLUMN_TYPES
    ),
]
_Samples = Annotated[int, Field(ge=10, le=MAX_SAMPLES)]
Train = Annotated[_Samples, OptionMetadata("Samples to train on.", OptionGroup.SERIES)]
Validation = Annotated[
    _Samples, OptionMetadata("Samples to choose the ridge and other settings on.", OptionGroup.SERIES)
]
Test = Annotated[_Samples, OptionMetadata("Samples to score on.", OptionGroup.SERIES)]


class Task(Options):
    """A task's options. For a task from the paper, its defaults and its default reservoir settings are the paper's."""

    name: ClassVar[str]
    default_metric: ClassVar[str]
    closed_loop_settings: ClassVar[Mapping[str, object]] = {}  # further defaults for a modulator's loop in ESN mode

    @classmethod
    def resolve_metric(cls, options: Mapping[str, object]) -> str:
        return cls.default_metric

    def build_problem(self, seed: int, mode: str | None) -> Problem:
        raise NotImplementedError

    def get_default_settings(self, mode: str | None) -> Mapping[str, object]:
        """Return the default reservoir settings for this task in `mode`."""
        raise NotImplementedError

    @classmethod
    def from_stored(cls, stored_options: Mapping[str, object]) -> Self:
        return cls.parse(stored_options, "a stored run")

    def check_size(self, nodes: int) -> None:
        """Raise InputError if the options alone show that a run with `nodes` nodes would be too large."""

    @property
    def steps_ahead(self) -> int:
        """The number of rows between an input and its target."""
        return 0

    @property
    def free_run_counts(self) -> tuple[int, int] | None:
        """The step count and the start point count of a free run, or None if there is no free run."""
        return None

    def check_training(self, is_linear: bool) -> None:
        """Raise InputError if this task needs the linear readout and `is_linear` is false."""

    @property
    def is_generated(self) -> bool:
        """Whether the data depends only on the options and the seed, unlike a file, which may change."""
        return False

    @property
    def uses_seed(self) -> bool:
        """Whether the seed generates or shuffles the data."""
        return self.is_generated

    @classmethod
    def get_comparison_options(cls) -> Mapping[str, object]:
        """Return the options with which a study scores the reservoir alone, without a fallback."""
        return {}

    @classmethod
    def get_selection_options(cls, seed: int) -> Mapping[str, object]:
        """Return the options with which a sweep or a tuning selects settings without using any test row, for every
        seed.
        """
        return cls.get_comparison_options()

    @classmethod
    def get_estimator_options(cls) -> Mapping[str, object]:
        """Return the defaults for a readout other than the linear one, which alone has closed-form cross-validation."""
        return {}


class TimeSeriesTask(Task):
    """A task on a time series.

    An ELM has no recurrent memory, so by default it receives the last `elm_inputs` values.
    """

    elm_inputs: ClassVar[int] = 1
    phi: ClassVar[float] = 0.4 * math.pi
    gamma: ClassVar[float] = 0.3

    inputs: Annotated[
        int | None,
        Field(ge=1, le=WASHOUT),
        OptionMetadata(
            "Feed the last d values. An ESN's default is 1, and an ELM's is the task's.", OptionGroup.SERIES
        ),
    ] = None

    def get_tap_count(self, mode: str | None) -> int:
        return self.inputs or (self.elm_inputs if mode == "elm" else 1)

    def build_encoding(self, mode: str | None, **scaling: Any) -> Encoding:
        return Encoding(taps=self.get_tap_count(mode), **scaling)

    def get_default_settings(self, mode: str | None) -> Mapping[str, object]:
        return {"phi": self.phi, "gamma": self.gamma / math.sqrt(self.get_tap_count(mode))}


class DelayedCopyTask(TimeSeriesTask):
    delayed_lag: Annotated[
        int,
        Field(ge=0, le=WASHOUT),
        OptionMetadata("Also feed a copy of the series this many steps late.", OptionGroup.SERIES),
        SearchRange(0, 20, is_integer=True),
    ] = 0
    delayed_weight: Annotated[
        float,
        Field(ge=-100, le=100),
        OptionMetadata("The weight of that copy.", OptionGroup.SERIES),
        SearchRange(0.03, 3, log=True),
    ] = 1.0

    def build_encoding(self, mode: str | None, **scaling: Any) -> Encoding:
        return super().build_encoding(mode, delayed_lag=self.delayed_lag, delayed_weight=self.delayed_weight, **scaling)


class GeneratedTask(TimeSeriesTask):
    """A task that generates its data."""

    train: Train = 4000
    validation: Validation = 3000
    test: Test = 3000

    @property
    def split(self) -> tuple[int, int, int]:
        return WASHOUT, WASHOUT + self.train, WASHOUT + self.train + self.validation

    @property
    def length(self) -> int:
        return self.split[2] + self.test

    @property
    def is_generated(self) -> bool:
        return True

    def check_size(self, nodes: int) -> None:
        check_run_size(self.length, self.inputs or 1, nodes)


def create_data_rng(seed: int) -> np.random.Generator:
    """Return a generator for task data, independent of the mask and noise generators of the same `seed`."""
    return np.random.default_rng([seed, 2])
