"""Signal handling that always reaches the shutdown code and never interrupts it."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

_TERMINATION_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]

termination_hooks: list[Callable[[], None]] = []  # hooks run inside a signal handler, so they must not block


def _is_main_thread() -> bool:
    """Return whether this is the main thread, the only one that may set signal handlers."""
    return threading.current_thread() is threading.main_thread()


def _run_termination_hooks() -> None:
    for hook in termination_hooks:
        hook()


def _handle_termination(signal_number: int, frame: object) -> None:
    _run_termination_hooks()
    raise SystemExit(128 + signal_number)


@cache
def _start_signal_listener() -> None:
    """Also run the termination hooks from a thread, unless the program has its own wakeup descriptor.

    Python runs a handler only in the main thread, between bytecodes. That thread may be in a long compiled call, or
    may have entered a blocking read just after the signal arrived.
    """
    read_descriptor, write_descriptor = os.pipe()
    os.set_blocking(write_descriptor, False)
    previous_descriptor = signal.set_wakeup_fd(write_descriptor, warn_on_full_buffer=False)
    if previous_descriptor != -1:
        signal.set_wakeup_fd(previous_descriptor)
        os.close(read_descriptor)
        os.close(write_descriptor)
        return

    def read_signals() -> None:
        while signal_bytes := os.read(read_descriptor, 1):
            if signal.getsignal(signal_bytes[0]) is _handle_termination:
                _run_termination_hooks()

    threading.Thread(target=read_signals, name="labrc signals", daemon=True).start()
    os.register_at_fork(after_in_child=_detach_signal_listener)


def _detach_signal_listener() -> None:
    """Prevent a forked child's signals from stopping its parent's rigs."""
    signal.set_wakeup_fd(-1)
    _start_signal_listener.cache_clear()


def install_termination_handlers() -> None:
    """Make termination signals unwind `with` blocks as Ctrl-C does. The program's own handlers are kept."""
    for signal_number in _TERMINATION_SIGNALS if _is_main_thread() else ():
        if signal.getsignal(signal_number) == signal.SIG_DFL:
            signal.signal(signal_number, _handle_termination)
            if sys.platform != "win32":
                _start_signal_listener()


@contextmanager
def defer_signals() -> Iterator[None]:
    """Defer Ctrl-C and termination signals until the block ends."""
    deferred_signals: list[int] = []
    signal_numbers = (signal.SIGINT, *_TERMINATION_SIGNALS) if _is_main_thread() else ()
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda signal_number, frame: deferred_signals.append(signal_number))
        for signal_number in signal_numbers
    }
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, signal.SIG_DFL if handler is None else handler)
    if deferred_signals:  # skipped if the block raised, because that error takes precedence
        signal.raise_signal(deferred_signals[0])
