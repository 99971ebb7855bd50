"""The Windows API calls that keep a watchdog running until its outputs are off. They are tested only under Wine."""

import ctypes
import sys
import threading
from collections.abc import Callable
from ctypes import wintypes

assert sys.platform == "win32"

WINDOW_TITLE = "labrc watchdog"

_LAST_SHUTDOWN_LEVEL = 0x100  # the lowest level for applications; Windows ends higher levels first
_SESSION_END_EVENTS = (2, 5, 6)  # CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT and CTRL_SHUTDOWN_EVENT
_WM_ENDSESSION = 0x16
_GWLP_WNDPROC = -4
_JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
_JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
_EXTENDED_LIMITS_DWORD_COUNT = 36  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION has 144 bytes on 64-bit Windows
_LIMIT_FLAGS_INDEX = 4

_WINDOW_MESSAGE_TYPES = (wintypes.HWND, wintypes.UINT, wintypes.WPARAM, wintypes.LPARAM)
_ConsoleHandler = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)
_WindowProcedure = ctypes.WINFUNCTYPE(wintypes.LPARAM, *_WINDOW_MESSAGE_TYPES)

_kernel32 = ctypes.WinDLL("kernel32")
_console_handlers: list[object] = []  # Windows holds only a pointer, so the callbacks must not be garbage-collected


def is_in_kill_on_close_job() -> bool:
    """Return whether this process is in a job object that kills its processes when the job is closed."""
    job_limits = (wintypes.DWORD * _EXTENDED_LIMITS_DWORD_COUNT)()
    is_in_job = _kernel32.QueryInformationJobObject(
        None, _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, job_limits, ctypes.sizeof(job_limits), None
    )
    return bool(is_in_job and job_limits[_LIMIT_FLAGS_INDEX] & _JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE)


def register_session_end_handler(handler: Callable[[], None]) -> None:
    """Call `handler` at log-off, at shutdown and when the console closes. Windows ends the process when it returns.

    A process that has loaded user32.dll, as VISA libraries do, gets no console event for log-off or shutdown. It gets
    WM_ENDSESSION instead, so both are handled.
    """

    def handle_console_event(event: int) -> bool:
        if event in _SESSION_END_EVENTS:
            handler()
        return True

    _kernel32.SetProcessShutdownParameters(_LAST_SHUTDOWN_LEVEL, 0)
    _console_handlers.append(_ConsoleHandler(handle_console_event))
    _kernel32.SetConsoleCtrlHandler(_console_handlers[-1], True)
    threading.Thread(target=_run_hidden_window, args=[handler], name="session end", daemon=True).start()


def _run_hidden_window(handler: Callable[[], None]) -> None:
    user32 = ctypes.WinDLL("user32")
    user32.CreateWindowExW.restype = wintypes.HWND
    user32.DefWindowProcW.argtypes = _WINDOW_MESSAGE_TYPES
    user32.DefWindowProcW.restype = wintypes.LPARAM
    user32.SetWindowLongPtrW.argtypes = (wintypes.HWND, ctypes.c_int, _WindowProcedure)

    @_WindowProcedure
    def handle_message(window: int, message: int, w_parameter: int, l_parameter: int) -> int:
        if message == _WM_ENDSESSION and w_parameter:  # w_parameter is 0 if the shutdown was cancelled
            handler()
        return user32.DefWindowProcW(window, message, w_parameter, l_parameter)

    window = user32.CreateWindowExW(0, "STATIC", WINDOW_TITLE, 0, 0, 0, 0, 0, None, None, None, None)
    user32.SetWindowLongPtrW(window, _GWLP_WNDPROC, handle_message)
    message = wintypes.MSG()
    while user32.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
        user32.DispatchMessageW(ctypes.byref(message))
