import logging
import math
import re

import numpy as np
import pytest

from labrc_drivers import UnsafeStateError


def read_outputs(simulator):
    return simulator.devices["laser"].output, simulator.devices["awg"].channels[1].output


def test_close_turns_laser_off_first_and_keeps_tec_and_bias(connect, caplog):
    simulator, rig = connect()
    rig.laser.ramp_to(5)
    rig.bias.ramp_to(2)
    caplog.set_level(logging.DEBUG, "labrc.wire")
    caplog.clear()
    rig.close()
    assert re.findall(r"<- ([^?\n]+)$", caplog.text, re.MULTILINE) == ["OUTP OFF", "OUTP1 OFF"]
    assert simulator.devices["laser"].tec and simulator.plant.bias_v == 2


@pytest.mark.parametrize(
    ("failed_role", "expected_outputs"),
    [("laser", (True, False)), ("awg", (False, True)), ("digitizer", (False, False))],
)
def test_close_with_failed_link_turns_other_outputs_off(connect, failed_role, expected_outputs):
    simulator, rig = connect(tables={failed_role: {"timeout_s": 0.05}})
    rig.laser.ramp_to(5)
    rig.awg.load(np.ones(16), 1e6)
    simulator.inject("closed", failed_role, times=math.inf)
    if any(expected_outputs):
        with pytest.raises(UnsafeStateError, match=f"{failed_role.upper()} MAY STILL BE ON"):
            rig.close()
    rig.close()
    assert read_outputs(simulator) == expected_outputs


@pytest.mark.parametrize("is_clean_exit", [True, False])
def test_keep_warm_applies_only_to_clean_exit(connect, is_clean_exit):
    simulator, rig = connect(tables={"laser": {"keep_warm": True}})
    try:
        with rig:
            rig.laser.ramp_to(5)
            rig.awg.load(np.ones(16), 1e6)
            rig.bias.ramp_to(0 if is_clean_exit else 99)
    except ValueError:
        assert not is_clean_exit
    assert read_outputs(simulator) == (is_clean_exit, False)
