"""The `Run`: the data and results of one experiment, finished or not."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from labrc.config.experiment import Experiment
from labrc.core.errors import InputError
from labrc.core.labels import Labels
from labrc.core.problem import ForecastProblem, Problem
from labrc.core.provenance import Activity, Provenance, build_origin
from labrc.core.result_repr import ResultRepr
from labrc.core.settings import Settings
from labrc.core.training_record import omit_training_record
from labrc.demux.segment_record import SegmentRecord
from labrc.learning.evaluation.remarks import build_score_remarks
from labrc.learning.evaluation.sample_size import count_test_trials
from labrc.learning.evaluation.significance import beats_baselines
from labrc.learning.metrics import METRICS, compute_confusion_matrix, compute_rate_interval
from labrc.learning.outcome import AnyReadout, Outcome
from labrc.storage.records import list_record_parts, read_records
from labrc.storage.run_remarks import describe_mask, describe_trimming
from labrc.storage.xarray_export import build_dataset_attributes, build_run_dataset

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Run(ResultRepr):
    """The result of `labrc.run_task` and `labrc.load_run`.

    Attributes
    ----------
    experiment
        The request: the rig's name, the settings, the task and the training.
    simulated
        False only if every instrument was a real one.
    created
        The creation time, in ISO 8601 and UTC.
    provenance
        The backend's provenance: θ, and on a bench the instruments and the calibration.
    problem
        The inputs, the targets and their split.
    mask
        The input mask, shaped (nodes, d + 1), before scaling by γ and `bias_scale`.
    states
        The states, shaped (N, nodes). None until the run has finished.
    outcome
        The readout, its predictions for the test rows, and the scores. None until the run has finished.
    path
        The path of the run file, or None.
    notes, tags
        The user's notes and tags.

    Examples
    --------
    >>> import labrc
    >>> run = labrc.run_task("narma10", "ideal", nodes=50)
    >>> run.states.shape, run.metric, run.settings["kappa"]
    ((10100, 50), 'nmse', 0.98)
    """

    experiment: Experiment
    simulated: bool
    created: str
    labrc_version: str
    provenance: Provenance
    problem: Problem
    mask: np.ndarray
    # `Any` rather than None, so that users of a finished run need no None check
    states: np.ndarray | Any = None
    outcome: Outcome | None = None
    path: Path | None = None
    labels: Labels = field(default_factory=Labels)

    @property
    def notes(self) -> str:
        return self.labels.notes

    @property
    def tags(self) -> tuple[str, ...]:
        return self.labels.tags

    @property
    def origins(self) -> list[Provenance]:
        """The rig, instruments and calibration of its first session and of each resumption."""
        first_session: Provenance = {**self.provenance, "time": self.created, "labrc_version": self.labrc_version}
        return [
            build_origin(self.rig, session, self.labels)
            for session in (first_session, *self.provenance.get("resumed", ()))
        ]

    @property
    def task(self) -> str:
        return self.experiment.task.name

    @property
    def rig(self) -> str:
        return self.experiment.rig

    @property
    def mask_kind(self) -> str:
        """The mask's source: "random", "trained" or "user"."""
        return self.experiment.settings.mask_kind

    @property
    def seed(self) -> int:
        return self.experiment.settings.seed

    @property
    def settings(self) -> dict[str, Any]:
        """The reservoir's settings, as JSON values."""
        return self.experiment.settings.to_stored()

    @property
    def task_options(self) -> dict[str, Any]:
        """The task's options, as JSON values."""
        return self.experiment.task.model_dump(mode="json")

    @property
    def training(self) -> dict[str, Any]:
        """The options `ridge` and `readout`, as JSON values."""
        return self.experiment.training.model_dump(mode="json")

    @property
    def inputs(self) -> np.ndarray:
        """The scaled inputs of the reservoir, shaped (N, d)."""
        return self.problem.inputs

    @property
    def targets(self) -> np.ndarray:
        """The targets, shaped (N,) or (N, m)."""
        return self.problem.targets

    @property
    def metric(self) -> str:
        return self.problem.metric

    @property
    def calibration(self) -> dict[str, Any] | None:
        """A bench's calibration as JSON values, or None."""
        return self.provenance.get("calibration")

    @property
    def delay_s(self) -> float | None:
        """A bench's calibrated delay τ, or None."""
        return self.calibration["delay_s"][0] if self.calibration else None

    @property
    def instruments(self) -> dict[str, str]:
        """The instruments' identities by role. It is empty for a software backend."""
        return self.provenance.get("instruments", {})

    @property
    def activity(self) -> Activity:
        """A liquid's condition, mean rate and fraction of silent neurons. Empty for other backends."""
        activity = self.provenance.get("activity")
        if not activity:
            return {}
        return {
            "condition": activity["condition"],
            "mean_rate_hz": activity["mean_rate_hz"],
            "silent_share": activity["silent_share"],
        }

    @property
    def result(self) -> Outcome:
        """The `outcome`. Reading it raises InputError if the run did not finish."""
        if self.outcome is None:
            raise InputError(
                f"{self.path} did not finish, so it has no score. Finish it with: labrc run --resume {self.path}"
            )
        return self.outcome

    @property
    def score(self) -> float:
        """The score on the test rows."""
        return self.result.score

    @property
    def baseline(self) -> float:
        """The score of a ridge fit with no reservoir."""
        return self.result.baseline

    @cached_property
    def beats_baselines(self) -> bool:
        """Whether the test score is significantly better than every baseline's, the best constant included."""
        return beats_baselines(self.problem, self.result)

    @cached_property
    def independent_trials(self) -> float:
        """The effective number of test rows, allowing for groups, cross-validation and autocorrelation."""
        return count_test_trials(self.problem, self.result.prediction)

    @property
    def readout(self) -> AnyReadout:
        if self.result.readout is None:
            raise InputError(f"only a linear readout is saved in a run file: labrc.analyze trains {self.path}'s again")
        return self.result.readout

    @property
    def reopenable_rig(self) -> str:
        return self.provenance.get("rig_file") or self.rig

    def settings_to_repeat(self) -> Settings:
        """Return the settings that recreate the same reservoir."""
        return self.experiment.settings.pin_settings(self.mask, self.provenance)

    def takes(self) -> Iterator[SegmentRecord]:
        """Yield the raw records in order, reading one at a time. A backend without instruments has none."""
        if self.path is None or not self.instruments:
            return
        if self.outcome:
            yield from read_records(self.path)
            return
        for part_path in list_record_parts(self.path):
            try:
                yield from read_records(part_path)
            except InputError as error:
                raise InputError(f"{error}. Resuming the run acquires that record again") from None

    def state_noise(self) -> float:
        """Return the RMS detection noise in `states`."""
        if "state_noise" in self.provenance:
            return self.provenance["state_noise"]
        # Version 0.1.0 did not store it.
        first_record = next(self.takes(), None)
        snr_db = self.settings.get("snr_db")
        if first_record:
            single_record_noise = first_record.compute_state_noise()
        elif self.states is not None and snr_db is not None:
            single_record_noise = math.sqrt(np.mean(self.states[:1000] ** 2)) * 10 ** (-snr_db / 20)
        else:
            return 0.0
        return single_record_noise / math.sqrt(self.settings.get("repeats", 1))

    def headline(self) -> str:
        """Return the score and its baseline as one line of text."""
        metric = METRICS[self.metric]
        trial_count = len(self.result.prediction)
        score_text = metric.describe_score(self.score, trial_count, self.independent_trials)
        baseline_text = f"{self.baseline:.3g}" if metric.is_rate else f"{self.baseline:.4g}"
        condition = self.activity.get("condition", "active")
        rig_description = self.rig if condition == "active" else f"a {condition} {self.rig}"
        if self.mask_kind != "random":
            rig_description += " with a trained mask" if self.mask_kind == "trained" else " with your own mask"
        if not self.experiment.training.is_linear:
            rig_description += f", {self.training['readout'].partition('(')[0]} readout"
        headline_text = (
            f"{self.task} on {rig_description}: {metric.label} {score_text}; linear baseline {baseline_text}"
        )
        if self.result.last_value is not None:
            headline_text += f"; last value {self.result.last_value:.4g}"
        if self.result.fallback and self.result.fallback.replaces_reservoir:
            headline_text += "; the reservoir is not used"
        return headline_text

    def remarks(self) -> list[str]:
        """Return remarks on the score: whether it beats the baselines, the columns used, and the preprocessing."""
        score_remarks = build_score_remarks(
            self.problem, self.result, self.states, self.state_noise(), self.beats_baselines
        )
        return (
            score_remarks
            + describe_mask(self.experiment, self.provenance)
            + describe_trimming(self.provenance.get("trimming"))
        )

    def setpoints(self) -> "pd.DataFrame":
        """Return a table with a row for each record: every instrument's setpoint and every meter's reading."""
        import pandas as pd

        return pd.DataFrame(
            {"first_input": record.first_input, "repeat": record.repeat, "time_s": record.time_s}
            | record.setpoints
            | {f"meter_{name}": value for name, value in record.meters.items()}
            for record in self.takes()
        )

    def to_xarray(self) -> Any:
        """Return a Dataset of the inputs, states, targets, predictions and mask. It needs the `xarray` extra."""
        scores = {"metric": self.metric, "score": self.score, "baseline": self.baseline}
        metadata = {"task": self.task, **scores, "settings": self.settings, "task_options": self.task_options}
        attributes = build_dataset_attributes(metadata, self.origins, self.simulated)
        return build_run_dataset(self.problem, self.mask, self.states, self.result, attributes)

    def _format_title(self) -> str:
        return self.headline() if self.outcome else f"{self.task} on {self.rig}, not finished"

    def _get_display_fields(self) -> dict[str, object]:
        return {
            "states": self.states,
            "settings": {
                name: value for name, value in omit_training_record(self.settings).items() if value is not None
            },
            "remarks": "; ".join(self.remarks()) if self.outcome else None,
            "notes": self.notes,
            "tags": self.tags,
            "created": self.created,
            "file": self.path,
        }

    def confusion(self) -> np.ndarray:
        """Return the test rows' confusion matrix, with a row for each true class and a column for each predicted class."""
        if not self.problem.schema.classes:
            raise InputError(f"{self.task} has no classes")
        is_measured = self.problem.get_measured_rows(self.problem.test)
        return compute_confusion_matrix(
            self.targets[self.problem.test][is_measured], self.result.prediction[is_measured]
        )

    def summary(self) -> dict[str, Any]:
        """Return the dictionary that `labrc run --json` prints."""
        outcome = self.result
        summary = {
            "task": self.task,
            "metric": self.metric,
            "score": outcome.score,
            "validation_score": outcome.validation_score,
            "baseline": outcome.baseline,
            "beats_baselines": self.beats_baselines,
            "remarks": self.remarks(),
            "simulated": self.simulated,
            "rig": self.rig,
            "seed": self.seed,
            "mask_kind": self.mask_kind,
            "ridge": outcome.readout.ridge if outcome.readout else None,
            "readout": self.training["readout"],
            "settings": omit_training_record(self.settings),
            "task_options": self.task_options,
            "notes": self.notes,
            "tags": list(self.tags),
            "file": str(self.path) if self.path else None,
            "figure": str(self.path.with_suffix(".png")) if self.path else None,
        }
        if METRICS[self.metric].is_rate:
            summary["interval"] = compute_rate_interval(self.score, self.independent_trials)
            summary["trials"] = len(outcome.prediction)
            summary["independent_trials"] = self.independent_trials
        schema = self.problem.schema
        if schema.classes:
            summary |= {"classes": schema.classes, "confusion": self.confusion().tolist()}
        if schema.columns:
            summary |= {"columns": schema.columns, "targets": schema.targets or None}
        if isinstance(self.problem, ForecastProblem):
            reservoir_score = outcome.score if outcome.reservoir_score is None else outcome.reservoir_score
            summary |= {"last_value": outcome.last_value, "reservoir_score": reservoir_score}
        if outcome.free_run:
            summary["valid_steps"] = float(np.median(outcome.free_run.valid_steps))
            summary["baseline_valid_steps"] = float(np.median(outcome.free_run.baseline_valid_steps))
        if self.activity:
            summary["activity"] = self.activity
        return summary
