"""Conformance tests of the driver in each role. They do not use the simulator's state, so they also run on instruments:

    pytest --pyargs labrc.testing.conformance --rig lab.toml

They use up to half the laser's power limit, half the bias range, and 90 % of the generator's voltage limit.
"""

import logging
import math
from typing import Any

import numpy as np
import pytest

from labrc_calibration import Recorder
from labrc_calibration.routines.detector import find_current_range, select_responsive_bias
from labrc_calibration.routines.loop_search import find_loop
from labrc_drivers import LimitError, RecordError, Rig
from labrc_drivers.registry import ROLES

NON_FINITE_VALUES = (math.nan, math.inf, -math.inf)


def _assert_refused(action: Any, *arguments: Any) -> None:
    with pytest.raises(LimitError):
        action(*arguments)


def _require_role(rig: Rig, role: str) -> None:
    if role not in rig.instruments:
        pytest.skip(f"this rig has no {role}")


def _get_half_power_mw(source: Any) -> float:
    min_mw, max_mw = source.get_power_range_mw()
    return max(min_mw, max_mw / 2)


@pytest.mark.parametrize("role", ROLES)
def test_instrument_connected_identifies_itself_without_problems(rig: Rig, role: str) -> None:
    _require_role(rig, role)
    assert rig.instruments[role].identity
    assert rig.instruments[role].get_problems() == []


def _get_limits(rig: Rig) -> dict[str, tuple[float, float]]:
    limit_keys_by_role = {"laser": ("", "max_power_mw"), "attenuator": ("min_db", "max_db"), "bias": ("min_v", "max_v")}
    tables = rig.file.tables
    return {
        role: (getattr(tables[role], minimum_key, 0.0), getattr(tables[role], maximum_key))
        for role, (minimum_key, maximum_key) in limit_keys_by_role.items()
        if role in tables
    }


def test_request_beyond_limits_sends_nothing(rig: Rig, caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.DEBUG, "labrc.wire")
    caplog.clear()
    for role, (lower_limit, upper_limit) in _get_limits(rig).items():
        for invalid_setpoint in (
            *NON_FINITE_VALUES,
            math.nextafter(lower_limit, -math.inf),
            math.nextafter(upper_limit, math.inf),
        ):
            _assert_refused(getattr(rig, role).ramp_to, invalid_setpoint)
    for peak_v in (*NON_FINITE_VALUES, -rig.awg.config.max_v - 1e-9):
        _assert_refused(rig.awg.load, np.array([0, peak_v] * 8), 1e5)
    for invalid_value in NON_FINITE_VALUES:
        _assert_refused(rig.awg.load, np.zeros(16), invalid_value)
        _assert_refused(rig.digitizer.configure, 1e6, invalid_value, -1, 1)
        if "switch" in rig.instruments:
            _assert_refused(rig.switch.move_to, invalid_value)
    assert not caplog.records


def test_laser_ramp_then_off_reports_each_state(rig: Rig) -> None:
    _require_role(rig, "laser")
    rig.laser.ramp_to(_get_half_power_mw(rig.laser))
    assert rig.laser.is_on()
    rig.laser.check()
    for _ in range(2):
        rig.laser.off()
        assert not rig.laser.is_on()


def test_attenuator_ramp_then_off_obeys_rate_and_reports_each_state(rig: Rig) -> None:
    _require_role(rig, "attenuator")
    config = rig.attenuator.config
    middle_db = (config.min_db + config.max_db) / 2
    start_s = rig.clock.now()
    rig.attenuator.ramp_to(middle_db)
    assert rig.attenuator.is_on()
    assert rig.clock.now() - start_s >= 0.99 * (config.max_db - middle_db) / config.ramp_db_per_s
    for _ in range(2):
        rig.attenuator.off()
        assert not rig.attenuator.is_on()


def test_bias_ramp_obeys_rate_and_reads_back_setpoint(rig: Rig) -> None:
    _require_role(rig, "bias")
    config = rig.bias.config
    rig.bias.ramp_to(config.min_v / 2)
    start_s = rig.clock.now()
    rig.bias.ramp_to(config.max_v / 2)
    assert rig.bias.setpoint_v() == pytest.approx(config.max_v / 2, abs=2e-3)
    assert rig.clock.now() - start_s >= 0.99 * (config.max_v - config.min_v) / 2 / config.ramp_v_per_s
    rig.bias.ramp_to(0)


def test_switch_moved_reports_each_state(rig: Rig) -> None:
    _require_role(rig, "switch")
    for state in (1, 2, 2, 1):
        rig.switch.move_to(state)
        assert rig.switch.state() == state


def test_awg_load_returns_nearest_rate(rig: Rig) -> None:
    expected_hz = rig.awg.get_nearest_rate_hz(999_191)
    assert expected_hz == pytest.approx(999_191, rel=0.006)
    for _ in range(2):
        assert rig.awg.load(np.zeros(100), 999_191) == pytest.approx(expected_hz, rel=1e-9)


def test_digitizer_fetch_covers_duration_and_rejects_stale_record(rig: Rig) -> None:
    rate_hz = rig.digitizer.rate_for(1e6)
    rig.awg.load(np.zeros(100), 1e5)
    for duration_s in (2e-3, 0.3, 2e-3):
        rig.digitizer.configure(rate_hz, duration_s, -2, 2)
        rig.digitizer.arm()
        rig.awg.fire()
        record = rig.digitizer.fetch()
        assert record.interval_s == pytest.approx(1 / rate_hz, rel=0.5)
        assert record.first_s <= 1e-5 and record.first_s + (record.codes.size + 1) * record.interval_s >= duration_s
    rig.digitizer.arm()
    with pytest.raises(RecordError):  # without a trigger, fetch must not return the previous record
        rig.digitizer.fetch()


def test_digitizer_offset_changed_reads_same_voltage(rig: Rig) -> None:
    """Vendors convert codes to volts with different formulas, which agree only at zero offset."""
    if "laser" not in rig.instruments:
        _require_role(rig, "attenuator")
    rig.light.off()
    recorder = Recorder(rig)
    ranges_v = ((-0.8, 0.8), (-0.3, 1.3), (-1.3, 0.3))
    levels_v = [recorder.knowing(range_v=range_v).level().value for range_v in ranges_v]
    assert np.ptp(levels_v) < 0.05


def test_detector_signal_generator_playing_aligns_with_pilot(rig: Rig) -> None:
    recorder = Recorder(rig)
    rig.light.ramp_to(_get_half_power_mw(rig.light))
    if rig.controls_role("bias"):
        select_responsive_bias(recorder)
    recorder, _ = find_loop(recorder.knowing(range_v=find_current_range(recorder)))
    assert recorder.acquire(recorder.frame(np.zeros(10_000))).alignment.quality > 0.5
