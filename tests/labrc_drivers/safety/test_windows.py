"""The watchdog at the end of a Windows session, and in a job object."""

import ctypes
import sys
from ctypes import wintypes

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

WM_ENDSESSION = 0x16
JOIN_JOB = """
    import ctypes
    kernel32 = ctypes.WinDLL("kernel32")
    job = kernel32.CreateJobObjectW(None, None)
    limits = (ctypes.c_uint32 * 36)()
    limits[4] = {limit_flags}
    assert kernel32.SetInformationJobObject(job, 9, limits, ctypes.sizeof(limits))
    assert kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(-1))
    with open_active_rig(): wait_for_input()
"""
MEMBERSHIP_QUERY = """
import ctypes
from labrc_drivers.safety import windows
is_in_job = ctypes.c_int()
ctypes.WinDLL("kernel32").IsProcessInJob(ctypes.c_void_p(-1), None, ctypes.byref(is_in_job))
windows.is_in_kill_on_close_job = lambda: bool(is_in_job.value)
"""
KILL_ON_JOB_CLOSE = 0x2000
BREAKAWAY_OK = 0x800


def test_watchdog_end_session_message_turns_outputs_off_before_returning(
    list_watchdogs, start_owner, get_outputs, wait_until
):
    from labrc_drivers.safety.windows import WINDOW_TITLE

    user32 = ctypes.WinDLL("user32")
    if not (test_window := user32.CreateWindowExW(0, "STATIC", "", 0, 0, 0, 0, 0, None, None, None, None)):
        pytest.skip("Wine cannot create a window without a display")
    user32.DestroyWindow(test_window)
    process = start_owner()
    (watchdog,) = list_watchdogs()

    def find_window():
        window, process_id = None, wintypes.DWORD()
        while window := user32.FindWindowExW(None, window, None, WINDOW_TITLE):
            user32.GetWindowThreadProcessId(window, ctypes.byref(process_id))
            if process_id.value == watchdog.pid:
                return window

    wait_until(find_window)
    user32.SendMessageW(find_window(), WM_ENDSESSION, False, 0)  # a cancelled shutdown
    assert get_outputs() == (True, True)
    user32.SendMessageW(find_window(), WM_ENDSESSION, True, 0)
    assert get_outputs() == (False, False) and process.poll() is None


def test_rig_job_without_breakaway_warns(start_owner, tmp_path, monkeypatch):
    if hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"):
        # Wine reports no limits for any job, so the watchdog's query is replaced by one for membership alone.
        (tmp_path / "sitecustomize.py").write_text(MEMBERSHIP_QUERY)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=";")
    process = start_owner(JOIN_JOB.format(limit_flags=KILL_ON_JOB_CLOSE))
    assert "The watchdog cannot leave the job" in process.communicate("\n")[1]


def test_watchdog_job_with_breakaway_outlives_the_job(start_owner, get_outputs, wait_until):
    process = start_owner(JOIN_JOB.format(limit_flags=KILL_ON_JOB_CLOSE | BREAKAWAY_OK))
    process.kill()
    wait_until(lambda: get_outputs() == (False, False))
    assert "WatchdogWarning" not in process.communicate()[1]
