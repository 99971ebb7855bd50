"""Steps that several routines share: opening the loop, and reducing the power of a chaotic loop."""

from collections.abc import Iterator

from labrc_drivers import Rig

_MAX_POWER_HALVINGS = 4


def get_open_state(closed_state: int) -> int:
    """Return the switch state, 1 or 2, that opens the loop."""
    return 3 - closed_state


def iterate_halved_powers_mw(rig: Rig, initial_mw: float, min_mw: float | None = None) -> Iterator[float]:
    """Yield `initial_mw`, and then halve it for as long as it is at least `min_mw` and within the rig's power range.

    By default, `min_mw` allows _MAX_POWER_HALVINGS halvings.
    """
    min_mw = max(min_mw or initial_mw / 2**_MAX_POWER_HALVINGS, rig.light.get_power_range_mw()[0])
    power_mw = initial_mw
    yield power_mw
    while (power_mw := power_mw / 2) >= min_mw > 0:
        yield power_mw


def set_power_if_changed(rig: Rig, power_mw: float) -> None:
    if power_mw != rig.light.commanded_mw:
        rig.light.ramp_to(power_mw)
