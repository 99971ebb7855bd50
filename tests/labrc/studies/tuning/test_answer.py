import json
import shutil

import pytest

import labrc
from labrc.studies.tuning.result import load_tuning

pytest.importorskip("optuna")

OPTIONS = {"nodes": 12, "train": 400, "validation": 400, "test": 200, "snr_db": 35, "trials": 2}


def run_tuning(directory, **changes):
    return labrc.tune("narma10", "ideal", out=directory, **OPTIONS | {"steps": 48} | changes)


@pytest.fixture(scope="module")
def trained_template(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tuning")
    tuning = run_tuning(directory)
    assert tuning.mask_kind == "trained"
    return directory, tuning


@pytest.fixture
def trained(trained_template, tmp_path):
    directory, tuning = trained_template
    return shutil.copytree(directory, tmp_path / "tuned"), tuning


def assert_agreement(directory, tuning):
    assert labrc.list_results(directory).score.item() == load_tuning(directory).score == tuning.score
    assert labrc.load_settings(directory) == labrc.load_settings(tuning.file) == tuning.settings


@pytest.mark.parametrize("edit", ["# my note\n", "repeats = 3\n", "not TOML ["])
def test_tune_repeated_keeps_edited_settings(trained, edit, caplog):
    directory, first_tuning = trained
    edited_text = (directory / "settings.toml").read_text() + edit
    (directory / "settings.toml").write_text(edited_text)
    files = {run_tuning(directory).file for _ in range(2)}
    assert (directory / "settings.toml").read_text() == edited_text and "has been edited" in caplog.text
    assert files == {str(directory / "settings-1.toml")}
    assert labrc.load_settings(files.pop()) == first_tuning.settings


def test_tune_zero_steps_keeps_trained_answer(trained, cli):
    directory, first_tuning = trained
    for step_count in (0, 48, 0):
        repeated_tuning = run_tuning(directory, steps=step_count)
        assert repeated_tuning.settings == first_tuning.settings
        assert_agreement(directory, repeated_tuning)
    assert "trained_mask" not in labrc.load_settings(directory / "settings-1.toml")
    assert f"{first_tuning.score:.4g}, with a trained mask" in cli("report", directory)[1]


@pytest.mark.long
def test_tune_better_result_replaces_answer_and_keeps_earlier_mask(trained):
    directory, first_tuning = trained
    better_tuning = run_tuning(directory, steps=160)
    assert better_tuning.validation_score < first_tuning.validation_score
    assert run_tuning(directory).settings == better_tuning.settings
    assert_agreement(directory, better_tuning)
    assert labrc.load_settings(directory / "settings-1.toml") == first_tuning.settings


@pytest.mark.long
def test_tune_mask_displaced_by_release_0_2_is_restored(trained):
    directory, first_tuning = trained
    run_tuning(directory, steps=0)
    journal = directory / "journal.jsonl"
    entries = [json.loads(line) for line in journal.read_text().splitlines()]
    for entry in entries:
        entry.pop("is_answer", None)
    journal.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    assert load_tuning(directory).mask_kind == "random"
    assert run_tuning(directory).settings == first_tuning.settings
    assert_agreement(directory, first_tuning)


def test_tune_repeated_backs_up_edited_figure(trained):
    directory, _ = trained
    (directory / "learning.png").write_bytes(b"annotated")
    run_tuning(directory)
    assert (directory / "learning-backup-1.png").read_bytes() == b"annotated"
