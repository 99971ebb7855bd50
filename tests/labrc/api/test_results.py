"""The provenance that `labrc.trace` returns."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

import labrc

SMALL_OPTIONS = {"nodes": 30, "train": 300, "validation": 100, "test": 100}
SMALL_FLAGS = [text for name, value in SMALL_OPTIONS.items() for text in (f"--{name}", str(value))]


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
@pytest.mark.long
def test_trace_figure_of_deleted_sweep_returns_calibration(cli, suffix):
    arguments = (
        "--vary",
        "kappa=0.5,0.9",
        "--out",
        "night",
        "--figure",
        f"f.{suffix}",
        "--tag",
        "a",
        "--note",
        "private",
    )
    assert cli("sweep", "memory", *arguments, *SMALL_FLAGS)[0] == 0
    (origin,) = labrc.load_sweep("night").origins
    assert origin["notes"] == "private" and origin["labrc_version"] == labrc.__version__
    shutil.rmtree("night")
    (traced_origin,) = json.loads(cli("trace", f"f.{suffix}", "--json")[1])
    assert (
        traced_origin["calibration"] == origin["calibration"]
        and traced_origin["tags"] == ["a"]
        and "notes" not in traced_origin
    )
    output = cli("trace", f"f.{suffix}")[1]
    assert origin["instruments"]["laser"] in output and "kappa_per_mw" in output


def test_trace_foreign_figure_is_rejected(cli):
    Path("other.svg").write_text("<svg/>")
    assert "labrc did not draw it" in cli("trace", "other.svg")[0]


@pytest.mark.long
def test_trace_resumed_sweep_returns_calibration_per_session(connect, tmp_path):
    _, rig = connect()

    def interrupt_sweep(stage, done, total):
        if stage == "sweeping":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        labrc.sweep("memory", {"kappa": [0.5, 0.9]}, rig, out=tmp_path, progress=interrupt_sweep, **SMALL_OPTIONS)
    sweep_result = labrc.sweep("memory", {"kappa": [0.5, 0.9]}, rig, out=tmp_path, tags="again", **SMALL_OPTIONS)
    first_origin, second_origin = labrc.trace(tmp_path)
    assert [row["origin"] for row in sweep_result.points] == [1, 2]
    assert first_origin["calibration"]["time"] < second_origin["calibration"]["time"]
    assert tomllib.loads(first_origin["rig_text"])["laser"]["address"] == rig.file.tables["laser"].address
    assert sweep_result.table.setpoint_power_mw[1] == pytest.approx(
        1.8 * sweep_result.table.setpoint_power_mw[0], rel=0.05
    )


def test_trace_tuning_returns_calibration_and_notes(tmp_path):
    pytest.importorskip("optuna")
    labrc.tune("memory", trials=2, steps=0, out=tmp_path, notes="first", **SMALL_OPTIONS)
    (origin,) = labrc.trace(tmp_path)
    assert origin["calibration"]["identities"] == origin["instruments"] and origin["notes"] == "first"
