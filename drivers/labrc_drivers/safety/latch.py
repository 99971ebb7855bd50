"""The latch that keeps a stopped or closed rig in that state."""

import os
from collections.abc import Callable

from labrc_drivers.errors import StoppedError

STOPPED_BY_REQUEST = "the rig was stopped by labrc off"


class Latch:
    def __init__(self, get_external_stop_cause: Callable[[], str]) -> None:
        self._get_external_stop_cause = get_external_stop_cause
        self._process_id = os.getpid()
        self._stop_cause = ""
        self._close_cause = ""

    @property
    def is_stopped(self) -> bool:
        # Check for a request here too, because the monitor thread may not have polled yet.
        if not self._stop_cause and (cause := self._get_external_stop_cause()):
            self.stop(cause)
        return bool(self._stop_cause)

    @property
    def is_closed(self) -> bool:
        return bool(self._close_cause)

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked child's copy of its parent's rig."""
        return os.getpid() != self._process_id

    def stop(self, cause: str) -> None:
        """Set the latch. Only the first `cause` is kept."""
        self._stop_cause = self._stop_cause or f"{cause}. It stays off until the rig is opened again"

    def close(self, cause: str) -> None:
        self._close_cause = self._close_cause or cause

    def raise_if_closed(self) -> None:
        if self.is_inherited:
            raise StoppedError("this rig belongs to the process that opened it: a child process cannot use it")
        if self._close_cause:
            raise StoppedError(self._close_cause)

    def check_running(self) -> None:
        self.raise_if_closed()
        if self.is_stopped:
            raise StoppedError(self._stop_cause)
