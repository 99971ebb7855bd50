"""Flags that are generated from the option declarations."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
DECLARATION = """\
    settle_s: Annotated[float, Field(ge=0), OptionMetadata("A pause.", OptionGroup.RECORDING, "s")] = 0.0
"""
PROGRAM = """
import contextlib, io, json, runpy, sys
import labrc
from labrc.cli.app import app

def run_command(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        app([*map(str, arguments)], standalone_mode=False)
    return output.getvalue()

small_flags = ["--nodes", 10, "--train", 200, "--validation", 50, "--test", 50]
run_command("run", "memory", "--settle-s", 1.5, "--out", "run.h5", *small_flags)
run_command("sweep", "memory", "--vary", "settle-s=1,2", "--out", "sweep", *small_flags)
try:
    run_command("characterize", "--settle-s", -1)
except labrc.InputError as error:
    error_message = str(error)
print(json.dumps({
    "package": labrc.__file__,
    "run file": labrc.load_run("run.h5").settings["settle_s"],
    "sweep": [row["settle_s"] for row in labrc.load_sweep("sweep").ranked()],
    "characterize": [run_command("characterize", "--help"), error_message],
    "help": labrc.open_reservoir.__doc__,
    "reference": runpy.run_path(sys.argv[1])["render_reference_page"](),
}))
"""


@pytest.mark.long
def test_declaration_new_setting_reaches_cli_files_and_docs(tmp_path):
    shutil.copytree(ROOT / "labrc", tmp_path / "labrc")
    settings_path = tmp_path / "labrc/backends/settings.py"
    settings_path.write_text(settings_path.read_text("utf-8").replace("    trim:", DECLARATION + "    trim:"), "utf-8")
    command = [sys.executable, "-c", PROGRAM, ROOT / "docs/generate.py"]
    actual_output = json.loads(
        subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)})
    )

    assert Path(actual_output["package"]).is_relative_to(tmp_path)
    assert actual_output["run file"] == 1.5
    assert sorted(actual_output["sweep"]) == [1, 2]
    assert "--settle-s" in actual_output["characterize"][0] and "settle_s = -1" in actual_output["characterize"][1]
    assert "settle_s : float" in actual_output["help"]
    assert (
        "| `settle_s` | `--settle-s` | A pause. In s. Default 0. | a rig file, virtual |" in actual_output["reference"]
    )


@pytest.mark.parametrize(
    ("command", "shown", "hidden"),
    [
        ("drive", ["--nodes", "--tau", "--data"], ["--neuron", "--kappa", "--ridge"]),
        ("characterize", ["--neuron", "--kappa"], ["--data", "--ridge"]),
        ("panel", ["--kappa", "--bench"], ["--neuron", "--tau", "--data"]),
        ("calibrate", ["--mismatch"], ["--kappa"]),
        ("run", ["Operating point:", "Liquid:", "Readout:"], []),
    ],
)
def test_command_help_lists_only_options_in_scope(cli, command, shown, hidden):
    help_text = cli(command, "--help")[1]
    assert [text for text in shown + hidden if f"{text} " in help_text.replace("\n", " ")] == shown


def test_settings_file_rig_key_is_rejected(cli):
    Path("settings.toml").write_text('rig = "ideal"')
    assert (
        "rig is not an option, so a settings file cannot set it"
        in cli("run", "memory", "--settings", "settings.toml")[0]
    )
