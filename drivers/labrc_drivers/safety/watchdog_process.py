"""The watchdog process. It waits for its owner to end, and turns off every output that the owner did not leave safe.

Its configuration and the owner's state arrive by pipe, so a full, deleted or hung lock directory cannot stop it.
"""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from labrc_drivers.clock import SystemClock
from labrc_drivers.errors import LabrcError, format_turn_off_failure
from labrc_drivers.registry import get_driver_class, get_unwatchable_reason
from labrc_drivers.rig_file import RigFile
from labrc_drivers.roles import Config
from labrc_drivers.safety.claim import Claim, Holder
from labrc_drivers.safety.stop_request import StopRequest
from labrc_drivers.safety.watchdog import READY_MARKER

_RETRY_TIMEOUT_S = 60.0  # total retry time for an unreachable instrument
_RETRY_INTERVAL_S = 0.5
_FILE_ACCESS_TIMEOUT_S = 0.5
_LOCK_RELEASE_TIMEOUT_S = 0.1  # the operating system may close the owner's pipe before it releases the owner's locks
_LOCK_POLL_INTERVAL_S = 0.01
_IN_FLIGHT_DELAY_S = 0.2  # maximum latency of the owner's last command
_EARLY_CONNECT_TIMEOUT_S = 1.0

_JOB_LIMITATION = (
    "this program runs in a Windows job that kills all its processes together, as some editors' terminals and "
    "debuggers do. The watchdog cannot leave the job, so the editor's stop button would leave the laser on. Start the "
    "program from a separate terminal, or run `labrc off` after stopping it"
)


class _WatchedOutput:
    """One output of the rig that `holder` has opened."""

    def __init__(self, role: str, config: Config, holder: Holder) -> None:
        self.role = role
        self.unreachable_reason = get_unwatchable_reason(role, config)
        self._config = config
        self._holder = holder
        self._claim = Claim(config.address)
        self._connected_instrument: Any = None
        if not self.unreachable_reason:
            self._create_driver(config).preload()

    def connect_early(self) -> None:
        """Keep a connection to a network instrument open, if it accepts one beside the owner's."""
        if self.unreachable_reason or not self._config.address.upper().startswith("TCPIP"):
            return
        timeout_s = min(self._config.timeout_s, _EARLY_CONNECT_TIMEOUT_S)
        instrument = self._create_driver(self._config.model_copy(update={"timeout_s": timeout_s}))
        try:
            instrument.connect()
            self._connected_instrument = instrument
        except LabrcError:
            instrument.close()

    def make_safe(self, notes: list[str]) -> None:
        """Turn the output off unless it has a new owner, and store a report that ends with `notes`."""
        event_description = (
            f"{self._holder.program} left the {self.role} unattended at {time.strftime('%Y-%m-%d %H:%M:%S')}"
        )
        deadline_s = time.monotonic() + _RETRY_TIMEOUT_S
        while time.monotonic() < deadline_s and not _try_file_access(self._take_over_claim):
            if self.unreachable_reason:
                # The report replaces the holder record, so the next owner does not wait for a watchdog.
                self._release_claim(
                    True, f"{event_description}. {format_turn_off_failure(self.role, self.unreachable_reason)}"
                )
                return
            try:
                self._turn_off()
            except Exception as error:
                self._release_claim(
                    False, f"{event_description}, and its watchdog failed. {format_turn_off_failure(self.role, error)}"
                )
                time.sleep(_RETRY_INTERVAL_S)
            else:
                self._release_claim(True, ". ".join([f"{event_description}, so its watchdog turned it off", *notes]))
                return

    def _take_over_claim(self) -> Holder | None:
        """Acquire the instrument's lock if possible. Return the new owner, if another process holds it."""
        deadline_s = time.monotonic() + _LOCK_RELEASE_TIMEOUT_S
        while (holder := self._claim.take_over(self._holder)) and holder.token == self._holder.token:
            if time.monotonic() > deadline_s:
                return None
            time.sleep(_LOCK_POLL_INTERVAL_S)
        return holder

    def _release_claim(self, is_safe: bool, report: str) -> None:
        _try_file_access(lambda: self._claim.release(is_safe, report))

    def _turn_off(self) -> None:
        instrument = self._connected_instrument or self._create_driver(self._config)
        try:
            if not self._connected_instrument:
                instrument.connect()
            instrument.off()
            time.sleep(_IN_FLIGHT_DELAY_S)
            instrument.off()
        finally:
            self._connected_instrument = None
            instrument.close()

    def _create_driver(self, config: Config) -> Any:
        return get_driver_class(self.role, config.driver)(config, SystemClock())


def _try_file_access[T](action: Callable[[], T]) -> T | None:
    """Return the result of `action`, or None if it fails or takes longer than _FILE_ACCESS_TIMEOUT_S."""
    return_values: list[T] = []

    def run_action() -> None:
        with suppress(Exception):
            return_values.append(action())

    thread = threading.Thread(target=run_action, daemon=True)
    thread.start()
    thread.join(_FILE_ACCESS_TIMEOUT_S)
    return return_values[0] if return_values else None


def _ignore_signals() -> None:
    """Ignore the signals that a shutdown or `pkill python` sends to the owner and the watchdog alike."""
    for signal_name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
        if hasattr(signal, signal_name):
            signal.signal(getattr(signal, signal_name), signal.SIG_IGN)


def main() -> None:
    _ignore_signals()
    pipe = open(sys.stdin.fileno(), "rb", buffering=0, closefd=False)  # noqa: SIM115  (read until the process exits)
    configuration = json.loads(pipe.readline())
    holder = Holder(**configuration["holder"])
    configs = RigFile.parse(configuration["tables"], roles=tuple(configuration["tables"])).tables
    outputs = [_WatchedOutput(role, config, holder) for role, config in configs.items()]
    if configuration["connect_early"]:
        for output in outputs:
            output.connect_early()

    owner_messages: SimpleQueue[bytes] = SimpleQueue()
    has_finished = threading.Event()
    limitations: list[str] = []
    if sys.platform == "win32":
        from labrc_drivers.safety import windows

        def handle_session_end() -> None:
            owner_messages.put(b"")
            has_finished.wait()

        windows.register_session_end_handler(handle_session_end)
        if windows.is_in_kill_on_close_job():
            limitations.append(_JOB_LIMITATION)

    def read_owner_message() -> None:
        try:
            owner_messages.put(pipe.readline())
        except OSError:
            owner_messages.put(b"")

    threading.Thread(target=read_owner_message, daemon=True).start()
    with suppress(OSError):
        os.write(sys.stdout.fileno(), READY_MARKER + json.dumps(limitations).encode() + b"\n")

    message = owner_messages.get()
    safe_roles = json.loads(message) if message.endswith(b"\n") else []
    unsafe_outputs = [output for output in outputs if output.role not in safe_roles]
    notes = [
        format_turn_off_failure(output.role, output.unreachable_reason)
        for output in outputs
        if output.unreachable_reason
    ]
    with ThreadPoolExecutor() as pool:  # in parallel, so that an instrument that does not answer delays no other
        for output in unsafe_outputs:
            pool.submit(output.make_safe, notes)
    _try_file_access(StopRequest(holder.token).remove_files)
    has_finished.set()


if __name__ == "__main__":
    main()
