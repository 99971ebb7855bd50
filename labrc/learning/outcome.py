"""The results of training and scoring."""

from dataclasses import dataclass

import numpy as np

from labrc.learning.readouts.estimators import EstimatorReadout
from labrc.learning.readouts.linear import Readout

AnyReadout = Readout | EstimatorReadout


@dataclass(frozen=True)
class Fallback:
    """The baseline with the better validation score. It forecasts where inputs are outside the reservoir's range."""

    readout: Readout | None  # a readout of the last `taps` rows; None repeats the last value
    taps: int
    replaces_reservoir: bool  # the fallback makes every forecast

    @property
    def name(self) -> str:
        return "the linear baseline" if self.readout else "the last value"


@dataclass(frozen=True)
class FreeRun:
    starts: np.ndarray  # the row whose target is each start point's first forecast
    forecasts: np.ndarray  # (starts, steps, columns)
    valid_steps: np.ndarray  # one count for each start point
    baseline_valid_steps: np.ndarray
    history: int  # the number of inputs that each step replays

    @property
    def steps(self) -> int:
        return self.forecasts.shape[1]


@dataclass(frozen=True)
class Outcome:
    readout: AnyReadout | None  # an estimator is not saved, so a loaded run may have none
    prediction: np.ndarray  # for the test rows
    score: float
    validation_score: float | None  # None if the test rows are cross-validated
    baseline: float
    last_value: float | None = None  # the score of repeating the last value
    # the score of the reservoir alone, if a fallback made any prediction
    reservoir_score: float | None = None
    fallback: Fallback | None = None
    free_run: FreeRun | None = None
    baseline_losses: np.ndarray | None = None  # the linear baseline's loss on each test row; not stored
