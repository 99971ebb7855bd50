"""The resources of an open rig: its claims, its connections and its watchdog, and turning its outputs off."""

import atexit
import os
import sys
import threading
import uuid
import warnings
import weakref
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import cast

from labrc_drivers.clock import Clock
from labrc_drivers.connection import connect_instrument
from labrc_drivers.errors import InstrumentError, LabrcError, WatchdogWarning
from labrc_drivers.locks import get_lock_directory, lock_directory
from labrc_drivers.registry import get_driver_class
from labrc_drivers.rig_file import RigFile
from labrc_drivers.roles import Attenuator, Generator, Instrument, Laser
from labrc_drivers.safety.claim import Claim, Holder
from labrc_drivers.safety.guard import Guard
from labrc_drivers.safety.latch import STOPPED_BY_REQUEST, Latch
from labrc_drivers.safety.outputs import NON_LASER_OUTPUT_ROLES, OUTPUT_ROLES, raise_failures, turn_off_each
from labrc_drivers.safety.stop_request import StopRequest
from labrc_drivers.safety.watchdog import CONNECTS_EARLY, Watchdog
from labrc_drivers.signals import defer_signals, install_termination_handlers, termination_hooks

_CLOSED_MESSAGE = "this rig has been closed: open it again"
_REOPENED_MESSAGE = "this rig was closed when its instruments were opened again: use the newer one"
_POLL_INTERVAL_S = 0.05

_open_rigs: list[Ownership] = []


class Ownership:
    """One opening of a rig. It ends at `close`, `release` or program exit, or when `reference_token` is collected."""

    def __init__(self, file: RigFile, clock: Clock, reference_token: object, is_watched: bool) -> None:
        program_description = f"{Path(sys.argv[0]).name or 'Python'} (process {os.getpid()})"
        self._holder = Holder(uuid.uuid4().hex, program_description, is_watched)
        self._request = StopRequest(self._holder.token)
        self._claims: dict[str, Claim] = {}
        self.latch = Latch(self._get_external_stop_cause)
        self._clock = clock
        self.guards = {role: self.create_guard() for role in file.tables}
        self.turn_off_count = 0
        self.instruments: dict[str, Instrument] = {}
        self.close_callbacks = ExitStack()
        self._file = file
        self._connections: dict[str, ExitStack] = {}
        self._watchdog: Watchdog | None = None
        self._use_tokens: list[object] = []
        self._shutdown_lock = threading.RLock()  # held while outputs are turned off or the rig is released
        self._claims_lock = threading.Lock()  # separate, so that turning off never waits for the lock directory
        self._is_released = threading.Event()
        self._is_turn_off_pending = False
        try:
            self._open()
            _open_rigs.append(self)
            atexit.register(self.close)
            threading.Thread(
                target=self._monitor_rig, args=[weakref.ref(reference_token)], name="labrc rig", daemon=True
            ).start()
            threading.Thread(target=self._maintain_claims, name="labrc locks", daemon=True).start()
        except BaseException:
            self.release()
            raise
        install_termination_handlers()

    @property
    def keeps_warm(self) -> bool:
        return "laser" in self.instruments and self._laser.config.keep_warm

    def create_guard(self) -> Guard:
        return Guard(self.latch, self._clock, self.stop, self._handle_interrupt)

    @contextmanager
    def mark_in_use(self) -> Iterator[None]:
        self.latch.raise_if_closed()
        use_token = object()
        self._use_tokens.append(use_token)
        try:
            yield
        except KeyboardInterrupt:
            self._handle_interrupt()
            raise
        finally:
            self._use_tokens.remove(use_token)

    def turn_off(self, roles: Iterable[str]) -> dict[str, str]:
        """Turn the outputs of `roles` off. Return an error message for each role that failed."""
        with self._shutdown_lock:
            self.turn_off_count += 1
            present_roles = [role for role in roles if role in self._file.tables]
            return {} if self._is_released.is_set() else turn_off_each(present_roles, self._turn_off)

    def stop(self, cause: str) -> None:
        """Set the latch with `cause`, and turn the outputs off. `close` retries any that fail, and reports them."""
        self.latch.stop(cause)
        self.turn_off(OUTPUT_ROLES)
        if self._holder.is_watched and "awg" in self._claims:
            self._claims["awg"].record_stop(cause)

    def schedule_stop(self, cause: str) -> None:
        """Set the latch and let the monitor thread turn the outputs off.

        A signal handler may interrupt an exchange, so it must call this method instead of `stop`.
        """
        self.latch.stop(cause)
        self._is_turn_off_pending = True

    def close(self, keep_laser: bool = False, cause: str = _CLOSED_MESSAGE) -> None:
        if self.latch.is_inherited:
            return
        self.latch.close(cause)
        with defer_signals(), self._shutdown_lock:
            failures = self.turn_off(NON_LASER_OUTPUT_ROLES if keep_laser else OUTPUT_ROLES)
            if keep_laser and (failures or self.latch.is_stopped):
                failures = self.turn_off(["laser"]) | failures
            self.release(unsafe_roles=failures)
            raise_failures(failures)

    def release(self, unsafe_roles: Collection[str] = ()) -> None:
        """Disconnect without changing any output. The watchdog turns off those in `unsafe_roles`."""
        if self.latch.is_inherited:
            return
        self.latch.close(_CLOSED_MESSAGE)
        with defer_signals(), self._shutdown_lock, self.close_callbacks:
            if self._is_released.is_set():
                return
            self._is_released.set()
            atexit.unregister(self.close)
            with suppress(ValueError):
                _open_rigs.remove(self)
            for role, connection in self._connections.items():
                with suppress(LabrcError), self.guards[role].acquire_for_shutdown():
                    connection.close()
            if self._watchdog:
                self._watchdog.close(safe_roles=[role for role in OUTPUT_ROLES if role not in unsafe_roles])
            with self._claims_lock:
                for role, claim in self._claims.items():
                    with suppress(LabrcError):
                        claim.release(is_safe=not (self._watchdog and role in unsafe_roles))
                self._request.remove_files()

    def _handle_interrupt(self) -> None:
        """Turn the outputs off on Ctrl-C. A notebook kernel keeps running, so no exit handler is called."""
        if not self.latch.is_inherited:
            raise_failures(self.turn_off(OUTPUT_ROLES))

    def _open(self) -> None:
        tables = self._file.tables
        exclusive_roles = [
            role for role, config in tables.items() if get_driver_class(role, config.driver).is_exclusive
        ]
        claims = {role: Claim(tables[role].address) for role in exclusive_roles}
        _close_idle_rigs({claim.name for claim in claims.values()})
        failures = {}
        for role, claim in claims.items():
            try:
                self._acquire_claim(role, claim)
            except InstrumentError as error:
                failures[role] = error
        if not failures:
            with lock_directory(get_lock_directory()):
                self._request.reserve_files()
            if not CONNECTS_EARLY:
                self._start_watchdog()  # the watchdog starts while the instruments connect
        for role in [role for role in tables if role not in failures]:
            connection = ExitStack()
            self._connections[role] = connection
            try:
                self.instruments[role] = connection.enter_context(
                    connect_instrument(role, tables[role], self.guards[role])
                )
            except InstrumentError as error:
                failures[role] = error
        if failures:
            raise InstrumentError("\n".join(f"[{role}] {failures[role]}" for role in tables if role in failures))
        if CONNECTS_EARLY:
            # Start after connecting, so that the owner is the client of any single-client instrument.
            self._start_watchdog()
        if self._watchdog:
            self._watchdog.wait_until_ready()

    def _start_watchdog(self) -> None:
        if self._holder.is_watched:
            output_configs = {role: self._file.tables[role] for role in OUTPUT_ROLES if role in self._file.tables}
            self._watchdog = Watchdog(output_configs, self._holder, self.stop)

    def _get_external_stop_cause(self) -> str:
        """Return why another process has stopped this rig, or an empty string.

        `labrc off` sends no request while the holder record is missing, but it always records the stop.
        """
        if self._request.is_pending():
            return STOPPED_BY_REQUEST
        return self._claims["awg"].get_stop_cause() if "awg" in self._claims else ""

    def _maintain_claims(self) -> None:
        """Create the claims' files again whenever they are deleted. Stop the rig if it lost a claim meanwhile."""
        handled_stop_cause = ""
        while not self._is_released.wait(_POLL_INTERVAL_S):
            stop_cause = ""
            with self._claims_lock, suppress(LabrcError, OSError):  # on a full disk, the next poll tries again
                if self._is_released.is_set() or all(claim.is_intact for claim in self._claims.values()):
                    continue
                stop_cause = self._get_external_stop_cause()
                for claim in self._claims.values():
                    if other_holder := claim.restore():
                        stop_cause = f"{other_holder.program} opened {claim.address} after its lock file was deleted"
                self._request.reserve_files()
            if stop_cause and stop_cause != handled_stop_cause:
                handled_stop_cause = stop_cause
                self.schedule_stop(stop_cause)

    def _acquire_claim(self, role: str, claim: Claim) -> None:
        # For an in-process emulator, existing records belong to an earlier emulator that had the same port.
        is_external = self._holder.is_watched
        claim.acquire(wait_for_watchdog=is_external)
        self._claims[role] = claim
        if role in OUTPUT_ROLES:
            report = claim.pop_report() or claim.describe_unsafe_exit()
            claim.write_holder(self._holder)
            claim.clear_stop()
            if report and is_external:
                warnings.warn(report, WatchdogWarning, stacklevel=1)

    def _turn_off(self, role: str) -> None:
        with self.guards[role].acquire_for_shutdown():
            if role != "laser":
                cast(Attenuator | Generator, self.instruments[role]).off()
                return
            if self.latch.is_closed or self.latch.is_stopped:
                self._laser.is_commanded_on = False  # skip the trip check, which delays the shutdown
            self._laser.off()

    @property
    def _laser(self) -> Laser:
        return cast(Laser, self.instruments["laser"])

    def _monitor_rig(self, reference_token: weakref.ref[object]) -> None:
        """Poll for stop requests and garbage collection.

        This method runs in its own thread, so it also polls while the program is idle.
        """
        while not self._is_released.wait(_POLL_INTERVAL_S):
            try:
                if self._request.is_pending():
                    self._handle_stop_request()
                if self._is_turn_off_pending:
                    self._is_turn_off_pending = False
                    raise_failures(self.turn_off(OUTPUT_ROLES))
                if reference_token() is None:
                    self.close()
            except (LabrcError, OSError) as error:
                warnings.warn(str(error), WatchdogWarning, stacklevel=1)

    def _handle_stop_request(self) -> None:
        self.latch.stop(STOPPED_BY_REQUEST)
        with self._shutdown_lock:
            if self._is_released.is_set():
                return
            self._request.accept()
            # `labrc off` prompts at its own terminal for a manual laser, which has no claim.
            claimed_roles = [role for role in OUTPUT_ROLES if role in self._claims]
            failures = self.turn_off(claimed_roles)
            self._request.write_reply(self._claims[role].name for role in claimed_roles if role not in failures)

    def close_if_idle(self, claim_names: set[str]) -> None:
        """Close this rig if it holds any of `claim_names` and no `with` block or run is using it."""
        if not self._use_tokens and claim_names & {claim.name for claim in self._claims.values()}:
            self.close(keep_laser=self.keeps_warm, cause=_REOPENED_MESSAGE)


def _close_idle_rigs(claim_names: set[str]) -> None:
    """Close idle rigs that hold `claim_names`.

    A rerun notebook cell opens its rig while the old one is still referenced.
    """
    for ownership in list(_open_rigs):
        ownership.close_if_idle(claim_names)


def _stop_open_rigs() -> None:
    """Stop every open rig.

    Unwinding may never close one: a notebook catches SystemExit, and Python waits for threads.
    """
    for ownership in list(_open_rigs):
        ownership.schedule_stop("the program was asked to terminate")


termination_hooks.append(_stop_open_rigs)
