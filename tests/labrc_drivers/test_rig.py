import contextlib
import logging
import math
import re

import numpy as np
import pytest

from labrc_drivers import LimitError, Rig


@pytest.fixture
def wire_log(caplog):
    caplog.set_level(logging.DEBUG, "labrc.wire")
    return caplog


@pytest.mark.parametrize("excess", [math.nan, math.inf, -math.inf, 1e-9])
def test_setpoint_beyond_limit_sends_nothing(connect, wire_log, excess):
    _, rig = connect()
    wire_log.clear()
    with pytest.raises(LimitError, match=r"20\.0 mW"):
        rig.laser.ramp_to(20 + excess)
    with pytest.raises(LimitError, match=r"9\.0 V"):
        rig.bias.ramp_to(-9 - excess)
    with pytest.raises(LimitError, match=r"4\.5 V"):
        rig.awg.load(np.array([0, 4.5 + excess] * 8), 1e6)
    assert not wire_log.records


def test_ramp_to_limits_rate_and_step_size(connect, wire_log):
    simulator, rig = connect()
    rig.laser.ramp_to(0)
    start_s = simulator.clock.now()
    rig.laser.ramp_to(20)
    rig.bias.ramp_to(-8)
    assert simulator.clock.now() - start_s >= 20 / 20 + 8 / 10
    assert (simulator.plant.power_mw, simulator.plant.bias_v) == pytest.approx((20, -8))
    for command, max_step in ((r"SOUR:CURR ([\d.]+)", 0.0081), (r":SOUR:LEV (\S+)", 0.501)):
        assert np.abs(np.diff(np.array(re.findall("<- " + command, wire_log.text), float))).max() <= max_step


@pytest.mark.parametrize("error", [None, RuntimeError, KeyboardInterrupt])
def test_context_exit_turns_laser_and_generator_off(connect, error):
    simulator, rig = connect()
    with contextlib.suppress(RuntimeError, KeyboardInterrupt), rig:
        rig.laser.ramp_to(10)
        rig.awg.load(np.linspace(0, 1, 16), 1e6)
        assert simulator.plant.power_mw > 0 and simulator.devices["awg"].channels[1].output
        if error:
            raise error
    assert simulator.plant.power_mw == 0
    assert not simulator.devices["awg"].channels[1].output
    assert simulator.devices["laser"].tec


def test_ramp_to_active_output_starts_from_its_setpoint(connect):
    simulator, rig = connect()
    simulator.leave_untidy()
    biases, powers = [], []
    set_bias, set_laser = simulator.plant.set_bias, simulator.plant.set_laser
    simulator.plant.set_bias = lambda volts: biases.append(volts) or set_bias(volts)
    simulator.plant.set_laser = lambda mw, *rest: powers.append(mw) or set_laser(mw, *rest)
    rig.release()
    with Rig(rig.file, simulator.clock) as rig:
        assert not biases and not powers
        rig.bias.ramp_to(0)
        rig.laser.ramp_to(12)
        assert np.abs(np.diff([5, *biases])).max() <= 0.501 and np.abs(np.diff([4.4, *powers])).max() <= 1.001


def test_inherited_settings_do_not_exceed_limits(connect):
    simulator, rig = connect(awg_limit_v=1.0)
    simulator.leave_untidy()
    generator, laser = simulator.devices["awg"], simulator.devices["laser"]
    assert (generator.channels[1].unit, generator.channels[1].polarity, generator.sync_source) == ("VRMS", "INV", "CH2")
    assert laser.tec_mode == "CURR" and laser.measure_temperature_c() > 50
    rig.release()
    with Rig(rig.file, simulator.clock) as rig:
        rig.laser.ramp_to(10)
        assert laser.measure_temperature_c() == pytest.approx(25, abs=0.2)
        rig.awg.load(voltages_v := np.array([0, 1.0, -0.5, 0.25] * 4), 1e5)
        rig.digitizer.configure(1e6, 1e-3, -1, 1)
        rig.digitizer.arm()
        rig.awg.fire()
        assert simulator.plant.rf.compute_volts(0, voltages_v.size) == pytest.approx(voltages_v, abs=1e-3)
        assert rig.digitizer.fetch().codes.size >= 1000  # confirms that Sync triggered the acquisition
