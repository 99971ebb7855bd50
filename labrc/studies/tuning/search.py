"""The Optuna search, whose trials are stored in the tuning's directory."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
from optuna import distributions
from optuna.storages import InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import TrialState

from labrc.core.errors import StorageError
from labrc.core.files import translate_read_errors
from labrc.core.options import SearchChoices, SearchRange, SearchSpace
from labrc.core.progress import ProgressCallback
from labrc.storage.journal import Journal, drop_unfinished_line
from labrc.studies.trials.evaluation import TrialEvaluator
from labrc.studies.trials.trial import Trial

TRIALS_FILE = "trials.log"
_RANDOM_TRIAL_COUNT = 40


class _NoOpLock:
    """The journal already locks the directory. Optuna's lock persists after SIGKILL, and needs privileges on Windows."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def run_search(
    evaluator: TrialEvaluator, space: SearchSpace, trial_count: int, journal: Journal, progress: ProgressCallback
) -> list[Trial]:
    """Search on the surrogate until there are `trial_count` trials, including any from before an interruption."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions_by_name = {name: _build_distribution(search_range) for name, search_range in space.items()}
    start_settings = evaluator.surrogate.get_search_starts()
    study = _open_study(journal)
    with _translate_write_errors(journal):
        stored_trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        trials = [
            Trial(
                evaluator.untuned.with_options(stored_trial.params),
                stored_trial.values[0],
                stored_trial.user_attrs.get("error", ""),
            )
            for stored_trial in stored_trials
        ]
        if stored_trials:  # a bench's κ range varies slightly between sessions, and the sampler needs a fixed space
            distributions_by_name = stored_trials[0].distributions
        sampler_seed = (evaluator.seed + len(trials)) % 2**32
        study.sampler = optuna.samplers.TPESampler(
            seed=sampler_seed, multivariate=True, n_startup_trials=_RANDOM_TRIAL_COUNT
        )
        for start_options in start_settings[len(study.get_trials(deepcopy=False)) :]:
            study.enqueue_trial({name: value for name, value in start_options.items() if value in space.get(name, ())})
        while len(trials) < trial_count:
            progress("searching", len(trials), trial_count)
            optuna_trial = study.ask(distributions_by_name)
            trial = evaluator.evaluate_on_surrogate(evaluator.untuned.with_options(optuna_trial.params))
            if trial.error:
                optuna_trial.set_user_attr("error", trial.error)
            study.tell(optuna_trial, trial.loss)
            trials.append(trial)
    return trials


def _open_study(journal: Journal) -> optuna.Study:
    if not journal.directory:
        return optuna.create_study(storage=InMemoryStorage())
    trials_path = journal.directory / TRIALS_FILE
    with translate_read_errors(trials_path), _translate_write_errors(journal):  # creating a study writes to the file
        drop_unfinished_line(trials_path)
        lock: Any = _NoOpLock()
        storage = JournalStorage(JournalFileBackend(str(trials_path), lock))
        return optuna.create_study(storage=storage, study_name="labrc", load_if_exists=True)


@contextmanager
def _translate_write_errors(journal: Journal) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot write in {journal.directory}: {error.strerror}") from error


def _build_distribution(values: SearchRange | SearchChoices) -> distributions.BaseDistribution:
    if isinstance(values, SearchChoices):
        return distributions.CategoricalDistribution(values.choices)
    if values.is_integer:
        return distributions.IntDistribution(int(values.low), int(values.high), log=values.log)
    return distributions.FloatDistribution(values.low, values.high, log=values.log)
