"""The implementation of `labrc off`."""

import time
import warnings
from contextlib import suppress
from pathlib import Path

from labrc_drivers.clock import SystemClock, wait_until
from labrc_drivers.connection import connect_instrument
from labrc_drivers.errors import LabrcError, StoppedError, WatchdogWarning
from labrc_drivers.rig_file import RigFile
from labrc_drivers.roles import Config
from labrc_drivers.safety.claim import Claim
from labrc_drivers.safety.latch import STOPPED_BY_REQUEST
from labrc_drivers.safety.outputs import OUTPUT_ROLES, raise_failures, turn_off_each
from labrc_drivers.safety.stop_request import StopRequest
from labrc_drivers.signals import defer_signals

_HOLDER_REPLY_TIMEOUT_S = 0.5
_HOLDER_FINAL_TIMEOUT_S = 10.0


def turn_off(path: str | Path) -> list[str]:
    """Turn a rig file's laser, attenuator and generator off, even if they are in use or other tables are invalid.

    A process that holds the rig is signalled first: only it can access a USB instrument, and it must not turn anything on
    again. Its job ends with `StoppedError`.

    Parameters
    ----------
    path
        The rig file.

    Returns
    -------
    The roles that were turned off: those of the three that the rig file defines.

    Raises
    ------
    UnsafeStateError
        If any output could not be turned off.

    Examples
    --------
    >>> turn_off("lab.toml")  # doctest: +SKIP
    """
    with defer_signals():
        requests = _HolderRequests()
        roles = [role for role in OUTPUT_ROLES if _may_have_role(path, role)]
        for role in roles:
            with suppress(LabrcError, OSError):  # a failed request must not prevent turning off directly
                requests.send_request(role, _load_config(path, role))
        failures = turn_off_each(roles, lambda role: _turn_off(role, _load_config(path, role), requests))
        with suppress(LabrcError, OSError):
            requests.clean_up([role for role in roles if role not in failures])
        raise_failures(failures)
    for report in requests.reports:
        warnings.warn(report, WatchdogWarning, stacklevel=2)
    return roles


def _may_have_role(path: str | Path, role: str) -> bool:
    """Return whether `path` may define `role`. An unreadable file is assumed to have a laser and no attenuator."""
    try:
        return role in RigFile.load(path, roles=(role,)).tables
    except LabrcError as error:
        return role != "attenuator" or "attenuator" in str(error).removeprefix(f"rig file {path}")


def refuse_if_stopped(path: str | Path) -> None:
    """Raise StoppedError if the rig at `path` was stopped since this process started.

    Code that opens a rig implicitly calls it, because opening would clear the stop.
    """
    import psutil

    cause = Claim(_load_config(path, "awg").address).get_stop_cause(psutil.Process().create_time())
    if cause:
        raise StoppedError(f"{cause}. It stays off until you open it again: labrc.open_rig({str(path)!r}).close()")


def _load_config(path: str | Path, role: str) -> Config:
    return RigFile.load(path, roles=(role,)).tables[role]


def _turn_off(role: str, config: Config, requests: _HolderRequests) -> None:
    if requests.wait_for_confirmation(role, _HOLDER_REPLY_TIMEOUT_S):
        return
    try:
        _turn_off_directly(role, config)
    except LabrcError:
        if not requests.was_requested(role):
            raise
        if not requests.wait_for_confirmation(role, _HOLDER_FINAL_TIMEOUT_S):
            _turn_off_directly(role, config)  # the holder may have disconnected by now


def _turn_off_directly(role: str, config: Config) -> None:
    with connect_instrument(role, config) as instrument:
        instrument.off()


class _HolderRequests:
    """The stop requests sent to the processes that hold the outputs, of which there is usually at most one."""

    def __init__(self) -> None:
        self.reports: list[str] = []
        self._claims: dict[str, Claim] = {}
        self._tokens: dict[str, str] = {}
        self._request_time_s = time.monotonic()

    def send_request(self, role: str, config: Config) -> None:
        claim = Claim(config.address)
        self._claims[role] = claim
        if role == "awg":  # every rig has a generator
            claim.record_stop(STOPPED_BY_REQUEST)
        holder = claim.get_live_holder()
        if holder:
            if holder.token not in self._tokens.values():
                StopRequest(holder.token).send()
                self._request_time_s = time.monotonic()
            self._tokens[role] = holder.token

    def was_requested(self, role: str) -> bool:
        return role in self._tokens

    def wait_for_confirmation(self, role: str, timeout_s: float) -> bool:
        """Return whether the holder confirms `role` as off.

        Wait until `timeout_s` after the request, or until the holder exits.
        """
        if not self.was_requested(role):
            return False
        request = StopRequest(self._tokens[role])
        remaining_s = self._request_time_s + timeout_s - time.monotonic()
        with suppress(LabrcError):
            wait_until(
                SystemClock(), lambda: request.read_reply() is not None or self._has_holder_exited(role), remaining_s
            )
        return self._claims[role].name in (request.read_reply() or ())

    def clean_up(self, disabled_roles: list[str]) -> None:
        for role, token in self._tokens.items():
            if self._has_holder_exited(role):
                StopRequest(token).remove_files()
        for role in disabled_roles:
            claim = self._claims.get(role)
            if claim:
                claim.clear_if_abandoned()
                report = claim.pop_report()
                if report:
                    self.reports.append(report)

    def _has_holder_exited(self, role: str) -> bool:
        holder = self._claims[role].get_live_holder()
        return holder is None or holder.token != self._tokens[role]
