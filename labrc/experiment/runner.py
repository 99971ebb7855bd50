"""Running an experiment: measure the states, train and score the readout, and save the run file."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from labrc import __version__
from labrc.backends.base import Backend
from labrc.backends.factory import RigLike, RigOrReservoir, parse_settings, use_backend
from labrc.backends.measurement import Telemetry
from labrc.backends.observer import ProgressObserver
from labrc.backends.record_store import RecordStore
from labrc.backends.stored_rig import resolve_stored_rig
from labrc.config.experiment import Experiment
from labrc.core.errors import ChangedReservoirError, InputError
from labrc.core.labels import Labels
from labrc.core.problem import Problem
from labrc.core.progress import ProgressCallback
from labrc.core.provenance import Provenance, get_timestamp
from labrc.demux.segment_record import SegmentRecord
from labrc.experiment.free_run import evaluate_with_free_run
from labrc.experiment.reference import check_delay, check_replay, extract_reference
from labrc.learning.evaluation.scoring import evaluate_problem
from labrc.storage.run import Run
from labrc.storage.run_file import load_run
from labrc.storage.run_writer import RunWriter
from labrc_drivers import Record


class _RunFileStore(RecordStore):
    """Saves a bench's records with `writer`. `header` is the run without its states."""

    def __init__(self, writer: RunWriter, header: Run) -> None:
        self._writer = writer
        self._header = header

    def load_records(self) -> Iterable[SegmentRecord]:
        return self._header.takes() if "resumed" in self._header.provenance else ()

    def save_provenance(self, provenance: Provenance) -> None:
        self._writer.begin(_update_provenance(self._header, provenance))

    def save_record(self, segment_record: SegmentRecord) -> None:
        self._writer.save_record(segment_record)

    def save_rejected(self, record: Record, reason: str) -> None:
        self._writer.save_rejected(record, reason)


def run_experiment(
    experiment: Experiment, rig: RigOrReservoir, output_path: Path | None, progress: ProgressCallback, labels: Labels
) -> Run:
    return run_experiment_with_telemetry(experiment, rig, output_path, progress, labels)[0]


def run_experiment_with_telemetry(
    experiment: Experiment, rig: RigOrReservoir, output_path: Path | None, progress: ProgressCallback, labels: Labels
) -> tuple[Run, Telemetry]:
    problem = experiment.build_problem()
    writer = RunWriter(output_path) if output_path else None
    with _abandon_on_failure(writer):
        with use_backend(rig, experiment.settings, ProgressObserver(progress)) as reservoir:
            header = _create_header(experiment, problem, reservoir, labels)
            run, telemetry = _measure_run(header, reservoir, writer, progress)
        return _finish_run(run, writer, progress), telemetry


def resume_experiment(
    path: Path, rig: RigLike | None, training_choices: Mapping[str, object], progress: ProgressCallback
) -> Run:
    run = load_run(path)
    training_options = run.experiment.training.apply_choices(training_choices, "resuming")
    run = replace(run, experiment=replace(run.experiment, training=training_options))
    if run.outcome:  # The run was interrupted while it deleted its part files.
        RunWriter(path, resuming=True).remove_parts()
        return run
    if "export" in run.provenance:
        raise InputError(f"{path} is waiting for a recording of its waveform: labrc demux SCOPE_FILE --run {path}")
    rig = rig or resolve_stored_rig(run.reopenable_rig, str(path))
    settings = parse_settings(rig, run.settings_to_repeat().get_explicit_values())
    writer = RunWriter(path, resuming=True)
    # Use a new stream of simulated noise, because repeated draws would not average out.
    noise_stream = 1 + writer.count_records()
    with _abandon_on_failure(writer):
        with use_backend(rig, settings, ProgressObserver(progress), noise_stream=noise_stream) as reservoir:
            run, _ = _measure_run(_create_resumed_header(run, reservoir), reservoir, writer, progress)
        return _finish_run(run, writer, progress)


def score_run(run: Run, states: np.ndarray) -> Run:
    """Return `run` with `states`, and with the outcome of a readout that is trained on them."""
    problem, evaluation = evaluate_problem(run.problem, states, run.experiment.training)
    return replace(run, problem=problem, states=states, outcome=evaluation)


def _create_header(experiment: Experiment, problem: Problem, reservoir: Backend, labels: Labels) -> Run:
    return Run(
        experiment,
        simulated=reservoir.simulated,
        created=get_timestamp(),
        labrc_version=__version__,
        provenance=reservoir.get_provenance(),
        problem=problem,
        mask=reservoir.mask(problem.inputs.shape[1]),
        labels=labels,
    )


def _create_resumed_header(run: Run, reservoir: Backend) -> Run:
    """Check that `reservoir` is the loop on which `run` was begun, and return `run` with an entry for this session."""
    session_provenance: Provenance = {
        **reservoir.get_provenance(),
        "time": get_timestamp(),
        "labrc_version": __version__,
    }
    if session_provenance.get("instruments") != run.instruments:
        raise InputError(f"{run.path} was begun with other instruments, so these cannot finish it")
    try:
        check_delay(run.delay_s, reservoir)
        reference = extract_reference(run)
        if reference:
            with use_backend(reservoir, parse_settings(reservoir, {"repeats": 1})):
                check_replay(reference, reservoir)
    except ChangedReservoirError as error:
        raise ChangedReservoirError(
            f"the rig has changed since {run.path} was begun: {error}. Undo the change, or begin a new run"
        ) from None
    return replace(
        run, provenance={**run.provenance, "resumed": [*run.provenance.get("resumed", ()), session_provenance]}
    )


def _update_provenance(run: Run, provenance: Provenance) -> Run:
    """Return `run` with `provenance` merged into the entry of this session, which may be a resumption."""
    if "resumed" not in run.provenance:
        return replace(run, provenance={**run.provenance, **provenance})
    *earlier_sessions, session_provenance = run.provenance["resumed"]
    sessions: list[Provenance] = [*earlier_sessions, {**session_provenance, **provenance}]
    return replace(run, provenance={**run.provenance, "resumed": sessions})


def _measure_run(
    header: Run, reservoir: Backend, writer: RunWriter | None, progress: ProgressCallback
) -> tuple[Run, Telemetry]:
    """Return `header` with its states. A free-running task is also scored here, because that needs the reservoir."""
    store = _RunFileStore(writer, header) if writer and reservoir.settings.has_instruments else RecordStore()
    store.save_provenance(reservoir.get_provenance())
    measurement = reservoir.measure(header.inputs, store)
    # Read the provenance again, because the run may have changed a calibration or a liquid's activity.
    run = replace(_update_provenance(header, reservoir.get_provenance()), states=measurement.states)
    run.provenance["state_noise"] = measurement.state_noise
    if measurement.trimming:
        run.provenance["trimming"] = measurement.trimming
    if run.experiment.task.free_run_counts:
        progress("training", 0, 0)
        problem, evaluation = evaluate_with_free_run(
            reservoir, run.experiment, run.problem, measurement.states, progress=progress
        )
        run = replace(run, problem=problem, outcome=evaluation)
    return run, measurement.telemetry


def _finish_run(run: Run, writer: RunWriter | None, progress: ProgressCallback) -> Run:
    """Score and save `run`. This is called after the reservoir is released, so that the laser is not on meanwhile."""
    if run.outcome is None:
        assert run.states is not None
        progress("training", 0, 0)
        run = score_run(run, run.states)
    if writer:
        progress("saving", 0, 0)
        run = replace(run, path=writer.path)
        writer.finish(run)
    return run


@contextmanager
def _abandon_on_failure(writer: RunWriter | None) -> Iterator[None]:
    """If the block raises, release the run file and, if it has records, add the resume command to the error."""
    try:
        yield
    except BaseException as error:
        if writer and writer.abandon():
            error.add_note(f"The acquired records are kept. To finish: labrc run --resume {writer.path}")
        raise
