"""Behaviour that all commands share: start-up, output encoding and early rejection of invalid arguments."""

import io
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from labrc.cli.app import main
from labrc.core.files import reserve_outputs


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("run memory --nodes 20001", "nodes"),
        ("run memory --repeats 1001", "repeats"),
        ("run memory --train 10000001", "train"),
        ("run channel --test 9000000", "limit"),
        ("run predict --data huge.csv", "limit"),
        ("run predict --data huge.npy", "limit"),
        ("run memory --rig liquid --nodes 1000000", "nodes"),
        ("sweep memory --vary kappa=0:1:2000 --vary phi=0:1:2000", "points"),
        ("tune memory --trials 1000000", "trials"),
        ("compare memory --seeds 100000", "seeds"),
        ("characterize --nodes 20000", "limit"),
    ],
)
def test_command_size_above_limit_fails_before_allocating(cli, monkeypatch, command_line, cause):
    """The size is rejected before any large allocation, and before any instrument is contacted."""
    # A lower limit keeps the file small: on Windows, a truncated file is not sparse.
    monkeypatch.setattr("labrc.readers.tables.files.MAX_FILE_BYTES", 2 * 10**7)
    if "huge" in command_line:
        with Path(command_line.split()[-1]).open("wb") as file:
            file.truncate(3 * 10**7)
    monkeypatch.setattr("labrc_drivers.Rig.__init__", lambda *arguments: pytest.fail("a rig was opened"))
    cli(*command_line.split())  # warm up, so that imports are not measured
    tracemalloc.start()
    message = cli(*command_line.split())[0]
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert cause in message and peak_bytes < 5e6


RELEASED_DIRECTORY = Path(__file__).parents[2] / "released" / "0.1.0"
APPLY_COMMAND = (
    f"apply {(RELEASED_DIRECTORY / 'model.h5').as_posix()} --data {(RELEASED_DIRECTORY / 'series.csv').as_posix()}"
)
OUTPUT_COMMANDS = [
    "run memory --out {}.h5",
    "run memory --save-model {}.h5",
    "characterize --out {}.png",
    "compare memory --out {}.png",
    "calibrate --out {}.png",
    "calibrate --twin {}.toml",
    "drive memory --out {}.npy",
    APPLY_COMMAND + " --out {}.csv",
]


@pytest.mark.parametrize(
    "command", [*OUTPUT_COMMANDS, "sweep memory --seeds 2 --out {}", "tune memory --out {}", "paper --out {}"]
)
def test_command_unwritable_output_fails_before_work(cli, forbid_work, command):
    Path("file").write_text("")
    assert "cannot write" in cli(*command.format("file/out").split())[0]


@pytest.mark.parametrize("command", OUTPUT_COMMANDS)
def test_command_output_locked_by_other_job_fails_before_work(cli, forbid_work, command):
    arguments = command.format("out").split()
    with reserve_outputs(Path(arguments[-1])):
        assert "another process is writing" in cli(*arguments)[0]


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("run memory --out .", "already exists"),
        ("run memory --out a.h5 --save-model a.h5", "named twice"),
        ("sweep memory --vary phi=.pi,1", "'.pi' is not an angle"),
        ("run memory --phi 1.2.3pi", "phi"),
    ],
)
def test_command_invalid_argument_names_cause_before_work(cli, forbid_work, command_line, cause):
    assert cause in cli(*command_line.split())[0]


def test_app_import_loads_no_heavy_library():
    program = "import sys, labrc.cli.app; print([m for m in ('numpy', 'pydantic', 'rich') if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_main_stream_without_greek_letters_writes_utf_8(monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), "cp1252")  # a redirected stream on Windows
    monkeypatch.setattr("sys.stdout", stdout)
    monkeypatch.setattr("labrc.cli.app.app", lambda prog_name: print("κ = 0.9, θ = 1 µs, \udcff", end="", flush=True))
    main()
    assert stdout.buffer.getvalue().decode("utf-8") == r"κ = 0.9, θ = 1 µs, \udcff"
