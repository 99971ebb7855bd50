"""The exception classes that labrc raises for expected failures."""

from pydantic import ValidationError


class LabrcError(Exception):
    """The base class of labrc's errors. The message names the cause and, where there is one, the remedy.

    Examples
    --------
    >>> import labrc
    >>> try:
    ...     labrc.load_run("missing.h5")
    ... except labrc.LabrcError as error:
    ...     print(error)
    cannot read missing.h5: ...
    """


class InputError(LabrcError, ValueError):
    """A setting, array or file that cannot be used.

    Examples
    --------
    >>> import labrc
    >>> labrc.open_reservoir("ideal", kapa=0.5)
    Traceback (most recent call last):
    labrc_drivers.errors.InputError: kapa does not apply to the ideal backend. Did you mean kappa?
    """


class LimitError(InputError):
    """A request beyond the rig file's limits or an instrument's. Nothing was sent.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     rig.laser.ramp_to(1000)
    Traceback (most recent call last):
    labrc_drivers.errors.LimitError: ...
    """


class InstrumentError(LabrcError):
    """An instrument refused a command, or is in a state that the operator must correct.

    Examples
    --------
    >>> import labrc
    >>> try:
    ...     run = labrc.run_task("memory", "ideal")
    ... except labrc.InstrumentError as error:
    ...     print("check the rig:", error)
    """


class TransientError(InstrumentError):
    """A failure that may not recur, so the operation can be retried.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("virtual") as reservoir:
    ...     fault = reservoir.simulator.inject("dropout", times=4)  # labrc itself tries four times
    ...     try:
    ...         states = reservoir.run([0.0] * 300)
    ...     except labrc.TransientError:
    ...         print("trying again")
    ...         states = reservoir.run([0.0] * 300)
    trying again
    """


class LinkError(TransientError):
    """The connection failed, or a reply timed out or was garbled.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     try:
    ...         rig.bias.ramp_to(1.0)
    ...     except labrc.LinkError as error:
    ...         print("check the cable:", error)
    """


class RecordError(TransientError):
    """A record that is missing, short, clipped, stale or cannot be aligned.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("virtual", trim=False) as reservoir:
    ...     fault = reservoir.simulator.inject("phase_step", size=0.1)
    ...     reservoir.run([0.0] * 300)
    Traceback (most recent call last):
    labrc_drivers.errors.RecordError: φ stepped by ...
    """


class StoppedError(InstrumentError):
    """The rig was stopped, by `labrc off` or a trip of the laser, or was closed. Only opening it again undoes that.

    Examples
    --------
    >>> import labrc
    >>> rig = labrc.open_rig("virtual")
    >>> rig.close()
    >>> rig.laser.ramp_to(5)
    Traceback (most recent call last):
    labrc_drivers.errors.StoppedError: this rig has been closed: open it again
    """


class TrippedError(StoppedError):
    """A laser that was commanded on has turned off."""


class UnsafeStateError(LabrcError):
    """An output could not be turned off.

    Examples
    --------
    >>> import labrc
    >>> try:
    ...     labrc.open_rig("virtual").close()
    ... except labrc.UnsafeStateError as error:
    ...     print("go to the bench now:", error)
    """


class WatchdogWarning(UserWarning):
    """A program ended without making the rig safe, or the watchdog cannot protect this one. The message has details.

    Examples
    --------
    >>> import labrc, warnings
    >>> with warnings.catch_warnings(action="error", category=labrc.WatchdogWarning):  # to require a clean previous exit
    ...     labrc.open_rig("virtual").close()
    """


def format_turn_off_failure(role: str, cause: object) -> str:
    return f"THE {role.upper()} MAY STILL BE ON: turn it off by hand ({cause})"


def format_validation_error(error: ValidationError, prefix: str = "") -> str:
    """Return all the problems in `error` on one line, each with its key after `prefix`."""
    problems = []
    for problem in error.errors():
        key = prefix + ".".join(map(str, problem["loc"]))
        problem_message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            problems.append(f"unknown key {key}")
        elif problem["type"] == "missing":
            problems.append(f"{key} is missing")
        elif problem["loc"]:
            problems.append(f"{key} = {problem['input']!r:.40}: {problem_message[0].lower()}{problem_message[1:]}")
        else:
            problems.append(f"{prefix.rstrip('.')}: {problem_message}" if prefix else problem_message)
    return "; ".join(problems)
