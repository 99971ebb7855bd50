"""The window, offscreen, with its worker process, against emulators whose outputs the tests inspect."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import tomli_w

import labrc
from labrc.backends.bench.reservoir import BenchSettings
from labrc.backends.bench.virtual import VirtualSettings
from labrc_drivers import InstrumentError, Rig

os.environ["QT_QPA_PLATFORM"] = "offscreen"
pytest.importorskip("PySide6.QtWidgets", exc_type=ImportError)
pg = pytest.importorskip("pyqtgraph")


def wait_until(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline
        pg.mkQApp().processEvents()
        time.sleep(0.005)


@pytest.fixture
def open_panel(tmp_path, monkeypatch):
    from labrc.panel.window import Panel

    monkeypatch.chdir(tmp_path)
    panels = []

    def open_panel(rig, settings):
        pg.mkQApp()
        panels.append(Panel(str(rig), settings))
        panels[-1].show()
        return panels[-1]

    yield open_panel
    for panel in panels:
        panel.worker.process.kill()
        panel.worker.process.join()
        panel.close()


@pytest.fixture
def calibrating_panel(virtual_bench, open_panel, tmp_path):
    """Return a panel that is calibrating with the laser on.

    Its rig file sets `keep_warm`, which the panel must override.
    """
    laser, rig_tables = virtual_bench.devices["laser"], virtual_bench.rig()
    laser.switch_on_delay_s = 0.0
    rig_tables["laser"] |= {"keep_warm": True, "temperature_c": 22.0, "timeout_s": 0.5}
    rig_tables["digitizer"] |= {"timeout_s": 0.5}
    (path := tmp_path / "rig.toml").write_text(tomli_w.dumps(rig_tables))
    panel = open_panel(path, BenchSettings())
    assert not laser.output and panel.laser_state == "unknown"
    panel.buttons["Start"].click()
    wait_until(lambda: laser.output and panel.laser_state == "on")
    return panel


@pytest.mark.long
def test_panel_controls_changed_update_readings_and_run(open_panel):
    panel = open_panel("virtual", VirtualSettings(nodes=50))
    wait_until(lambda: panel.reading_count > 3)
    snr_db, phase_error_rad, range_percent = panel.plots.history[-1]
    assert 15 < snr_db < 35 and abs(phase_error_rad) < 0.05 and 10 < range_percent < 100

    panel.spin_boxes["kappa"].setValue(0.3)
    wait_until(lambda: panel.plots.history[-1][0] < snr_db - 5)
    panel.spin_boxes["kappa"].setValue(9)
    wait_until(lambda: "laser's limit" in panel.message.text())
    assert panel.spin_boxes["kappa"].value() == 0.3 and panel.laser_state == "on"

    panel.spin_boxes["gamma"].setValue(50)
    wait_until(lambda: "generator's limit" in panel.message.text() and panel.spin_boxes["gamma"].value() == 0.3)

    panel.mode.setCurrentText("ELM")
    panel.buttons["Run"].click()
    wait_until(lambda: "saved" in panel.message.text())
    run = labrc.load_run(next(Path("runs").glob("*.h5")))
    assert (run.settings["mode"], run.settings["kappa"], run.score) == ("elm", 0.3, pytest.approx(1, abs=0.05))
    panel.buttons["Calibrate"].click()
    wait_until(lambda: "Calibrated" in panel.message.text())
    panel.buttons["All off"].click()
    wait_until(lambda: panel.laser_state == "off")


def test_all_off_during_calibration_interrupts_and_drops_queued_requests(calibrating_panel, virtual_bench):
    with pytest.raises(InstrumentError, match="in use"):
        Rig("rig.toml")
    calibrating_panel.buttons["Run"].click()
    calibrating_panel.buttons["All off"].click()
    wait_until(lambda: "are off" in calibrating_panel.message.text(), 10)
    end_s = time.monotonic() + 0.5
    wait_until(lambda: time.monotonic() > end_s)
    assert not virtual_bench.devices["laser"].output and calibrating_panel.laser_state == "off"


def test_close_with_laser_on_waits_for_laser_off(calibrating_panel, virtual_bench):
    calibrating_panel.close()
    wait_until(lambda: not calibrating_panel.isVisible(), 10)
    assert not virtual_bench.devices["laser"].output


def test_worker_window_crashed_turns_laser_off(calibrating_panel, virtual_bench):
    calibrating_panel.worker._pipe.close()
    calibrating_panel.worker.process.join(10)
    assert not virtual_bench.devices["laser"].output


def test_all_off_worker_killed_turns_laser_off(calibrating_panel, virtual_bench):
    calibrating_panel.worker.process.kill()
    wait_until(lambda: calibrating_panel.laser_state == "unknown")
    calibrating_panel.buttons["All off"].click()
    wait_until(lambda: calibrating_panel.laser_state == "off")
    assert not virtual_bench.devices["laser"].output


@pytest.mark.long
def test_panel_link_lost_shows_message_and_turns_laser_off(calibrating_panel, virtual_bench):
    virtual_bench.inject("closed_port", "digitizer", seconds=1000)
    wait_until(lambda: calibrating_panel.laser_state != "on")
    wait_until(lambda: "127.0.0.1" in calibrating_panel.message.text(), 2)
    assert calibrating_panel.isVisible() and not virtual_bench.devices["laser"].output


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("send_function", ["kill", "killpg"])
@pytest.mark.long
def test_panel_sigterm_exits_with_signal_status(send_function):
    with subprocess.Popen([sys.executable, "-m", "labrc", "panel"], start_new_session=True) as process:
        try:
            wait_until(lambda: len(psutil.Process(process.pid).children()) > 1)
            time.sleep(0.5)
            getattr(os, send_function)(process.pid, signal.SIGTERM)
            assert process.wait(30) == 128 + signal.SIGTERM
        finally:
            process.kill()
