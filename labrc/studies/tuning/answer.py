"""Selection of a tuning directory's answer among its results, and the settings files that store them."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from labrc.core.files import translate_read_errors, write_text
from labrc.learning.metrics import METRICS
from labrc.storage.generated_files import generate_numbered_paths, is_generated, register_generated
from labrc.storage.settings_file import format_legacy_settings, format_settings
from labrc.studies.tuning.result import Tuning

Options = Mapping[str, object]


def replaces_answer(result: Tuning, answer: Tuning, is_new: bool) -> bool:
    """Return whether `result` is better than `answer` on validation data. If they are equal, return `is_new`."""
    if answer.mask_kind == "trained" and not result.learning_curve:  # steps=0 only adds trials
        return False
    if result.validation_score is None or answer.validation_score is None:  # version 1 stored none
        return is_new
    if result.validation_score == answer.validation_score:
        return is_new and (result.mask_kind == "trained" or answer.mask_kind != "trained")
    return (result.validation_score > answer.validation_score) == METRICS[result.metric].higher_is_better


def save_results(directory: Path, command: str, answer: Options, results: Sequence[Options]) -> Path:
    """Write the settings of `answer`, and return their file: settings.toml, unless the user has edited that.

    Each of `results` that is not the answer gets a numbered file.
    """
    settings_path = directory / "settings.toml"
    settings_text = format_settings(command, answer)
    for result_options in results:
        if (result_text := format_settings(command, result_options)) != settings_text:
            _save_numbered(settings_path, result_text)
    legacy_texts = (format_legacy_settings(command, result_options) for result_options in results)
    if (
        settings_path.exists()
        and not is_generated(settings_path, directory)
        and _read_text(settings_path) not in [settings_text, *legacy_texts]
    ):
        numbered_path = _save_numbered(settings_path, settings_text)
        logging.getLogger("labrc").warning(
            "%s has been edited, so it is kept as it is. The tuning's own settings are in %s",
            settings_path,
            numbered_path,
        )
        return numbered_path
    write_text(settings_path, settings_text)
    register_generated(settings_path, directory)
    return settings_path


def _save_numbered(settings_path: Path, text: str) -> Path:
    """Return the numbered file that has `text`, which is written if there is none."""
    numbered_paths = generate_numbered_paths(settings_path)
    numbered_path = next(
        numbered_path
        for numbered_path in numbered_paths
        if not numbered_path.exists() or _read_text(numbered_path) == text
    )
    if not numbered_path.exists():
        write_text(numbered_path, text)
    return numbered_path


def _read_text(path: Path) -> str:
    with translate_read_errors(path):
        return path.read_text("utf-8", errors="replace")
