"""The stages of a tuning: search, selection of the best settings, mask training, and one evaluation on test data."""

from collections.abc import Mapping
from dataclasses import dataclass

from labrc.backends.base import Backend
from labrc.core.errors import InputError, LimitError
from labrc.core.options import SearchSpace
from labrc.core.progress import ProgressCallback
from labrc.learning.evaluation.sample_size import count_test_trials, count_validation_trials
from labrc.learning.evaluation.significance import beats_baselines
from labrc.learning.metrics import METRICS
from labrc.storage.journal import Journal
from labrc.storage.training_records import build_record
from labrc.studies.mask_training.schedule import TrainedMask, train_mask
from labrc.studies.request import Request, check_data_unchanged
from labrc.studies.trials.evaluation import TrialEvaluator
from labrc.studies.trials.trial import Candidate, Trial
from labrc.studies.tuning.result import Tuning
from labrc.studies.tuning.search import run_search

_SHORTLIST_SIZE = 12
_EXTRA_MASK_SEEDS = (2**40, 2**40 + 1)  # outside the range of typical user seeds
_FINALIST_COUNT = 2  # measured on the bench, besides the untuned setting; more are measured while all fail
_MAX_FINALIST_COUNT = 6


class AllRejectedError(InputError):
    """Every trial was rejected, so the options must change."""


@dataclass(frozen=True)
class TuningBudget:
    """The trial count and the training step count of a tuning. A count of None selects its default."""

    trial_count: int | None = None
    step_count: int | None = None  # Adam steps of the mask training
    search_delayed_copy: bool = False


class Tuner:
    """Tunes one open reservoir. Every choice uses validation data, and a bench is searched through its twin."""

    def __init__(
        self,
        request: Request,
        reservoir: Backend,
        budget: TuningBudget,
        journal: Journal,
        progress: ProgressCallback,
        data_digests: Mapping[str, str],
    ) -> None:
        self._request = request
        self._evaluator = TrialEvaluator(request, reservoir)
        self._budget = budget
        self._journal = journal
        self._progress = progress
        self._data_digests = data_digests
        self._initial_record_count = self._evaluator.record_count

    def run(self) -> Tuning:
        evaluator = self._evaluator
        search_space = self._build_search_space()
        trials = run_search(evaluator, search_space, self._budget.trial_count or 0, self._journal, self._progress)
        random_trial = self._load_or_select_trial(trials)
        check_data_unchanged(self._data_digests)  # mask training reads the data again
        trained_mask = None
        if self._budget.step_count != 0:
            checkpoint_prefix = self._journal.directory and self._journal.directory / f"mask-{len(trials)}"
            trained_mask = train_mask(
                evaluator,
                random_trial.candidate,
                search_space,
                self._budget.step_count,
                checkpoint_prefix,
                self._progress,
            )
        return self._score_on_test_data(trials, random_trial, trained_mask)

    def _score_on_test_data(self, trials: list[Trial], random_trial: Trial, trained: TrainedMask | None) -> Tuning:
        evaluator = self._evaluator
        is_trained = trained is not None and evaluator.is_significantly_better(trained.trial, random_trial)
        self._progress("testing", 0, 0)
        best_candidate = random_trial.candidate
        random_problem, random_outcome = evaluator.evaluate_on_test_data(best_candidate)
        trained_mask_result = None
        if trained and not trained.trial.error:
            trained_mask_result = evaluator.evaluate_on_test_data(trained.trial.candidate)
        untuned_score = random_outcome.score if best_candidate.is_untuned else self._score_untuned_setting()
        if trained and is_trained:
            best_candidate = self._add_training_record(trained.trial.candidate, random_trial.candidate)
        check_data_unchanged(self._data_digests)
        problem, outcome = (
            trained_mask_result if trained_mask_result and is_trained else (random_problem, random_outcome)
        )
        is_rate = METRICS[problem.metric].is_rate
        chooses_ridge = "ridge" not in evaluator.fixed_options and evaluator.untuned.experiment.training.is_linear
        return Tuning(
            task=evaluator.task.name,
            metric=evaluator.metric,
            score=outcome.score,
            validation_score=outcome.validation_score,
            untuned_score=untuned_score,
            baseline=random_outcome.baseline,
            last_value=outcome.last_value,
            beats_baselines=beats_baselines(problem, outcome),
            independent_trials=count_test_trials(problem, outcome.prediction) if is_rate else None,
            independent_validation_trials=count_validation_trials(problem) if is_rate else None,
            settings={**best_candidate.options, **({"ridge": "auto"} if chooses_ridge else {})},
            trials=len(trials),
            rejected=sum(bool(trial.error) for trial in trials),
            shots=evaluator.record_count - self._initial_record_count,
            simulated=evaluator.reservoir.simulated,
            random_mask_score=random_outcome.score,
            trained_mask_score=trained_mask_result[1].score if trained_mask_result else None,
            mask_kind=best_candidate.experiment.settings.mask_kind,
            bench_time_s=evaluator.bench_time_s,
            learning_curve=trained.learning_curve if trained else [],
        )

    def _score_untuned_setting(self) -> float | None:
        """Return the test score of the untuned setting, or None if it is infeasible on this rig."""
        try:
            return self._evaluator.evaluate_on_test_data(self._evaluator.untuned)[1].score
        except LimitError:
            return None

    def _add_training_record(self, trained: Candidate, start: Candidate) -> Candidate:
        """Return `trained` with its split and its training record, so that its training rows are never tested."""
        evaluator = self._evaluator
        split_options = evaluator.split_options
        mask_id = " ".join(map(str, [trained.options["trained_mask"], evaluator.task.name, *split_options.values()]))
        origin = self._request.build_origin(evaluator.reservoir.get_rig_provenance())
        training_record = build_record(mask_id, origin, start.experiment.build_problem())
        return trained.with_options({**split_options, "trained_mask": mask_id, "trained_on": training_record})

    def _build_search_space(self) -> SearchSpace:
        evaluator = self._evaluator
        excluded_names = {*evaluator.fixed_options}
        if not self._budget.search_delayed_copy:
            excluded_names.add("delayed_lag")
        if "delayed_lag" in excluded_names and not evaluator.fixed_options.get("delayed_lag"):
            excluded_names.add("delayed_weight")
        if not isinstance(evaluator.reservoir.settings.mask, str):  # the reservoir was opened with an explicit mask
            excluded_names.add("mask")
        search_space = evaluator.surrogate.get_search_space() | evaluator.task.get_search_space()
        return {name: search_range for name, search_range in search_space.items() if name not in excluded_names}

    def _load_or_select_trial(self, trials: list[Trial]) -> Trial:
        """Return the best trial for a random mask. It is journalled, so that a resumed training has the same start."""
        for entry in self._journal.entries:
            if "chosen" in entry and entry["trials"] == len(trials):
                return Trial(self._evaluator.untuned.with_options(entry["chosen"]), entry["loss"])
        best_trial = self._select_trial(trials)
        self._journal.add({"chosen": best_trial.candidate.options, "loss": best_trial.loss, "trials": len(trials)})
        return best_trial

    def _select_trial(self, trials: list[Trial]) -> Trial:
        """Return the best of `trials` and the untuned setting, so that tuning never selects a worse setting."""
        evaluator = self._evaluator
        accepted_trials = (trial for trial in trials if not trial.error)
        shortlist = sorted(accepted_trials, key=lambda trial: trial.loss)[:_SHORTLIST_SIZE]
        untuned_trial = evaluator.evaluate_on_surrogate(evaluator.untuned)
        shortlist += [] if untuned_trial.error else [untuned_trial]
        if not shortlist:
            raise AllRejectedError(f"all {len(trials)} trials were rejected; the last because {trials[-1].error}")
        # The search used a single random mask, so the shortlist is ranked by its total loss over several masks.
        total_losses = []
        for trial_index, trial in enumerate(shortlist):
            self._progress("trying other masks", trial_index, len(shortlist))
            reseeded_candidates = [trial.candidate.with_options({"seed": seed}) for seed in _EXTRA_MASK_SEEDS]
            losses = [evaluator.evaluate_on_surrogate(candidate).loss for candidate in reseeded_candidates]
            total_losses.append(sum([trial.loss, *losses]))
        ranked_trials = [
            trial
            for _, trial in sorted(
                zip(total_losses, shortlist, strict=True), key=lambda loss_and_trial: loss_and_trial[0]
            )
        ]
        if evaluator.has_twin:
            return self._select_on_bench([trial.candidate for trial in ranked_trials])
        return ranked_trials[0] if evaluator.is_significantly_better(ranked_trials[0], untuned_trial) else untuned_trial

    def _select_on_bench(self, ranked_candidates: list[Candidate]) -> Trial:
        evaluator = self._evaluator
        if ranked_candidates[0].is_untuned:  # no trial has a lower loss than the untuned setting
            ranked_candidates = ranked_candidates[:1]
        measured_trials: list[Trial] = []
        for candidate_index, candidate in enumerate(ranked_candidates[:_MAX_FINALIST_COUNT]):
            if candidate_index >= _FINALIST_COUNT and any(not trial.error for trial in measured_trials):
                break
            self._progress("trying on the bench", candidate_index, max(_FINALIST_COUNT, candidate_index + 1))
            measured_trials.append(evaluator.evaluate_on_bench(candidate))
        if any(candidate.is_untuned for candidate in ranked_candidates[len(measured_trials) :]):
            measured_trials.append(evaluator.evaluate_on_bench(evaluator.untuned))
        best_trial = min(measured_trials, key=lambda trial: trial.loss)
        if best_trial.error:
            raise InputError(
                f"none of the twin's best settings worked on the bench; the first because {best_trial.error}"
            )
        untuned_trial = next((trial for trial in measured_trials if trial.candidate.is_untuned), None)
        return (
            untuned_trial
            if untuned_trial and not evaluator.is_significantly_better(best_trial, untuned_trial)
            else best_trial
        )
