"""A candidate setting of a tuning, and the result of evaluating it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from labrc.config.experiment import Experiment
from labrc.studies.request import Request
from labrc.studies.trials.objective import Validation

REJECTED_LOSS = 1e3


@dataclass(frozen=True)
class Candidate:
    """The options that a tuning has chosen, and the experiment that they define."""

    request: Request  # holds the options that are not tuned
    options: Mapping[str, object]  # in the form that journals and Optuna's log store

    @cached_property
    def experiment(self) -> Experiment:
        """The typed experiment, which is parsed once. Invalid options raise InputError."""
        return self.request.parse_experiment(self.options)

    @property
    def is_untuned(self) -> bool:
        return not self.options

    def with_options(self, option_changes: Mapping[str, object]) -> Candidate:
        """Return a candidate whose options are overridden by `option_changes`."""
        return Candidate(self.request, {**self.options, **option_changes}) if option_changes else self


@dataclass(frozen=True)
class Trial:
    """The validation loss of a candidate, or the reason for its rejection."""

    candidate: Candidate
    loss: float = REJECTED_LOSS
    error: str = ""
    validation: Validation | None = None  # the inputs and states, kept only for a trial on the bench
