import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest

import labrc

SMALL_OPTIONS = {"nodes": 20, "train": 300, "validation": 100, "test": 100}


@pytest.fixture(scope="module")
def results_directory(tmp_path_factory):
    results_directory = tmp_path_factory.mktemp("results")
    labrc.run_task("memory", "ideal", kappa=0.3, tags="Paper, old", out=results_directory / "a.h5", **SMALL_OPTIONS)
    labrc.run_task(
        "memory",
        "ideal",
        kappa=0.9,
        tags=["paper"],
        notes="=1+1\nτ",
        out=results_directory / "day 2/b.hdf5",
        **SMALL_OPTIONS,
    )
    run = labrc.run_task("narma10", "network", out=results_directory / "c.h5", **SMALL_OPTIONS)
    labrc.Model.from_run(run).save(results_directory / "model.h5")
    labrc.sweep(
        "narma10", {"gamma": [0.01, 0.3]}, "ideal", tags="paper", out=results_directory / "night", **SMALL_OPTIONS
    )
    (results_directory / "damaged.h5").write_bytes((results_directory / "a.h5").read_bytes()[:900])
    return results_directory


def list_names(results_directory, **selection):
    return [Path(path).name for path in labrc.list_results(results_directory, **selection).path]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"task": "NARMA10"}, {"c.h5", "night"}),
        ({"tags": "paper"}, {"a.h5", "b.hdf5", "night"}),
        ({"tags": ["paper", "old"]}, {"a.h5"}),
        ({"where": ["kappa >= 0.9", "kind=run", "phi=0.4pi"]}, {"b.hdf5"}),
        ({"where": "rig!=ideal"}, {"c.h5"}),
        ({"since": date.today() + timedelta(1)}, set()),
        ({"until": str(date.today()), "task": "memory"}, {"a.h5", "b.hdf5"}),
    ],
)
def test_list_results_filter_selects_matching_entries(results_directory, selection, expected):
    assert set(list_names(results_directory, **selection)) == expected


def test_list_results_sorted_by_score_is_best_first_within_task(results_directory):
    table = labrc.list_results(results_directory, sort="score")
    memory, narma = (table.score[table.task == task].tolist() for task in ("memory", "narma10"))
    assert memory == sorted(memory, reverse=True) and narma == sorted(narma) and len(table) == 4
    assert (
        table.score[table.kind == "sweep"].item() == labrc.load_sweep(results_directory / "night").ranked()[0]["score"]
    )


def test_list_command_damaged_file_is_logged_and_others_are_shown(cli, results_directory, caplog):
    code, output = cli("list", results_directory, "--task", "memory", "--sort", "kappa", "--reverse")
    assert code == 0 and "b.hdf5" in output.splitlines()[1] and "damaged.h5" in caplog.text
    (entry,) = json.loads(cli("list", results_directory, "--where", "kappa=0.9", "--task", "memory", "--json")[1])
    assert entry["notes"] == labrc.load_run(results_directory / "day 2/b.hdf5").notes == "=1+1\nτ"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--where", "kapa>1"], "Did you mean kappa"),
        (["--where", "kappa"], "not a condition"),
        (["--where", "kappa>high"], "needs a number"),
        (["--since", "3/4/26"], "not a date"),
    ],
)
def test_list_command_invalid_filter_names_cause(cli, results_directory, flags, message):
    assert message in cli("list", results_directory, *flags)[0]


def test_list_results_release_0_1_0_lists_every_kind(tmp_path):
    shutil.copytree(Path(__file__).parents[3] / "released/0.1.0", tmp_path / "old")
    table = labrc.list_results(tmp_path)
    assert {"run", "sweep", "tuning"} == set(table.kind) and table[table.complete].score.notna().all()
