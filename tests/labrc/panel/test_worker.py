"""The panel's worker without a window, so that "All off" is also tested where Qt is not installed."""

import time

import pytest
import tomli_w

from labrc.backends.settings import BenchSettings
from labrc.panel.events import LaserState, WorkerEvent
from labrc.panel.worker import Worker


@pytest.mark.long
def test_all_off_during_calibration_turns_laser_off(virtual_bench, tmp_path):
    laser, rig_tables = virtual_bench.devices["laser"], virtual_bench.rig()
    laser.switch_on_delay_s = 0.0
    rig_tables["laser"] |= {"keep_warm": True, "temperature_c": 22.0}
    (path := tmp_path / "rig.toml").write_text(tomli_w.dumps(rig_tables))
    worker, events = Worker(str(path), BenchSettings()), []

    def wait_until(condition, timeout_s):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline, events
            events.extend(worker.read_events())
            time.sleep(0.01)

    try:
        worker.send_request("start")
        wait_until(lambda: laser.output, 90)
        worker.send_request("turn_all_off")
        wait_until(lambda: (WorkerEvent.MESSAGE, "Laser and generator are off") in events, 15)
        assert (
            not laser.output
            and [payload for event_type, payload in events if event_type is WorkerEvent.LASER][-1] is LaserState.OFF
        )
    finally:
        worker.process.kill()
