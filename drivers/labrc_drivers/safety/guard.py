"""The guard through which every call to a rig's instrument passes, so that the latch applies to any driver.

Calls are serialised by a lock. A stop from another thread sets the latch, which aborts the current call at its next
sleep, and then takes the lock to turn the output off. No call in progress can therefore turn it on again.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from labrc_drivers.clock import Clock
from labrc_drivers.errors import InstrumentError, TrippedError
from labrc_drivers.safety.latch import Latch

_ALLOWED_WHILE_STOPPED = {"off", "is_on", "get_problems", "get_notes", "setpoint_v", "state", "get_power_range_mw"}
_LOCK_TIMEOUT_S = 30.0


class Guard:
    """The lock and latch check for one instrument.

    The guard is also the driver's clock, so a stop can abort a ramp or a wait.
    """

    def __init__(
        self, latch: Latch, clock: Clock, on_trip: Callable[[str], None], on_interrupt: Callable[[], None]
    ) -> None:
        self._latch = latch
        self._clock = clock
        self._on_trip = on_trip
        self._on_interrupt = on_interrupt
        self._lock = threading.RLock()
        self._is_interruptible = False

    def now(self) -> float:
        return self._clock.now()

    def sleep(self, seconds: float) -> None:
        self._clock.sleep(seconds)
        if self._is_interruptible:
            self._latch.check_running()

    def call(self, name: str, action: Callable[[], Any]) -> Any:
        """Run `action`, the user's call of the method `name`, unless the latch forbids that method."""
        self._latch.raise_if_closed()
        try:
            with self._lock:
                self._is_interruptible = name not in _ALLOWED_WHILE_STOPPED
                if self._is_interruptible:
                    self._latch.check_running()
                else:
                    self._latch.raise_if_closed()
                return action()
        except TrippedError as error:
            self._on_trip(str(error))
            self._latch.check_running()
            raise
        except KeyboardInterrupt:
            self._on_interrupt()
            raise

    @contextmanager
    def acquire_for_shutdown(self) -> Iterator[None]:
        """Hold the lock without checking the latch, in order to turn off or disconnect."""
        if not self._lock.acquire(timeout=_LOCK_TIMEOUT_S):
            raise InstrumentError(f"another thread has been using it for {_LOCK_TIMEOUT_S:g} s")
        try:
            self._is_interruptible = False
            yield
        finally:
            self._lock.release()


class GuardedProxy:
    """A proxy with the attributes of `instrument`, which calls each method through `guard`."""

    def __init__(self, instrument: Any, guard: Guard, reference_token: object) -> None:
        # The rig stays open while anything refers to `reference_token`.
        vars(self).update(_instrument=instrument, _guard=guard, _reference_token=reference_token)

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._instrument, name)
        if not inspect.isroutine(attribute):
            return attribute

        @wraps(attribute)
        def call_guarded(*arguments: Any, **keywords: Any) -> Any:
            return self._guard.call(name, lambda: attribute(*arguments, **keywords))

        return call_guarded

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._instrument, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._instrument, name)

    def __dir__(self) -> list[str]:
        return dir(self._instrument)

    def __repr__(self) -> str:
        return f"<{type(self._instrument).__name__} at {self._instrument.config.address}>"
