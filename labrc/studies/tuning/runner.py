"""Running a tuning: validation of its request, its journal, and its stored answer."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from labrc.backends.factory import get_settings_class, parse_settings, use_backend
from labrc.backends.observer import ProgressObserver
from labrc.config.experiment import Experiment
from labrc.core.errors import InputError, LabrcError
from labrc.core.progress import ProgressCallback
from labrc.core.provenance import Provenance
from labrc.core.settings import LoopSettings, Settings
from labrc.storage.journal import Journal
from labrc.storage.migrations import add_version_1_defaults
from labrc.storage.training_records import build_record, lacks_record, rebuild_legacy_problem
from labrc.studies.loop_check import check_tuning_loop
from labrc.studies.request import Request
from labrc.studies.tuning.answer import replaces_answer, save_results
from labrc.studies.tuning.result import (
    DEFAULT_TRIAL_COUNT,
    MAX_STEP_COUNT,
    MAX_TRIAL_COUNT,
    PRETRAINING_TRIAL_COUNT,
    Tuning,
    select_answer,
)
from labrc.studies.tuning.search import TRIALS_FILE
from labrc.studies.tuning.tuner import AllRejectedError, Tuner, TuningBudget


def run_tuning(
    request: Request, budget: TuningBudget, output_directory: Path | None, progress: ProgressCallback
) -> Tuning:
    """Tune `request`, or return the stored answer if `output_directory` already has a result for `budget`."""
    experiment = request.parse_experiment()
    budget = _validate_budget(budget, request, experiment)
    settings = parse_settings(request.rig, get_settings_class(request.rig).select_options(request.options))
    search_flags = {"search_delayed_copy": True} if budget.search_delayed_copy else {}
    with Journal(output_directory, request.to_journal_request({}) | search_flags) as journal:
        if journal.version == 1:  # that format had no mask training, and its stored answer can only be read
            budget = replace(budget, trial_count=budget.trial_count or 1, step_count=budget.step_count or 0)
            request = replace(request, options=add_version_1_defaults(type(settings), request.options))
        if not budget.trial_count:
            default_trial_count = DEFAULT_TRIAL_COUNT if budget.step_count == 0 else PRETRAINING_TRIAL_COUNT
            budget = replace(budget, trial_count=default_trial_count)
        tuning_result = _find_stored_result(journal, budget)
        is_new = tuning_result is None
        if tuning_result is None:
            journal.check_resumable()
            _check_same_scoring(experiment.task.name, journal)
            try:
                tuning_result = _run_tuner(request, settings, budget, journal, progress)
            except AllRejectedError:
                journal.discard_request(TRIALS_FILE)
                raise
            except LabrcError:
                journal.discard_request()
                raise
        answer = _record_result(journal, tuning_result, budget, is_new)
        journal.add_labels(request.build_origin({}))
        answer = replace(
            answer, settings=_complete_settings(request, answer.settings, journal), origins=journal.origins
        )
        if not output_directory:
            return answer
        stored_settings = [entry["tuning"]["settings"] for entry in journal.entries if "tuning" in entry]
        result_settings = [_complete_settings(request, tuned_options, journal) for tuned_options in stored_settings]
        settings_path = save_results(
            output_directory, f"{answer.task} --rig {request.rig_label}", answer.settings, result_settings
        )
    return replace(answer, file=str(settings_path))


def _validate_budget(budget: TuningBudget, request: Request, experiment: Experiment) -> TuningBudget:
    """Return `budget`, with no steps if the mask cannot be trained. Raise InputError for an invalid request."""
    if budget.trial_count is not None and not 1 <= budget.trial_count <= MAX_TRIAL_COUNT:
        raise InputError(f"trials must be from 1 to {MAX_TRIAL_COUNT}, not {budget.trial_count}")
    if budget.step_count is not None and not 0 <= budget.step_count <= MAX_STEP_COUNT:
        raise InputError(f"steps must be from 0 to {MAX_STEP_COUNT}, not {budget.step_count}")
    experiment.build_problem()  # rejects invalid options or data before anything is opened
    if budget.search_delayed_copy and "delayed_lag" not in type(experiment.task).model_fields:
        raise InputError(f"{request.task} has no delayed copy of its input")
    can_train = isinstance(experiment.settings, LoopSettings) and "mask" not in request.explicit_options
    if budget.step_count and not can_train:
        raise InputError("only a delay loop's mask is trained, and only if no mask is given: leave out steps")
    return budget if can_train and experiment.settings.gamma else replace(budget, step_count=0)


def _check_same_scoring(task_name: str, journal: Journal) -> None:
    """Raise InputError if release 0.2.0, which grouped and scaled rows differently, began a `classify` tuning."""
    if task_name == "classify" and journal.has_origin_from_0_2_0:
        raise InputError(
            f"{journal.directory} was begun before labrc 0.3.0, which scores classify differently, so its trials cannot be "
            "ranked with new ones: choose another --out"
        )


def _find_stored_result(journal: Journal, budget: TuningBudget) -> Tuning | None:
    """Return the latest result that satisfies `budget`, so that a repeated request does not score test data again."""
    entries = [entry for entry in journal.entries if "tuning" in entry and entry.get("steps", 0) == budget.step_count]
    stored_tunings = [Tuning(**entry["tuning"]) for entry in entries]
    return next(
        (
            tuning_result
            for tuning_result in reversed(stored_tunings)
            if tuning_result.trials >= (budget.trial_count or 0)
        ),
        None,
    )


def _run_tuner(
    request: Request, settings: Settings, budget: TuningBudget, journal: Journal, progress: ProgressCallback
) -> Tuning:
    origin_fields: Provenance = {"options": request.parse_experiment().to_stored_options()}
    data_digests = request.compute_data_digests({})
    # The fits are small, so more BLAS threads only add contention, and would change the rounding errors.
    with (
        use_backend(request.rig, settings, ProgressObserver(progress), is_idle=True) as reservoir,
        threadpool_limits(1),
    ):
        check_tuning_loop(request, journal, reservoir)
        tuner = Tuner(request, reservoir, budget, journal, progress, data_digests)
        journal.add_origin(request.build_origin(reservoir.get_rig_provenance()) | origin_fields)
        tuning = tuner.run()
        # The calibration's drift estimate may have changed during the tuning.
        journal.add_origin(request.build_origin(reservoir.get_rig_provenance()) | origin_fields)
    return tuning


def _record_result(journal: Journal, result: Tuning, budget: TuningBudget, is_new: bool) -> Tuning:
    """Journal `result` if it is new or becomes the answer, and return the answer."""
    previous_answer = select_answer(journal.entries)
    is_answer = previous_answer is None or replaces_answer(result, previous_answer, is_new)
    if is_new or is_answer:
        journal.add({"tuning": asdict(result), "steps": budget.step_count, "is_answer": is_answer})
    answer = select_answer(journal.entries)
    assert answer
    if answer.settings != result.settings:
        logging.getLogger("labrc").warning(
            "%s keeps its answer, with a %s mask. The result of this request is in a numbered settings file there",
            journal.directory,
            answer.mask_kind,
        )
    return answer


def _complete_settings(request: Request, tuned_options: Mapping[str, object], journal: Journal) -> dict[str, object]:
    """Return the explicit options with `tuned_options`, and with `trained_on` where release 0.2.0 stored none."""
    settings = {**request.explicit_options, **tuned_options}
    if lacks_record(tuned_options):
        problem = rebuild_legacy_problem(request.task, settings)
        origin = journal.origins[-1] if journal.origins else request.build_origin({})
        settings["trained_on"] = build_record(str(tuned_options["trained_mask"]), origin, problem)
    return settings
