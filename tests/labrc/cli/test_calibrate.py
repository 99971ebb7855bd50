"""The command `labrc calibrate`."""

import json
from pathlib import Path

import pytest

import labrc
from labrc_sim import Bench


def test_calibrate_unwritable_home_fails_before_work(cli, forbid_work, monkeypatch):
    Path("file").write_text("")
    monkeypatch.setenv("LABRC_HOME", "file")
    assert "cannot write" in cli("calibrate")[0]


@pytest.mark.calibrates
@pytest.mark.long
def test_calibrate_json_with_twin_reports_estimates_and_writes_files(cli):
    Path("bench.toml").write_text("v_pi_v = 5.5\ndelay_s = 200e-6")
    output = json.loads(cli("calibrate", "--bench", "bench.toml", "--twin", "twin.toml", "--nodes", 99, "--json")[1])
    assert output["v_pi_v"]["value"] == pytest.approx(5.5, abs=4 * output["v_pi_v"]["error"])
    assert (output["theta_s"]["value"], output["mismatch"]["value"]) == pytest.approx((2e-6, 1), rel=1e-4)
    assert output["simulated"] and Path(output["figure"]).stat().st_size and labrc.load_calibration(output["file"])
    assert output["twin_explained"] > 0.98 * output["twin_repeatable"]
    assert Bench.load("twin.toml").v_pi_v == output["v_pi_v"]["value"]
