"""The inputs, targets and split that a task produces: a series, tabular or sequence problem."""

from dataclasses import dataclass, field

import numpy as np

from labrc.core.encoding import Encoding, build_delay_line
from labrc.core.schema import DataSchema, Pooling

SYMBOLS = (-3.0, -1.0, 1.0, 3.0)  # the alphabet of the metric "ser"
# Each row is training data for the readouts of other folds, so the errors are correlated. benchmarks/intervals.py
# shows that this factor on the variance preserves the coverage of a 95 % interval.
_CROSS_VALIDATION_VARIANCE = 3


@dataclass(frozen=True)
class Problem:
    """The fields that all problem types share.

    `split` has the first indices of the training, validation and test targets. Earlier targets are washout.
    """

    metric: str
    inputs: np.ndarray
    targets: np.ndarray
    split: tuple[int, int, int]
    encoding: Encoding
    baseline_taps: int  # the number of input rows that the linear baseline uses
    schema: DataSchema = field(default_factory=DataSchema)
    folds: int = 0  # the number of cross-validation folds, or 0 for a fixed split
    remarks: tuple[str, ...] = ()  # messages for the user on how the data was preprocessed
    # A user's inputs before scaling, with a row or a sequence for each target. Run files do not store them.
    raw_rows: np.ndarray | list[np.ndarray] | None = None

    @property
    def train(self) -> slice:
        return slice(*self.split[:2])

    @property
    def validation(self) -> slice:
        return slice(*self.split[1:])

    @property
    def test(self) -> slice:
        return slice(self.split[2], len(self.targets))

    @property
    def first_test_input(self) -> int:
        return self.split[2]

    def get_measured_rows(self, part: slice) -> np.ndarray | slice:
        """Return an index, relative to the start of `part`, of the rows whose targets were measured."""
        return slice(None)

    def count_independent_trials(self, part: slice) -> float:
        """Return the effective sample size of `part`, before any correction for autocorrelation."""
        return float(len(self.targets[part][self.get_measured_rows(part)]))

    def build_baseline_features(self) -> np.ndarray:
        """Return the linear baseline's features, with a row for each input."""
        return build_delay_line(self.inputs[:, : self.encoding.width], self.baseline_taps)


@dataclass(frozen=True, kw_only=True)
class SeriesProblem(Problem):
    """Time steps in order. Row n of `targets` is predicted from the state after row n of `inputs`."""

    filled_rows: list[int] = field(default_factory=list)  # rows with imputed targets, excluded from training and scores
    should_refit: bool = False  # refit on the training and validation rows once the ridge is chosen
    discount_chance: bool = False  # memory capacity counts only the recall above chance

    def get_measured_rows(self, part: slice) -> np.ndarray | slice:
        if not self.filled_rows:
            return slice(None)
        return np.setdiff1d(np.arange(part.start, part.stop), self.filled_rows) - part.start


@dataclass(frozen=True, kw_only=True)
class ForecastProblem(SeriesProblem):
    """A user's series with numeric targets, which are scored in the units of the data."""

    series: np.ndarray  # the unscaled values, with a row for each input
    allows_fallback: bool  # a baseline forecasts where the reservoir has no lower error

    def build_baseline_features(self) -> np.ndarray:
        return build_delay_line(self.encoding.standardize(self.series), self.baseline_taps)


@dataclass(frozen=True, kw_only=True)
class ShuffledProblem(Problem):
    """The base of the problems that classify shuffled samples: table rows or whole sequences.

    If `folds` is not 0, the validation samples are cross-validated or, if there are none, the test samples. Earlier
    samples are only used for training.
    """

    source_indices: list[int]  # each sample's row number or sequence index in the user's data
    groups: np.ndarray | None  # each sample's group index, or None if all samples are independent
    holdout_start: int | None  # a group boundary at which a tuning splits the samples instead of cross-validating
    has_fixed_class_priors: bool = True  # every fold uses the class frequencies of all folds; false before 0.3.0

    @property
    def cross_validated(self) -> slice:
        return self.validation if self.split[1] < self.split[2] else self.test

    def get_variance_factor(self, part: slice) -> float:
        """Return the factor by which cross-validation multiplies the variance of a score on the rows of `part`."""
        return _CROSS_VALIDATION_VARIANCE if self.folds and self.cross_validated == part else 1

    def count_independent_trials(self, part: slice) -> float:
        """Return the effective sample size of `part`, allowing for groups and cross-validation."""
        trial_count = super().count_independent_trials(part)
        if self.groups is not None and trial_count:
            trial_count = trial_count**2 / float(np.square(np.bincount(self.groups[part])).sum())
        return trial_count / self.get_variance_factor(part)


@dataclass(frozen=True, kw_only=True)
class TabularProblem(ShuffledProblem):
    """Shuffled table rows, with one input and one target for each."""

    scaling: str  # "rows", "columns" or "none"


@dataclass(frozen=True, kw_only=True)
class SequenceProblem(ShuffledProblem):
    """Shuffled sequences that are packed into `inputs`. There is one target for each, and `split` counts sequences."""

    spans: np.ndarray  # each sequence's start and stop index in `inputs`
    pooling: Pooling

    @property
    def first_test_input(self) -> int:
        return int(self.spans[self.split[2], 0])
