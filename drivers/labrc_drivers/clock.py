"""The clock protocol, polling and ramps. The clock is injected so that a simulated bench can skip waits."""

import math
import time
from collections.abc import Callable
from typing import Protocol

_RAMP_STEP_S = 0.05


class Clock(Protocol):
    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...


class SystemClock:
    now = staticmethod(time.monotonic)
    sleep = staticmethod(time.sleep)


def wait_until(clock: Clock, condition: Callable[[], bool], timeout_s: float, poll_s: float = 0.01) -> bool:
    """Poll `condition` every `poll_s`. Return False if it is still false after `timeout_s`."""
    deadline = clock.now() + timeout_s
    while not condition():
        if clock.now() >= deadline:
            return False
        clock.sleep(poll_s)
    return True


def run_ramp(clock: Clock, set_value: Callable[[float], None], start: float, end: float, rate_per_s: float) -> None:
    """Call `set_value` in small steps from `start` to `end`, never faster than `rate_per_s`."""
    duration_s = abs(end - start) / rate_per_s
    step_count = max(math.ceil(duration_s / _RAMP_STEP_S), 1)
    for remaining_step_count in reversed(range(step_count)):
        step_start_s = clock.now()
        set_value(end - (end - start) * remaining_step_count / step_count)
        clock.sleep(max(step_start_s + duration_s / step_count - clock.now(), 0))
