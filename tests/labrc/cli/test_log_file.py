"""The log file of `labrc --log`."""

import logging
import sys

import pytest

import labrc
from labrc.cli.log_file import log_to_file
from labrc_sim import VirtualBench


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_log_full_disk_fails_before_work(cli, forbid_work, capsys):
    assert cli("--log", "/dev/full", "run", "memory")[0] == "error: cannot write /dev/full: No space left on device"


def test_log_later_write_failure_warns_once_and_continues(tmp_path, capsys):
    with log_to_file(tmp_path / "wire.log"):
        logging.getLogger("labrc").handlers[-1].setStream((tmp_path / "wire.log").open()).close()  # read-only
        with labrc.open_rig() as rig:
            rig.laser.ramp_to(1)
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    "log_path",
    [
        "missing_directory/wire.log",
        pytest.param("/dev/full", marks=pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")),
    ],
)
def test_off_with_unwritable_log_turns_laser_off(cli, tmp_path, log_path):
    with VirtualBench() as bench:
        (tmp_path / "rig.toml").write_text(bench.format_rig_toml())
        bench.leave_untidy()
        assert bench.plant.power_mw > 0
        with pytest.warns(UserWarning, match="without a log"):
            assert cli("--log", log_path, "off") == (0, "Laser and generator are off.\n")
        assert bench.plant.power_mw == 0
