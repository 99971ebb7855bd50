"""The check that a resumed sweep or tuning runs on the loop that produced its earlier results."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from labrc.backends.base import Backend
from labrc.backends.factory import get_rig_name, use_backend
from labrc.backends.settings import BACKENDS
from labrc.config.experiment import Experiment
from labrc.core.errors import ChangedReservoirError, InconsistentError, InputError, InstrumentError, StoppedError
from labrc.core.provenance import Provenance
from labrc.core.reservoir import Reservoir
from labrc.experiment.reference import REFERENCE_ROW_COUNT, check_delay, check_replay
from labrc.storage.journal import REFERENCE_FILE, Journal
from labrc.storage.model_file import ReferenceResponse
from labrc.storage.study_reference import StudyReference
from labrc.studies.request import Request

Selector = dict[str, Any]  # JSON values that identify an experiment within its study

_HISTORY_ROW_COUNT = 400  # inputs before the compared rows, which a self-oscillating loop needs to lock to its drive
_MAX_CANDIDATE_COUNT = 3  # the maximum number of settings tried for a reference


def check_tuning_loop(request: Request, journal: Journal, reservoir: Backend) -> None:
    """Raise ChangedReservoirError unless `reservoir` is the loop on which the tuning was begun."""
    # Imported here, so that a sweep without instruments does not import the calibration package.
    from labrc.backends.bench.planning import find_nearest_feasible_options
    from labrc.backends.bench.reservoir import BenchReservoir

    def get_experiment(selector: Selector) -> Experiment:
        return Experiment.parse(request.task, reservoir, {**selector, **request.options})

    if isinstance(reservoir, BenchReservoir) and is_check_needed(request, journal):
        origin = next(iter(journal.origins), None)
        reachable_options = find_nearest_feasible_options(reservoir.settings, reservoir.steering)
        check_loop(journal, reservoir, origin, [dict(reachable_options)], get_experiment)


def is_check_needed(request: Request, journal: Journal) -> bool:
    """Return False for a backend given by name: it is built from the request, which the journal has compared."""
    is_built_from_request = not isinstance(request.rig, Reservoir) and get_rig_name(request.rig) in BACKENDS
    return journal.directory is not None and not is_built_from_request


def check_loop(
    journal: Journal,
    reservoir: Backend,
    origin: Provenance | None,
    candidates: Sequence[Selector],
    get_experiment: Callable[[Selector], Experiment],
) -> None:
    """Compare with `origin` and the stored reference, or store one. `origin` is None if there is no result yet."""
    assert journal.directory
    reference_path = journal.directory / REFERENCE_FILE
    if origin is None:
        reference_path.unlink(missing_ok=True)
    else:
        stored_reference = StudyReference.load(reference_path) if reference_path.exists() else None
        if not (stored_reference or "calibration" in origin):
            logging.getLogger("labrc").warning(
                "%s stores no calibration or reference, so a change of the loop cannot be detected", journal.directory
            )
        try:
            _check_instruments(origin, reservoir)
            for selector in [stored_reference.selector] if stored_reference else candidates[:1]:
                with use_backend(reservoir, get_experiment(selector).settings):
                    check_delay(origin["calibration"]["delay_s"][0] if "calibration" in origin else None, reservoir)
                    if stored_reference:
                        check_replay(stored_reference.reference, reservoir)
        except ChangedReservoirError as error:
            raise ChangedReservoirError(
                f"the rig has changed since {journal.directory} was begun: {error}. "
                "Undo the change, or choose another output directory"
            ) from None
    for selector in candidates[:_MAX_CANDIDATE_COUNT]:
        if not reference_path.exists() and (reference := _measure_reference(get_experiment(selector), reservoir)):
            StudyReference(selector, reference).save(reference_path)


def _check_instruments(origin: Provenance, reservoir: Backend) -> None:
    expected_instruments = origin.get("instruments")
    actual_instruments = reservoir.get_rig_provenance().get("instruments", {})
    if expected_instruments and expected_instruments != actual_instruments:
        role = next(
            role
            for role in expected_instruments | actual_instruments
            if expected_instruments.get(role) != actual_instruments.get(role)
        )
        raise ChangedReservoirError(
            f"its {role} was {expected_instruments.get(role)!r} and is now {actual_instruments.get(role)!r}"
        )


def _measure_reference(experiment: Experiment, reservoir: Backend) -> ReferenceResponse | None:
    """Return the reference response, or None if measuring `experiment` fails. The study reports that error later."""
    inputs = experiment.build_problem().inputs[: _HISTORY_ROW_COUNT + REFERENCE_ROW_COUNT]
    try:
        with use_backend(reservoir, experiment.settings):
            measurement = reservoir.measure(inputs)
            return ReferenceResponse(inputs, measurement.states[-REFERENCE_ROW_COUNT:], measurement.state_noise)
    except StoppedError:
        raise
    except InputError, InstrumentError, InconsistentError:
        return None
