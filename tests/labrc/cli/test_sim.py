"""The command `labrc sim serve`."""

from pathlib import Path

import pytest

from labrc_calibration import Recorder
from labrc_drivers import Rig
from labrc_sim import Bench

from support.served_bench import serve_bench


@pytest.mark.long
def test_sim_serve_separate_process_answers_drivers():
    with serve_bench(Bench(null_v=0.0, closed_state=2, noise_v=0.0)) as path, Rig(path) as rig:
        rig.laser.ramp_to(10)
        rig.bias.ramp_to(4.6)
        assert Recorder(rig).level().value == pytest.approx(0.5, abs=0.005)


def test_sim_serve_existing_rig_file_is_not_overwritten(cli):
    Path("lab.toml").write_text("[laser]")
    assert "never overwrites" in cli("sim", "serve", "--rig-out", "lab.toml")[0]
