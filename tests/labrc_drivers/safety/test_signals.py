import signal
import subprocess
import sys

import pytest

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
CONSOLE_PROGRAM = """
    import ctypes, signal
    ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # a parent may have had Ctrl-C ignored
    def send_ctrl_c():
        wait_for_input()
        ctypes.windll.kernel32.GenerateConsoleCtrlEvent(signal.CTRL_C_EVENT, 0)
    try:
        with open_active_rig():
            threading.Thread(target=send_ctrl_c, daemon=True).start()
            for _ in range(2000):
                time.sleep(0.01)
    except BaseException as error:
        print(type(error).__name__, flush=True)
        time.sleep(30)
"""
OFF = (False, False)
# Python does not run the handler of a signal that arrives just before a blocking read until that read returns.
POLLING_WAIT = """
def wait_for_input():
    print("on", flush=True)
    while True:
        time.sleep(0.01)
"""


@posix_only
@pytest.mark.parametrize(
    ("program", "signal_name"),
    [
        ("with open_active_rig(): wait_for_input()", "SIGINT"),
        ("with open_active_rig(): wait_for_input()", "SIGTERM"),
        ("rig = open_active_rig(); wait_for_input()", "SIGTERM"),
        ("with open_active_rig(): wait_for_input()", "SIGHUP"),
    ],
)
def test_repeated_signal_still_turns_outputs_off(
    virtual_bench, start_owner, get_outputs, wait_until, program, signal_name
):
    process = start_owner(POLLING_WAIT + program)
    # The reply is delayed, so that more signals arrive during the shutdown.
    delay_fault = virtual_bench.inject("late_reply", "laser", seconds=0.3)
    process.send_signal(getattr(signal, signal_name))
    wait_until(lambda: delay_fault.count or process.poll() is not None)
    for _ in range(3):
        process.send_signal(getattr(signal, signal_name))
    assert process.wait(10) != 0
    assert get_outputs() == (False, False) and virtual_bench.devices["laser"].tec


@pytest.mark.skipif(sys.platform != "win32", reason="needs a Windows console")
def test_ctrl_c_in_windows_console_turns_outputs_off(start_owner, get_outputs):
    process = start_owner(CONSOLE_PROGRAM, creationflags=subprocess.CREATE_NO_WINDOW)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline().strip() == "KeyboardInterrupt"
    # The owner, not the watchdog, turned the outputs off.
    assert get_outputs() == (False, False) and process.poll() is None


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
@pytest.mark.parametrize(
    "program",
    [
        "rig = open_active_rig()\ntry: wait_for_input()\nexcept SystemExit: time.sleep(60)",  # emulate a notebook kernel
        "rig = open_active_rig()\nthreading.Thread(target=time.sleep, args=[60]).start()\nwait_for_input()",
        # The read restarts after the signal, so the main thread never runs the handler.
        "import signal\nrig = open_active_rig()\nsignal.siginterrupt(signal.SIGTERM, False)\nwait_for_input()",
    ],
)
def test_sigterm_stops_rig_of_surviving_program(start_owner, get_outputs, wait_until, program):
    process = start_owner(program)
    process.terminate()
    wait_until(lambda: get_outputs() == OFF, timeout_s=5)
    assert process.poll() is None


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_termination_of_forked_child_leaves_parent_rig_running(start_owner):
    program = """
        with open_active_rig() as rig:
            if not (child := os.fork()):
                os.kill(os.getpid(), 15)
            os.waitpid(child, 0)
            time.sleep(0.2)
            rig.laser.ramp_to(2)
            wait_for_input()
    """
    process = start_owner(program)
    process.communicate("\n")
    assert process.returncode == 0
