"""The result of a tuning. This module does not import Optuna."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from labrc.core.errors import InputError
from labrc.core.provenance import Provenance
from labrc.core.result_repr import ResultRepr
from labrc.learning.metrics import METRICS
from labrc.storage.journal import read_journal, read_origins
from labrc.studies.mask_training.learning_curve import CurvePoint

DEFAULT_TRIAL_COUNT = 300
PRETRAINING_TRIAL_COUNT = 150  # mask training needs only a reasonable starting point
MAX_STEP_COUNT = 10**6
MAX_TRIAL_COUNT = 100_000


@dataclass(frozen=True, repr=False)
class Tuning(ResultRepr):
    """The result of `labrc.tune`. Each score is from a single evaluation on test data.

    Attributes
    ----------
    score, untuned_score
        The scores with the tuned settings and with the task's defaults. The latter is None if those are infeasible.
    random_mask_score, trained_mask_score
        The scores with the best settings for a random mask, and with the trained mask if there is one. `score`
        belongs to the mask that was better on validation data, and `mask_kind` identifies it.
    validation_score
        The score on validation data, with the tuned settings.
    baseline
        The score of a ridge fit with no reservoir.
    last_value
        For a forecast, the score of repeating the last value.
    beats_baselines
        Whether `score` is significantly better than every baseline, as for a run. None for a tuning from 0.2.0.
    independent_trials, independent_validation_trials
        For a rate, the effective numbers of test and validation trials, which give the bound of a score with no errors.
    settings
        Options that `run_task` takes as keywords, a trained mask among them.
    trials, rejected
        The number of trials, and the number that were infeasible, oscillating or chaotic.
    shots, bench_time_s
        The number of records acquired on the bench, and the bench time, excluding calibration.
    learning_curve
        After each round of the mask's training: its stage, the steps so far, the loss in training, and the NMSE or the
        memory capacity on validation data, which is None where the states depended on the loop's initial state.
    file
        The file with these settings, if the tuning had an output directory. It is `settings.toml` unless you edited that.
    origins
        The labrc version, the instruments, the calibration, and your notes and tags.

    Examples
    --------
    >>> import labrc
    >>> tuning = labrc.tune("memory", "ideal", trials=4, steps=30, nodes=30, snr_db=30)
    >>> tuning.score > tuning.untuned_score
    True
    """

    task: str
    metric: str
    score: float
    untuned_score: float | None
    baseline: float
    settings: dict[str, Any]
    trials: int
    rejected: int
    shots: int
    simulated: bool
    file: str | None = None
    random_mask_score: float | None = None
    trained_mask_score: float | None = None
    mask_kind: str = "random"
    bench_time_s: float = 0.0
    learning_curve: list[CurvePoint] = field(default_factory=list)
    origins: list[Provenance] = field(default_factory=list)
    validation_score: float | None = None
    beats_baselines: bool | None = None
    last_value: float | None = None
    independent_trials: float | None = None
    independent_validation_trials: float | None = None

    def format_score(self, score: float) -> str:
        """Return the text of a test `score`. A rate with no errors is shown as its 95 % bound."""
        return METRICS[self.metric].format_score(score, self.independent_trials)

    def scores(self) -> dict[str, float | None]:
        """Return the test scores by label. The score of an infeasible setting is None."""
        random_score = self.score if self.random_mask_score is None else self.random_mask_score
        scores = {"default setting": self.untuned_score, "tuned settings": random_score}
        if self.learning_curve:
            scores["trained mask"] = self.trained_mask_score
        return scores | {"linear baseline": self.baseline}

    def _format_title(self) -> str:
        return (
            f"{self.task}: {METRICS[self.metric].label} {self.format_score(self.score)}, with a {self.mask_kind} mask"
        )

    def _get_display_fields(self) -> dict[str, object]:
        hidden_names = ("mask", "trained_mask", "trained_on")
        displayed_settings = {name: value for name, value in self.settings.items() if name not in hidden_names}
        scores = {name: None if score is None else self.format_score(score) for name, score in self.scores().items()}
        return {**scores, "settings": displayed_settings, "trials": self.trials, "file": self.file}


def select_answer(entries: Sequence[Mapping[str, Any]]) -> Tuning | None:
    """Return the answer among a journal's `entries`, with the trial counts of the longest search. None if unfinished."""
    finished_entries = [entry for entry in entries if "tuning" in entry]
    if not finished_entries:
        return None
    answer_fields = next(entry["tuning"] for entry in reversed(finished_entries) if entry.get("is_answer", True))
    longest_search = max((entry["tuning"] for entry in finished_entries), key=lambda result: result["trials"])
    return replace(Tuning(**answer_fields), trials=longest_search["trials"], rejected=longest_search["rejected"])


def load_tuning(directory: Path) -> Tuning:
    """Return the answer of the tuning in `directory`."""
    request, entries = read_journal(directory)
    answer_tuning = select_answer(entries)
    if answer_tuning is None:
        raise InputError(f"the tuning in {directory} has not finished: repeat its command")
    settings = request["options"] | answer_tuning.settings
    return replace(
        answer_tuning, settings=settings, file=str(directory / "settings.toml"), origins=read_origins(directory)
    )
