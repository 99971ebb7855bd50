"""Construction of a mask's `trained_on` setting, also for a mask of release 0.2.0, which stored none."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from labrc.config.experiment import Experiment
from labrc.core.problem import Problem
from labrc.core.provenance import Provenance
from labrc.core.training_record import TrainingRecord
from labrc.core.unverified_path import UnverifiedPath
from labrc.storage.data_files import find_by_digest, select_data_options
from labrc.storage.journal import read_journal, read_origins
from labrc.tasks import get_task_class
from labrc.tasks.column_order import describe_input_columns
from labrc.tasks.held_out import hash_problem_rows


def build_record(
    trained_mask: str, origin: Provenance | None, problem: Problem | None, missing_data: str | None = None
) -> str:
    """Return `trained_on` for a mask that was trained on the rig of `origin` and the rows of `problem`."""
    origin = origin or {}
    calibration = origin.get("calibration")
    record = TrainingRecord(
        mask_checksum=trained_mask.partition(" ")[0],
        rig=Path(origin["rig"]).name if "rig" in origin else None,
        instruments=origin.get("instruments", {}),
        delay_s=calibration["delay_s"][0] if calibration else None,
        rows=hash_problem_rows(problem) if problem else None,
        columns=describe_input_columns(problem) if problem else None,
        missing_data=missing_data,
    )
    return record.model_dump_json(exclude_none=True)


def lacks_record(settings: Mapping[str, object]) -> bool:
    """Return whether `settings` have a trained mask of release 0.2.0."""
    return bool(settings.get("trained_mask")) and not settings.get("trained_on")


def rebuild_legacy_problem(task: str, options: Mapping[str, object]) -> Problem:
    """Return the problem of a 0.2.0 tuning. That release grouped rows only by an explicit `group`."""
    model_fields = get_task_class(task).model_fields
    task_options = {
        option_name: value
        for option_name, value in options.items()
        if option_name in (*model_fields, "seed", "data_seed", "mode")
    }
    if "group" in model_fields and task_options.get("group") is None:
        task_options["group"] = "none"
    return Experiment.parse(task, "ideal", task_options).build_problem()


def complete_legacy_settings(settings: dict[str, Any], settings_file: Path) -> dict[str, Any]:
    """Verify the data paths of a 0.2.0 tuning's settings, and add `trained_on`, from the journal in its directory."""
    directory = settings_file.parent
    request, journal_entries = read_journal(directory)
    data_option_names = select_data_options(request["options"])
    verified_paths = {}
    original_paths = {}
    for option_name in data_option_names:
        requested_path = request["options"][option_name]
        if digest := request.get("files", {}).get(str(requested_path)):
            is_unedited = _ends_with(Path(str(settings.get(option_name, ""))), Path(requested_path))
            original_paths[option_name] = find_by_digest(
                Path(settings[option_name] if is_unedited else requested_path), digest, settings_file
            )
            if is_unedited:
                verified_paths[option_name] = original_paths[option_name]
    tuned_settings_list = [entry["tuning"]["settings"] for entry in journal_entries if "tuning" in entry]
    tuned_settings = next(
        (
            tuned_settings
            for tuned_settings in tuned_settings_list
            if tuned_settings.get("trained_mask") == settings.get("trained_mask")
        ),
        None,
    )
    if not lacks_record(settings) or tuned_settings is None:
        return settings | verified_paths

    missing_data = next((path.reason for path in original_paths.values() if isinstance(path, UnverifiedPath)), None)
    is_in_memory = any(
        request["options"][option_name] is not None
        for option_name in data_option_names
        if option_name not in original_paths
    )
    problem = None
    if original_paths and not missing_data and not is_in_memory:
        problem = rebuild_legacy_problem(request["task"], request["options"] | tuned_settings | original_paths)
    origin = next(reversed(read_origins(directory)), Provenance(rig=request["rig"]))
    return (
        settings
        | verified_paths
        | {"trained_on": build_record(settings["trained_mask"], origin, problem, missing_data)}
    )


def _ends_with(absolute_path: Path, requested_path: Path) -> bool:
    path_parts = tuple(part for part in requested_path.parts if part != "..")
    return absolute_path.parts[-len(path_parts) :] == path_parts
