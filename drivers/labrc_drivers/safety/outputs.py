"""The outputs that must never be left on: laser, attenuator and generator."""

from collections.abc import Callable, Collection, Iterable

from labrc_drivers.errors import UnsafeStateError, format_turn_off_failure
from labrc_drivers.signals import defer_signals

OUTPUT_ROLES = ("laser", "attenuator", "awg")  # in the order in which they are turned off
NON_LASER_OUTPUT_ROLES = OUTPUT_ROLES[1:]


def turn_off_each(roles: Iterable[str], turn_off: Callable[[str], None]) -> dict[str, str]:
    """Call `turn_off` for each of `roles`, even if one fails. Return an error message for each role that failed."""
    failures = {}
    with defer_signals():
        for role in roles:
            try:
                turn_off(role)
            except Exception as error:
                failures[role] = format_turn_off_failure(role, error)
    return failures


def raise_failures(failures: dict[str, str]) -> None:
    if failures:
        raise UnsafeStateError("\n".join(failures.values()))


def describe_disabled_outputs(roles: Collection[str]) -> str:
    """Return the message that confirms that the outputs of `roles` are off."""
    shutter_clause = ", and the attenuator's shutter is closed" if "attenuator" in roles else ""
    if "laser" in roles:
        return f"Laser and generator are off{shutter_clause}"
    return f"The generator is off{shutter_clause}. THE LASER IS NOT IN THE RIG FILE: turn it off by hand"
