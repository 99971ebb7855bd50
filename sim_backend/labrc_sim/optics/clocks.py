"""Clocks for the bench: real time for a standalone server, and simulated time for an in-process bench."""

import threading
import time


class WallClock:
    def now(self) -> float:
        return time.monotonic()

    def sleep(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))


class SimulatedClock(WallClock):
    """A clock that advances only in `sleep` and `advance`, so that hours of drift take no real time."""

    is_in_process = True  # a rig on this clock terminates with its process, so it needs no watchdog

    def __init__(self) -> None:
        self._seconds = 0.0
        self._lock = threading.Lock()

    def now(self) -> float:
        return self._seconds

    def sleep(self, seconds: float) -> None:
        with self._lock:
            self._seconds += max(float(seconds), 0)

    def advance(self, seconds: float = 0, *, hours: float = 0) -> None:
        self.sleep(seconds + 3600 * hours)
