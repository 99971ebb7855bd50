"""The command `labrc run`."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import labrc


@pytest.mark.calibrates
@pytest.mark.long
def test_dry_run_estimate_matches_actual_run(cli):
    Path("bench.toml").write_text("link_mb_per_s = 6.0")
    estimate = json.loads(cli("run", "memory", "--bench", "bench.toml", "--repeats", 2, "--dry-run", "--json")[1])
    assert not Path("runs").exists()
    with labrc.open_reservoir(bench="bench.toml") as reservoir:
        run = labrc.run_task("memory", reservoir, repeats=2, out="run.h5")
        assert reservoir.simulator.clock.now() == pytest.approx(estimate["bench_time_s"], rel=0.15)
    assert len(list(run.takes())) == estimate["records"] == 2 * estimate["segments"]
    assert run.path.stat().st_size == pytest.approx(estimate["disk_bytes"], rel=0.05)


@pytest.mark.parametrize("name", ["notes.txt", "old.h5", "directory/inner"])
def test_run_foreign_parts_directory_is_unchanged(cli, forbid_work, name):
    (user_file := Path("keep.h5.parts", name)).parent.mkdir(parents=True)
    user_file.write_text("user data")
    assert "keep.h5.parts already exists" in cli("run", "memory", "--out", "keep.h5")[0]
    assert user_file.read_text() == "user data" and os.listdir() == ["keep.h5.parts"]  # noqa: PTH208


def test_run_repeated_saves_new_file_and_figure(cli):
    summaries = [json.loads(cli("run", "memory", "--rig", "ideal", "--phi", "0.1pi", "--json")[1]) for _ in range(2)]
    assert summaries[0]["file"] != summaries[1]["file"]
    for summary in summaries:
        assert summary["score"] == labrc.load_run(summary["file"]).score == pytest.approx(19.3, abs=1.5)
        assert (summary["task"], summary["metric"], summary["simulated"]) == ("memory", "capacity", True)
        assert summary["baseline"] == pytest.approx(1, abs=0.1)
        assert Path(summary["figure"]).read_bytes().startswith(b"\x89PNG")


def test_run_mask_file_is_used_and_stored(cli):
    np.savetxt("mask.txt", mask := np.random.default_rng(0).uniform(-1, 1, (7, 2)))
    exit_code, output = cli("run", "mackey-glass", "--rig", "continuous", "--mask", "mask.txt", "--out", "a.h5")
    assert exit_code == 0 and "[simulated]" in output and "linear baseline" in output
    np.testing.assert_allclose(labrc.load_run("a.h5").mask, mask)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run sorting", "no task 'sorting'"),
        ("run predict", "data is missing"),
        ("run predict --data none.csv", "cannot read none.csv: "),
        ("run memory --rig lab.toml", "no rig file lab.toml"),
        ("run memory --nodes 0", "nodes = 0"),
        ("run memory --data x.csv", "data does not apply"),
        ("run memory --ridge lots", "ridge"),
        ("run memory --bench none.toml", "none.toml"),
        ("run memory --test 10000000", "limit"),
    ],
)
def test_run_invalid_argument_prints_one_line_error(cli, arguments, message):
    exit_code, output = cli(*arguments.split())
    assert exit_code.startswith("error: ") and message in exit_code and "\n" not in exit_code and not output
