"""The drive and demux commands."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.synthetic_recordings import simulate_recording


@pytest.mark.long
def test_demux_with_exported_drive_reports_timing_and_writes_states(cli):
    size_options = ("--nodes", 60, "--train", 200, "--validation", 50, "--test", 50)
    assert cli("drive", "memory", *size_options, "--out", "drive.csv", "--rf-v-pi", 3)[0] == 0
    drive = np.loadtxt("drive.csv").reshape(-1, 60) * np.pi / 6
    voltages_v, states = simulate_recording(drive, 6.3, ppm=60, lead_sample_count=5000)
    np.savetxt(
        "scope.csv", np.column_stack([np.arange(voltages_v.size) * 1e-6, voltages_v]), delimiter=",", header="s,CH1"
    )
    output = json.loads(
        cli("demux", "scope.csv", "--drive", "drive.csv", "--nodes", 60, "--theta", 6.3e-6, "--json")[1]
    )
    assert output["clock_error_ppm"] == pytest.approx(60, abs=3) and output["start_s"] == pytest.approx(5e-3, abs=5e-7)
    assert np.std(np.load(output["file"]) - states) < 0.047 and Path(output["figure"]).exists()
