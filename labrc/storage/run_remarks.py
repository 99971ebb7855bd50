"""Remarks on a run's mask and rig. `learning/evaluation/remarks.py` has the remarks on its score."""

import math
from pathlib import Path

from labrc.config.experiment import Experiment
from labrc.core.provenance import Provenance, Trimming

_MIN_REPORTED_TRIM = 0.03  # relative change of the optical power
_DELAY_TOLERANCE = 0.01  # relative


def describe_mask(experiment: Experiment, provenance: Provenance) -> list[str]:
    """Return remarks on a trained mask that is used for another task or rig, or that has no record of its rows."""
    if experiment.settings.mask_kind != "trained":
        return []
    return _describe_mask_rig(experiment, provenance) + _describe_mask_data(experiment)


def _describe_mask_rig(experiment: Experiment, provenance: Provenance) -> list[str]:
    training_record = experiment.settings.training_record
    if training_record is None or training_record.rig is None:
        return []
    rig_name = Path(experiment.rig).name
    instruments = provenance.get("instruments", {})
    is_same_rig = (
        instruments == training_record.instruments
        if instruments and training_record.instruments
        else rig_name == training_record.rig
    )
    if not is_same_rig:
        difference_text = (
            f"{training_record.rig}, not {rig_name}"
            if rig_name != training_record.rig
            else f"{rig_name} with other instruments"
        )
        return [f"the mask was trained on another rig: {difference_text}"]
    delay_s = provenance["calibration"]["delay_s"][0] if provenance.get("calibration") else None
    if (
        delay_s
        and training_record.delay_s
        and not math.isclose(delay_s, training_record.delay_s, rel_tol=_DELAY_TOLERANCE)
    ):
        return [
            f"the mask was trained on another rig: its delay was {training_record.delay_s:.4g} s, not {delay_s:.4g} s"
        ]
    return []


def _describe_mask_data(experiment: Experiment) -> list[str]:
    _, *mask_fields = experiment.settings.trained_mask.split(" ")
    if not mask_fields:
        return []
    task_name, *split_seeds = mask_fields
    if task_name != experiment.task.name:
        return [f"the mask was trained for {task_name}, not for {experiment.task.name}"]
    training_record = experiment.settings.training_record
    if experiment.task.is_generated or (training_record and training_record.rows):
        return []
    if split_seeds and split_seeds[0] != str(getattr(experiment.task, "split_seed", None)):  # a run of release 0.2.0
        return [
            f"the mask was trained with split_seed = {split_seeds[0]}: on that data, it is scored on rows that it learned"
        ]
    return ["the mask has no record of the rows that it learned, so the test rows were not checked against them"]


def describe_trimming(trimming: Trimming | None) -> list[str]:
    if not trimming:
        return []
    calibrated_mw = trimming["calibrated_mw"]
    furthest_mw = max(trimming["lowest_mw"], trimming["highest_mw"], key=lambda mw: abs(mw - calibrated_mw))
    if abs(furthest_mw - calibrated_mw) < _MIN_REPORTED_TRIM * calibrated_mw:
        return []
    return [
        f"to hold κ, trimming changed the optical power from the calibrated {calibrated_mw:.3g} mW to {furthest_mw:.3g} mW"
    ]
