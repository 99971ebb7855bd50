import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labrc
from labrc.storage.settings_file import format_legacy_settings


def write_table(path, seed, **csv_options):
    path = Path(path)
    path.parent.mkdir(exist_ok=True)
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(300, 3))).add_prefix("x")
    table.assign(label=np.where(table.x0 * table.x1 > 0, "a", "b")).to_csv(path, index=False, **csv_options)


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    write_table(tmp_path / "day1/data.csv", 0)
    write_table(tmp_path / "data.csv", 1)
    monkeypatch.chdir(tmp_path / "day1")


@pytest.mark.parametrize(("task", "options"), [("predict", {"columns": "x0"}), ("classify", {})])
def test_run_as_settings_finds_data_by_content(task, options, tmp_path, monkeypatch):
    original_run = labrc.run_task(task, "ideal", data="data.csv", nodes=8, out="run.h5", **options)
    monkeypatch.chdir(tmp_path)
    write_table("day1/data.csv", 0, sep="\t")
    assert labrc.run_task(task, "ideal", **labrc.load_settings("day1/run.h5")).score == pytest.approx(
        original_run.score
    )

    write_table("day1/data.csv", 2)
    settings = labrc.load_settings("day1/run.h5")
    with pytest.raises(labrc.InputError, match=r"made with the data file data\.csv, and the content of .* differs"):
        labrc.run_task(task, "ideal", **settings)
    assert labrc.run_task(task, "ideal", **settings | {"data": "data.csv"}).score != original_run.score
    assert labrc.analyze("day1/run.h5").score == pytest.approx(original_run.score)


def test_run_as_settings_finds_sequence_directory_by_content(tmp_path, monkeypatch):
    for seed, directory in enumerate([tmp_path / "day1/words", tmp_path / "words"]):
        rng = np.random.default_rng(seed)
        for entry_index in range(12):
            (directory / "ab"[entry_index % 2]).mkdir(parents=True, exist_ok=True)
            np.savetxt(directory / "ab"[entry_index % 2] / f"{entry_index}.csv", rng.normal(size=10))
    labrc.run_task("sequences", "ideal", data="words", nodes=8, out="run.h5")
    monkeypatch.chdir(tmp_path)
    assert Path(labrc.load_settings("day1/run.h5")["data"]) == tmp_path / "day1/words"


def run_tuning():
    pytest.importorskip("optuna")
    tuning = labrc.tune("classify", "ideal", data="data.csv", nodes=6, trials=2, steps=64, snr_db=35, out="tuned")
    assert tuning.mask_kind == "trained"
    return tuning


def convert_to_release_0_2(tuning):
    Path("tuned/.generated").unlink()
    Path("tuned/settings.toml").write_text(format_legacy_settings("classify --rig ideal", tuning.settings))
    entries = [json.loads(line) for line in Path("tuned/journal.jsonl").read_text().splitlines()]
    del entries[-1]["is_answer"], entries[-1]["tuning"]["settings"]["trained_on"]
    Path("tuned/journal.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))


@pytest.mark.parametrize("is_legacy", [False, True])
@pytest.mark.long
def test_tuning_as_settings_verifies_data_and_learned_rows(is_legacy, tmp_path, monkeypatch):
    tuning = run_tuning()
    if is_legacy:
        convert_to_release_0_2(tuning)
    assert labrc.load_settings("tuned")["trained_on"] == tuning.settings["trained_on"]
    expected_score = labrc.run_task("classify", "ideal", **tuning.settings).score
    monkeypatch.chdir(tmp_path)
    shutil.move("day1", "moved")
    run = labrc.run_task("classify", "ideal", out="run.h5", **labrc.load_settings("moved/tuned"))
    assert run.score == expected_score and "trained_on" not in run.summary()["settings"]
    assert labrc.load_settings("run.h5")["trained_on"] == tuning.settings["trained_on"]

    pd.read_csv("moved/data.csv").sort_values("x2").to_csv("moved/data.csv", index=False)
    settings = labrc.load_settings("moved/tuned")
    with pytest.raises(labrc.InputError, match="differs from it"):
        labrc.run_task("classify", "ideal", **settings)
    settings["data"] = "moved/data.csv"
    if is_legacy:
        with pytest.raises(labrc.InputError, match="has learned are unknown"):
            labrc.run_task("classify", "ideal", **settings)
    else:
        assert "rows that the mask has not learned" in str(labrc.run_task("classify", "ideal", **settings).remarks())


@pytest.mark.long
def test_tune_repeated_on_release_0_2_adds_record():
    tuning = run_tuning()
    convert_to_release_0_2(tuning)
    repeated_tuning = run_tuning()
    assert (repeated_tuning.score, repeated_tuning.settings, repeated_tuning.file) == (
        tuning.score,
        tuning.settings,
        tuning.file,
    )
    assert "trained_on" in Path(repeated_tuning.file).read_text()
