"""The bound that a listing shows in place of a rate with no errors."""

from pathlib import Path

from labrc.learning.metrics import METRICS
from labrc.studies.results.listing import Entry


def format_listed_score(entry: Entry, column: str) -> object:
    """Return the cell for `column`, "score" or "validation_score". Only an error-free result's file is read."""
    score = entry[column]
    metric = METRICS.get(entry["metric"])
    if not (metric and metric.is_error_free(score)):
        return "" if score is None else score
    from labrc.learning.evaluation.sample_size import count_validation_trials
    from labrc.storage.run_file import load_run
    from labrc.studies.sweep.result import load_sweep
    from labrc.studies.tuning.result import load_tuning

    path = Path(entry["path"])
    if entry["kind"] == "sweep":
        return load_sweep(path).format_scores(entry)[column]
    if entry["kind"] == "tuning":
        tuning = load_tuning(path)
        trial_count = tuning.independent_trials if column == "score" else tuning.independent_validation_trials
        return metric.format_score(score, trial_count)
    run = load_run(path)
    trial_count = run.independent_trials if column == "score" else count_validation_trials(run.problem)
    return metric.format_score(score, trial_count)
