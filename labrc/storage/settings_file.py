"""The settings file: a run's options as TOML, which `labrc tune` writes and `--settings` reads."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from labrc.config.option_registry import get_all_options, parse_typed_values
from labrc.core.errors import InputError
from labrc.core.files import translate_read_errors
from labrc.core.unverified_path import UnverifiedPath
from labrc.storage.data_files import compute_digest, find_by_digest, select_data_options
from labrc.storage.training_records import build_record, complete_legacy_settings, lacks_record, rebuild_legacy_problem

VERSION = 1
_ARRAY_LABEL_PATTERN = re.compile(r"the .* [0-9a-f]{16}")
_DIGESTS_KEY = "data_digests"  # keyed by path, so that a path which the user has edited is not verified


def format_settings(command: str, settings: Mapping[str, object]) -> str:
    """Return the text of a settings file, with the digest of each data file that it names."""
    table = _to_toml_table(settings)
    data_paths = [str(table[option_name]) for option_name in select_data_options(table)]
    if data_paths:
        table[_DIGESTS_KEY] = {path: compute_digest(Path(path)) for path in data_paths}
    return _format_table(command, table)


def format_legacy_settings(command: str, settings: Mapping[str, object]) -> str:
    """Return the text that releases up to 0.2.0 wrote, to recognise their files as unedited."""
    table = _to_toml_table(settings)
    table.pop("trained_on", None)
    return _format_table(command, table)


def _format_table(command: str, table: Mapping[str, object]) -> str:
    return f"# For: labrc run {command} --settings FILE\n{tomli_w.dumps(table)}"


def _to_toml_table(settings: Mapping[str, object]) -> dict[str, object]:
    """Return `settings` as a TOML table, omitting Python objects such as estimators."""
    table: dict[str, object] = {"version": VERSION}
    for option_name, value in settings.items():
        metadata = get_all_options()[option_name].metadata
        if value is None:
            value = metadata.none_as
        elif isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        elif metadata.is_file and isinstance(value, str | Path):
            value = str(Path(value).resolve())
        if isinstance(value, str | int | float | list | tuple):
            table[option_name] = value
    return table


def load_settings(path: str | Path) -> dict[str, Any]:
    """Read options that `run_task` takes as keywords.

    Parameters
    ----------
    path
        A TOML file of options by their Python names, the directory of a tuning, or a run file. A run gives its reservoir's,
        its task's and its readout's options, so that the same task repeats it. The data file of a run or a tuning is
        found by its content. If there is no such file, using these options is an InputError unless `data` is replaced.

    Examples
    --------
    >>> import labrc, pathlib
    >>> _ = pathlib.Path("mine.toml").write_text("kappa = 0.8\\nnodes = 50")
    >>> labrc.run_task("memory", "ideal", **labrc.load_settings("mine.toml")).settings["kappa"]
    0.8
    """
    path = Path(path, "settings.toml") if Path(path).is_dir() else Path(path)
    if path.suffix.lower() != ".toml" and _is_hdf5(path):
        return _load_run_settings(path)
    with translate_read_errors(path):
        toml_table = tomllib.loads(path.read_text("utf-8-sig"))
    settings = {option_name.lower().replace("-", "_"): value for option_name, value in toml_table.items()}
    version = settings.pop("version", VERSION)
    if version != VERSION:
        raise InputError(f"{path} has format version {version!r}, and this labrc reads {VERSION}")
    digests = settings.pop(_DIGESTS_KEY, None)
    settings = parse_typed_values(settings)
    if digests is not None:
        if not isinstance(digests, dict):
            raise InputError(f"{path}: {_DIGESTS_KEY} must be a table of digests by path, not {digests!r}")
        data_paths = {
            option_name: str(settings[option_name])
            for option_name in select_data_options(settings)
            if str(settings[option_name]) in digests
        }
        return settings | {
            option_name: find_by_digest(Path(data_path), digests[data_path], path)
            for option_name, data_path in data_paths.items()
        }
    may_be_legacy = lacks_record(settings) or (path.name == "settings.toml" and select_data_options(settings))
    if may_be_legacy and path.with_name("journal.jsonl").exists():
        return complete_legacy_settings(settings, path)
    return settings


def _is_hdf5(path: Path) -> bool:
    import h5py

    return h5py.is_hdf5(path)


def _load_run_settings(path: Path) -> dict[str, object]:
    from labrc.storage.run_data import find_run_data
    from labrc.storage.run_file import load_experiment, load_run

    experiment = load_experiment(path)
    options = experiment.to_options()
    stored_paths = {option_name: Path(str(options.pop(option_name))) for option_name in select_data_options(options)}
    stored_paths = {
        option_name: data_path
        for option_name, data_path in stored_paths.items()
        if not _ARRAY_LABEL_PATTERN.fullmatch(str(data_path))
    }
    if not stored_paths:
        return options
    data_paths = find_run_data(experiment, load_run(path).problem, stored_paths, path)
    options |= data_paths
    if lacks_record(options):  # assume that the run used the tuning's split
        missing_data = next(
            (data_path.reason for data_path in data_paths.values() if isinstance(data_path, UnverifiedPath)), None
        )
        _, *mask_fields = experiment.settings.trained_mask.split(" ")
        trained_options = options | {"split_seed": mask_fields[1]} if mask_fields[1:] else options
        problem = None if missing_data else rebuild_legacy_problem(experiment.task.name, trained_options)
        options["trained_on"] = build_record(experiment.settings.trained_mask, None, problem, missing_data)
    return options
