"""A process's claim on one instrument: its lock, its holder record, and the watchdog's report on the last holder.

The holder of a laser or generator writes a holder record, and removes it once that output is off. A record beside a
free lock therefore means that its holder ended with the output on. The records only exclude and notify other
processes: the watchdog does not depend on them to turn outputs off.
"""

import json
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, replace

from labrc_drivers.errors import InstrumentError
from labrc_drivers.locks import InstrumentLock, lock_directory, read_shared, remove_shared, write_shared

_POLL_INTERVAL_S = 0.05
_WATCHDOG_START_TIMEOUT_S = 3.0  # a watchdog that has not acquired the lock by then has failed
_WATCHDOG_FINISH_TIMEOUT_S = 60.0
_LIVENESS_TIMEOUT_S = 0.1  # short, because `labrc off` tests the lock before it turns outputs off

# Claim name -> the last stop in this process. It outlives a stop record that was deleted or could not be written.
_local_stop_records: dict[str, str] = {}


@dataclass(frozen=True)
class Holder:
    """The holder record. Its field names are the keys of the `.holder` file."""

    token: str  # unique to one opening of a rig
    program: str  # the program's name and process ID, for messages
    is_watched: bool
    has_ended: bool = False  # true while its watchdog holds the lock


class Claim:
    def __init__(self, address: str) -> None:
        self.address = address
        self._lock = InstrumentLock(address)
        self.name = self._lock.name
        self._holder: Holder | None = None
        self._holder_path = self._lock.path.with_suffix(".holder")
        self._report_path = self._lock.path.with_suffix(".word")
        self._stop_path = self._lock.path.with_suffix(".halt")

    def acquire(self, wait_for_watchdog: bool = True) -> None:
        """Acquire the lock, or raise InstrumentError if the instrument is in use.

        With `wait_for_watchdog`, first wait for the watchdog of a holder that ended with its output on.
        """
        start_s = time.monotonic() - (0 if wait_for_watchdog else _WATCHDOG_START_TIMEOUT_S)
        while not self._try_acquire(elapsed_s=time.monotonic() - start_s):
            time.sleep(_POLL_INTERVAL_S)

    def write_holder(self, holder: Holder) -> None:
        with self._lock_directory():
            self._write_holder(holder)
        self._holder = holder

    def release(self, is_safe: bool, report: str = "") -> None:
        """Release the lock. Remove the holder record if `is_safe`, and store `report` for the next command."""
        try:
            with self._lock_directory():
                if self._lock.try_acquire():  # false if another process took the lock after its file was deleted
                    if is_safe:
                        # Remove the holder record first, to free space for the report on a full disk.
                        remove_shared(self._holder_path)
                    if report:
                        write_shared(self._report_path, report)
                self._lock.release()
        finally:
            self._lock.release(remove_file=False)

    @property
    def is_intact(self) -> bool:
        """Whether the files of an acquired claim still exist. systemd and macOS delete old files in /tmp."""
        return self._lock.is_held and (self._holder is None or self._holder_path.exists())

    def restore(self) -> Holder | None:
        """Create the files of an acquired claim again. Return the other holder, if one has taken the instrument."""
        with self._lock_directory():
            if not self._lock.try_acquire():
                return self._read_holder()
            if self._holder:
                self._write_holder(self._holder)
            return None

    def get_live_holder(self) -> Holder | None:
        """Return the recorded holder unless its lock is free. If the lock test times out, assume that it is held."""
        holder = self._read_holder()
        if holder is None or holder.has_ended:
            return None
        with suppress(InstrumentError), lock_directory(self._lock.path.parent, _LIVENESS_TIMEOUT_S):
            if self._lock.try_acquire():
                self._lock.release()
                return None
        return holder

    def take_over(self, ended_holder: Holder) -> Holder | None:
        """Acquire the lock for the watchdog of `ended_holder`. If it is held, return the recorded holder instead."""
        with self._lock_directory():
            if not self._lock.try_acquire():
                return self._read_holder()
            with suppress(OSError):
                self._write_holder(replace(ended_holder, has_ended=True))
            return None

    def clear_if_abandoned(self) -> None:
        """Remove the record of a holder that has ended. Call it only once the output is known to be off."""
        with self._lock_directory():
            if self._lock.try_acquire():
                remove_shared(self._holder_path)
                self._lock.release()

    def pop_report(self) -> str:
        """Return and delete the watchdog's report, or return an empty string if there is none."""
        report = read_shared(self._report_path)
        remove_shared(self._report_path)
        return report

    def describe_unsafe_exit(self) -> str:
        """After `acquire`, describe a holder whose watchdog did not finish, or return an empty string."""
        holder = self._read_holder()
        if holder is None or not holder.is_watched:
            return ""
        return f"{holder.program} ended without turning {self.address} off, and so did its watchdog: it may still be on"

    def record_stop(self, cause: str) -> None:
        """Record a stop, which lasts until the instrument is opened again."""
        _local_stop_records[self.name] = json.dumps({"cause": cause, "time_s": time.time()})
        with suppress(OSError):
            write_shared(self._stop_path, _local_stop_records[self.name])

    def clear_stop(self) -> None:
        _local_stop_records.pop(self.name, None)
        remove_shared(self._stop_path)

    def get_stop_cause(self, since_s: float = 0.0) -> str:
        """Return the cause of a stop recorded after the Unix time `since_s`, or an empty string."""
        try:
            stop_record = json.loads(read_shared(self._stop_path) or _local_stop_records.get(self.name, ""))
        except ValueError:
            return ""
        return stop_record["cause"] if stop_record["time_s"] > since_s else ""

    def _try_acquire(self, elapsed_s: float) -> bool:
        with self._lock_directory():
            holder = self._read_holder()
            if self._lock.try_acquire():
                if holder is None or not holder.is_watched or elapsed_s >= _WATCHDOG_START_TIMEOUT_S:
                    return True
                self._lock.release()
                return False
        if holder is not None and holder.has_ended and elapsed_s < _WATCHDOG_FINISH_TIMEOUT_S:
            return False
        program = f" ({holder.program})" if holder else ""
        raise InstrumentError(
            f"{self.address} is in use by another labrc process, or twice in this one{program}: wait for it to finish"
        )

    def _lock_directory(self) -> AbstractContextManager[None]:
        return lock_directory(self._lock.path.parent)

    def _write_holder(self, holder: Holder) -> None:
        write_shared(self._holder_path, json.dumps(asdict(holder)))

    def _read_holder(self) -> Holder | None:
        try:
            return Holder(**json.loads(read_shared(self._holder_path)))
        except ValueError, TypeError:
            return None
