"""Reanalysis of a saved run from its raw records, with other options and without instruments."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from labrc.core.errors import InputError
from labrc.demux.slot_filter import ESTIMATORS
from labrc.experiment.runner import score_run
from labrc.storage.run import Run
from labrc.storage.run_file import load_run


def reanalyse_run(
    path: Path, estimator: str | None, shift: float, repeats: int | None, training_choices: Mapping[str, object]
) -> Run:
    run = load_run(path)
    training_options = run.experiment.training.apply_choices(training_choices, "analyze")
    states = run.states
    if states is None:
        raise InputError(f"{path} did not finish: labrc run --resume {path}")
    if run.instruments:
        states = _demultiplex_records(
            run, estimator or "filter", shift, run.settings["repeats"] if repeats is None else repeats
        )
    elif estimator or shift or repeats:
        raise InputError(f"a run on {run.rig} has no raw records, so only its readout can be retrained")
    return score_run(replace(run, experiment=replace(run.experiment, training=training_options)), states)


def _demultiplex_records(run: Run, estimator: str, shift: float, repeats: int) -> np.ndarray:
    if estimator not in ESTIMATORS:
        raise InputError(f"there is no estimator {estimator!r}, only {', '.join(ESTIMATORS)}")
    if not 1 <= repeats <= run.settings["repeats"] or not -1 <= shift <= 1:
        raise InputError(f"repeats must be from 1 to the run's {run.settings['repeats']}, and shift from -1 to 1")
    states = np.zeros((len(run.inputs), len(run.mask)))
    record_counts = np.zeros(len(states), int)
    for segment_record in run.takes():
        if segment_record.repeat < repeats:
            rows = slice(segment_record.first_input, segment_record.first_input + segment_record.inputs)
            start_sample = segment_record.start_sample + shift * segment_record.samples_per_node
            states[rows] += replace(segment_record, start_sample=start_sample).states(estimator=estimator) / repeats
            record_counts[rows] += 1
    if (record_counts < repeats).any():
        raise InputError(
            f"{run.path} lacks a record of input {(record_counts < repeats).argmax()}, so its states are incomplete"
        )
    return states
