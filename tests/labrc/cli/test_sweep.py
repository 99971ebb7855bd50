"""The command `labrc sweep`."""

import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest


@pytest.mark.parametrize("text", ["{}", "[1]", '{"version": "x"}', '{"version": 1, "url": "x"}', "not json"])
def test_sweep_and_report_foreign_request_file_fail_without_writing(cli, text):
    Path("foreign").mkdir()
    Path("foreign/request.json").write_text(text)
    for command_line in ("sweep memory --rig ideal --seeds 2 --out foreign", "report foreign"):
        assert "cannot read" in cli(*command_line.split())[0]
    assert [path.name for path in Path("foreign").iterdir()] == ["request.json"]


@pytest.mark.skipif(sys.platform == "win32", reason="Wine does not list a process's children")
@pytest.mark.long
def test_sweep_killed_terminates_its_workers(tmp_path):
    command = [sys.executable, "-m", "labrc", "sweep", "memory", "--rig", "ideal", "--seeds", "9999", "--workers", "2"]
    with subprocess.Popen([*command, "--out", "night"], cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        journal_path = tmp_path / "night" / "journal.jsonl"
        while process.poll() is None and not (journal_path.exists() and journal_path.read_text().count("\n") > 4):
            time.sleep(0.05)
        workers = psutil.Process(process.pid).children()
        process.kill()
    assert len(workers) >= 2
    _, running_workers = psutil.wait_procs(workers, timeout=10)
    assert [worker for worker in running_workers if worker.status() != psutil.STATUS_ZOMBIE] == []
