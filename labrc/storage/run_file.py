"""The run file. docs/run-file.md describes its layout."""

import json
from pathlib import Path

import h5py

from labrc.backends.settings import get_stored_settings_class
from labrc.config.experiment import Experiment
from labrc.core.encoding import Encoding
from labrc.core.errors import InputError
from labrc.core.problem import ForecastProblem, Problem, SequenceProblem
from labrc.learning.outcome import Fallback, FreeRun, Outcome
from labrc.learning.readouts.linear import Readout
from labrc.learning.training import Training
from labrc.storage.hdf5 import open_versioned, read_labels, write_array
from labrc.storage.migrations import add_version_1_defaults
from labrc.storage.problem_notes import decode_problem, encode_notes
from labrc.storage.run import Run
from labrc.tasks import get_task_class

FORMAT = "labrc-run"
VERSION = 2

_OPTIONAL_SCORES = ("validation_score", "last_value", "reservoir_score")
_FREE_RUN_ARRAYS = ("starts", "forecasts", "valid_steps", "baseline_valid_steps")


def load_run(path: str | Path) -> Run:
    """Read a run file, finished or not. Raw records stay on disk until `takes` is called.

    Parameters
    ----------
    path
        The file, from `labrc run` or from `run_task(..., out=path)`.

    Examples
    --------
    >>> import labrc
    >>> saved = labrc.run_task("memory", "ideal", out="memory.h5")
    >>> labrc.load_run("memory.h5").score == saved.score
    True
    """
    with open_versioned(Path(path), {FORMAT: VERSION}) as file:
        attributes = file.attrs
        return Run(
            _read_experiment(file),
            bool(attributes["simulated"]),
            attributes["created"],
            attributes["labrc_version"],
            json.loads(attributes["provenance"]),
            _read_problem(file),
            file["mask"][()],
            states=file["states"][()] if attributes["complete"] else None,
            outcome=_read_outcome(file) if attributes["complete"] else None,
            path=Path(path),
            labels=read_labels(attributes),
        )


def load_experiment(path: Path) -> Experiment:
    """Return the experiment of the run file at `path`, without reading its data."""
    with open_versioned(path, {FORMAT: VERSION}) as file:
        return _read_experiment(file)


def _read_experiment(file: h5py.File) -> Experiment:
    attributes = file.attrs
    settings_type = get_stored_settings_class(attributes["rig"])
    task_type = get_task_class(attributes["task"])
    settings = add_version_1_defaults(settings_type, json.loads(attributes["settings"]))
    task_options = add_version_1_defaults(task_type, json.loads(attributes["task_options"]))
    return Experiment(
        attributes["rig"],
        settings_type.from_stored(settings, file["mask"][()], json.loads(attributes["provenance"])),
        task_type.from_stored(task_options),
        Training.from_stored(json.loads(attributes["training"])),
    )


def write_run(file: h5py.File, run: Run) -> None:
    """Write everything in `run` to `file`, except the raw records."""
    file.attrs.update(
        format=FORMAT,
        format_version=VERSION,
        labrc_version=run.labrc_version,
        created=run.created,
        task=run.task,
        rig=run.rig,
        simulated=run.simulated,
        seed=run.seed,
        metric=run.metric,
        complete=run.outcome is not None,
        settings=json.dumps(run.settings),
        task_options=json.dumps(run.task_options),
        training=json.dumps(run.training),
        provenance=json.dumps(run.provenance),
        labels=json.dumps(vars(run.labels)),
    )
    _write_problem(file, run.problem)
    write_array(file, "mask", run.mask)
    if run.outcome and run.states is not None:
        write_array(file, "states", run.states)
        _write_outcome(file, run.outcome)


def write_readout(file: h5py.Group, readout: Readout) -> None:
    write_array(file, "readout/weights", readout.weights)
    write_array(file, "readout/intercept", readout.intercept)
    file["readout"].attrs["ridge"] = readout.ridge


def read_readout(file: h5py.Group) -> Readout:
    return Readout(file["readout/weights"][()], file["readout/intercept"][()], float(file["readout"].attrs["ridge"]))


def write_fallback(file: h5py.File, fallback: Fallback | None) -> None:
    if fallback:
        fallback_group = file.create_group("fallback")
        fallback_group.attrs.update(taps=fallback.taps, replaces_reservoir=fallback.replaces_reservoir)
        if fallback.readout:
            write_readout(fallback_group, fallback.readout)


def read_fallback(file: h5py.File) -> Fallback | None:
    if "fallback" not in file:
        return None
    fallback_group = file["fallback"]
    readout = read_readout(fallback_group) if "readout" in fallback_group else None
    return Fallback(readout, int(fallback_group.attrs["taps"]), bool(fallback_group.attrs["replaces_reservoir"]))


def _write_problem(file: h5py.File, problem: Problem) -> None:
    write_array(file, "targets", problem.targets)
    if isinstance(problem, ForecastProblem):
        write_array(file, "series", problem.series)
    if isinstance(problem, SequenceProblem):
        write_array(file, "spans", problem.spans)
    write_array(file, "inputs", problem.inputs).attrs.update(
        split=problem.split,
        encoding=problem.encoding.model_dump_json(),
        baseline_taps=problem.baseline_taps,
        folds=problem.folds,
        notes=json.dumps(encode_notes(problem)),
    )


def _read_problem(file: h5py.File) -> Problem:
    input_attributes = file["inputs"].attrs
    return decode_problem(
        json.loads(input_attributes["notes"]),
        folds=int(input_attributes["folds"]),
        series=file["series"][()] if "series" in file else None,
        spans=file["spans"][()] if "spans" in file else None,
        metric=file.attrs["metric"],
        inputs=file["inputs"][()],
        targets=file["targets"][()],
        split=tuple(input_attributes["split"].tolist()),
        encoding=Encoding.model_validate_json(input_attributes["encoding"]),
        baseline_taps=int(input_attributes["baseline_taps"]),
    )


def _write_outcome(file: h5py.File, outcome: Outcome) -> None:
    file.attrs.update(score=outcome.score, baseline=outcome.baseline)
    file.attrs.update({name: getattr(outcome, name) for name in _OPTIONAL_SCORES if getattr(outcome, name) is not None})
    write_fallback(file, outcome.fallback)
    if outcome.free_run:
        for name in _FREE_RUN_ARRAYS:
            write_array(file, f"free_run/{name}", getattr(outcome.free_run, name))
        file["free_run"].attrs["history"] = outcome.free_run.history
    write_array(file, "prediction", outcome.prediction)
    if isinstance(outcome.readout, Readout):
        write_readout(file, outcome.readout)


def _read_outcome(file: h5py.File) -> Outcome:
    attributes = file.attrs
    if "score" not in attributes or "baseline" not in attributes:
        raise InputError("its scores are missing")
    free_run = None
    if "free_run" in file:
        free_run_arrays = {name: file["free_run"][name][()] for name in _FREE_RUN_ARRAYS}
        free_run = FreeRun(history=int(file["free_run"].attrs["history"]), **free_run_arrays)
    return Outcome(
        read_readout(file) if "readout" in file else None,
        file["prediction"][()],
        score=float(attributes["score"]),
        baseline=float(attributes["baseline"]),
        fallback=read_fallback(file),
        free_run=free_run,
        baseline_losses=None,
        **{name: float(attributes[name]) if name in attributes else None for name in _OPTIONAL_SCORES},
    )
