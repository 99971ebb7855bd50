import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import labrc

from support.sweep_options import FLAGS, SMALL_OPTIONS


@pytest.mark.long
def test_sweep_killed_resumes_without_repeating_points(cli):
    arguments = [
        "sweep",
        "memory",
        "--rig",
        "ideal",
        "--vary",
        "gamma=0.1:1:150",
        "--nodes",
        "30",
        "--out",
        "night",
        "--workers",
        "1",
    ]
    journal = Path("night/journal.jsonl")
    with subprocess.Popen([sys.executable, "-m", "labrc", *arguments]) as process:
        while process.poll() is None and (not journal.exists() or journal.read_text().count("\n") < 5):
            time.sleep(0.01)
        process.kill()
    journal_prefix = journal.read_text().rpartition("\n")[0]
    assert 4 <= journal_prefix.count("\n") < 149
    journal.write_text(journal_prefix + '\n{"point": 1')
    assert cli(*arguments)[0] == 0
    assert journal.read_text().startswith(journal_prefix)
    assert sorted(json.loads(line)["point"] for line in journal.read_text().splitlines()) == list(range(150))
    assert "other grid" in cli(*arguments, "--vary", "kappa=1,2")[0]


def test_sweep_resumed_with_changed_request_is_refused(tmp_path):
    def run_sweep(grid, nodes=20):
        with labrc.open_reservoir("ideal", nodes=nodes) as reservoir:
            labrc.sweep("predict", grid, reservoir, out=tmp_path / "out")

    np.savetxt(data_path := tmp_path / "d.csv", np.sin(np.arange(300)))
    run_sweep(grid := {"data": [data_path], "gamma": [0.1, 1], "kappa": [0.3, 0.9]})
    with pytest.raises(labrc.InputError, match="other grid"):
        run_sweep(dict(reversed(grid.items())))
    with pytest.raises(labrc.InputError, match="other options"):
        run_sweep(grid, nodes=30)
    np.savetxt(data_path, np.cos(np.arange(300)))
    with pytest.raises(labrc.InputError, match="other files"):
        run_sweep(grid)


@pytest.mark.long
def test_sweep_stopped_by_interlock_resumes_with_same_reference(tmp_path, cli):
    def run_sweep(opens_interlock):
        with labrc.open_reservoir("virtual", nodes=30) as reservoir:
            progress = (lambda *_: reservoir.simulator.inject("interlock")) if opens_interlock else None
            return labrc.sweep(
                "memory", {"gamma": [0.1, 0.2, 0.3]}, reservoir, out="night", progress=progress, **SMALL_OPTIONS
            ).table

    with pytest.raises(labrc.StoppedError, match="interlock is open"):
        run_sweep(True)
    assert pd.read_csv("night/results.csv").score.notna().tolist() == [True]
    table = run_sweep(False)
    assert table.query("not reference").score.notna().all() and set(table.query("reference").point) == {0}
    Path("night/results.csv").unlink()
    assert cli("report", "night")[0] == 0 and len(pd.read_csv("night/results.csv")) == len(table)


def test_sweep_command_axis_overrides_settings_file(cli):
    Path("s.toml").write_text("version = 1\nkappa = 0.2\nGamma = 0.1")
    arguments = [
        "sweep",
        "memory",
        "--rig",
        "ideal",
        "--settings",
        "s.toml",
        "--vary",
        "kappa=0.5,0.9",
        "--out",
        "s",
        *FLAGS,
    ]
    assert cli(*arguments)[0] == 0 and pd.read_csv("s/results.csv").kappa.tolist() == [0.5, 0.9]
    assert "gamma was 0.1, and is now 0.2" in cli(*arguments, "--gamma", 0.2)[0]


def test_sweep_repeated_backs_up_only_edited_table(tmp_path):
    def run_sweep():
        labrc.sweep("memory", {"kappa": [0.5]}, "ideal", nodes=8, train=200, validation=50, test=50, out=tmp_path)

    run_sweep()
    table = (tmp_path / "results.csv").read_text()
    (tmp_path / "results.csv").write_text(table + "my row\n")
    run_sweep()
    assert (tmp_path / "results.csv").read_text() == table
    assert [path.read_text() for path in tmp_path.glob("*backup*")] == [table + "my row\n"]


def test_sweep_unfinished_classify_from_0_2_0_is_refused(classify_options, tmp_path):
    output_directory = tmp_path / "sweep"
    labrc.sweep("classify", {"gamma": [0.1, 0.2]}, "ideal", workers=1, out=output_directory, **classify_options)
    journal_path = output_directory / "journal.jsonl"
    journal_path.write_text(journal_path.read_text().splitlines(keepends=True)[0])
    origins = json.loads((output_directory / "origins.json").read_text())
    (output_directory / "origins.json").write_text(
        json.dumps([origin | {"labrc_version": "0.1.0"} for origin in origins])
    )
    with pytest.raises(labrc.InputError, match="scored classify differently"):
        labrc.sweep("classify", {"gamma": [0.1, 0.2]}, "ideal", workers=1, out=output_directory, **classify_options)
    assert len(labrc.load_sweep(output_directory).points) == 1
