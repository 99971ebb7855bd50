import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import labrc
from labrc_drivers import StoppedError, turn_off
from labrc_drivers.safety.turn_off import refuse_if_stopped

OFF = (False, False)


def test_turn_off_usb_laser_works_through_holder(virtual_bench, start_owner, rig_path, get_outputs, cli):
    virtual_bench.servers["laser"].takes_one_client = True
    process = start_owner("with open_active_rig() as rig: wait_for_input(); rig.laser.ramp_to(2)")
    assert cli("off", "--rig", rig_path)[0] == 0 and get_outputs() == OFF
    assert "stopped by labrc off" in process.communicate("\n")[1] and get_outputs() == OFF


@pytest.mark.skipif(sys.platform == "win32", reason="Wine cannot suspend a process")
def test_turn_off_suspended_holder_connects_directly_and_stops_it(start_owner, rig_path, get_outputs):
    process = start_owner("with open_active_rig() as rig: wait_for_input(); rig.awg.load(numpy.ones(16), 1e6)")
    psutil.Process(process.pid).suspend()
    process.stdin.write("\n")
    process.stdin.flush()
    turn_off(rig_path)
    assert get_outputs() == OFF
    psutil.Process(process.pid).resume()
    assert "stopped by labrc off" in process.communicate()[1] and get_outputs() == OFF


def test_turn_off_invalid_other_table_still_turns_off(virtual_bench, rig_path, get_outputs, cli):
    virtual_bench.leave_untidy()
    rig_path.write_text(rig_path.read_text().replace("dho814", "typo"))
    assert get_outputs() == (True, True)
    assert cli("off", "--rig", rig_path)[0] == 0 and get_outputs() == OFF


def test_panel_all_off_stops_rig_of_another_owner(held_rig, rig_path, get_outputs):
    from labrc.panel.actions import PanelActions

    held_rig.laser.ramp_to(5)
    PanelActions(str(Path(rig_path)), {}, lambda *event: None).turn_all_off()
    with pytest.raises(StoppedError):
        held_rig.laser.ramp_to(5)
    assert get_outputs() == OFF


def test_transformer_after_stop_does_not_reopen_rig(rig_path, get_outputs):
    transformer = labrc.ReservoirTransformer(rig_path, nodes=20).fit(np.zeros((5, 1)))
    turn_off(rig_path)
    with pytest.raises(StoppedError, match=r"labrc off.*open_rig"):
        transformer.transform(np.zeros((5, 1)))
    assert get_outputs() == OFF
    labrc.open_rig(rig_path).close()
    refuse_if_stopped(rig_path)
