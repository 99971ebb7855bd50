"""The `Rig`, which groups the connected instruments and keeps their outputs safe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from labrc_drivers.clock import Clock, SystemClock
from labrc_drivers.errors import InputError, InstrumentError
from labrc_drivers.knobs import Knob, Meter
from labrc_drivers.light import AttenuatedLight, LaserLight, Light, ManualLight
from labrc_drivers.opened_rigs import record_opened_rig
from labrc_drivers.rig_file import RigFile
from labrc_drivers.roles import Attenuator, BiasSource, Digitizer, Generator, Instrument, Laser, Switch
from labrc_drivers.safety.guard import GuardedProxy
from labrc_drivers.safety.outputs import NON_LASER_OUTPUT_ROLES, OUTPUT_ROLES, raise_failures
from labrc_drivers.safety.ownership import Ownership

_UNMANAGED_LASER_NOTE = "The laser is not in the rig file, so labrc has not turned it off."


def is_simulated(identities: dict[str, str]) -> bool:
    """Return whether any of `identities` is an emulator's. It only labels results, and changes no behaviour."""
    return any("EMULATED" in identity for identity in identities.values())


class _ReferenceToken:
    """An object that a rig and its instruments refer to. When it is garbage-collected, the rig closes itself."""


class Rig:
    """Connects on construction, changing no output. Closing it, or leaving its `with` block, turns outputs off.

    The caller must close the rig. A closed rig raises `StoppedError` for every call. A stopped rig allows only turning
    off and reading. docs/rig.md describes the safety rules.

    It has an `awg` and a `digitizer`. Accessing a `laser`, `attenuator`, `bias` or `switch` that the rig file lacks
    raises `InputError`. `knobs` and `meters` map the rig file's names to their objects.

    Parameters
    ----------
    file
        A rig file, or its path.
    clock
        Only for emulated instruments. With a simulated clock they end with this process, so no watchdog is
        started.

    Examples
    --------
    >>> from labrc_sim import VirtualBench
    >>> with VirtualBench() as bench, Rig(RigFile.parse(bench.rig()), bench.clock) as rig:
    ...     rig.laser.ramp_to(5)
    >>> bench.plant.power_mw
    0.0
    """

    def __init__(self, file: RigFile | str | Path, clock: Clock | None = None) -> None:
        self.file = file if isinstance(file, RigFile) else RigFile.load(file)
        self.clock: Clock = clock or SystemClock()
        self._reference_token = _ReferenceToken()
        self._context_stack = ExitStack()
        is_in_process = getattr(self.clock, "is_in_process", False)
        self._ownership = Ownership(self.file, self.clock, self._reference_token, is_watched=not is_in_process)
        self.instruments: dict[str, Instrument] = {
            role: self._create_guarded_instrument(role) for role in self.file.tables
        }
        self.awg: Generator = self._get_instrument("awg")
        self.digitizer: Digitizer = self._get_instrument("digitizer")
        self.light = self._create_light()
        try:
            self.knobs: dict[str, Knob] = {name: self._create_guarded_knob(name) for name in self.file.knobs}
            self.meters = {name: Meter(config) for name, config in self.file.meters.items()}
            record_opened_rig(self.file)
        except BaseException:
            self.release()
            raise

    @property
    def laser(self) -> Laser:
        return self._get_instrument("laser")

    @property
    def attenuator(self) -> Attenuator:
        return self._get_instrument("attenuator")

    @property
    def bias(self) -> BiasSource:
        return self._get_instrument("bias")

    @property
    def switch(self) -> Switch:
        return self._get_instrument("switch")

    def controls_role(self, role: str) -> bool:
        """Return whether labrc controls the instrument of `role`: it is in the rig file, and is not `manual`."""
        return role in self.instruments and not getattr(self.instruments[role], "is_manual", False)

    @property
    def turn_off_count(self) -> int:
        """The number of times that the outputs were turned off. Each invalidates the generator's waveform."""
        return self._ownership.turn_off_count

    @property
    def identities(self) -> dict[str, str]:
        return {role: instrument.identity for role, instrument in self.instruments.items()}

    @property
    def simulated(self) -> bool:
        return is_simulated(self.identities)

    def check_running(self) -> None:
        """Raise StoppedError if the rig has been stopped or closed."""
        self._ownership.latch.check_running()

    def make_safe(self, roles: tuple[str, ...] = OUTPUT_ROLES) -> None:
        """Turn the outputs of `roles` off. A failure of one does not prevent turning off the others."""
        self._ownership.latch.raise_if_closed()
        raise_failures(self._ownership.turn_off(roles))

    def setpoints(self) -> dict[str, float]:
        """Return the commanded power, bias and switch state, and the value of each knob."""
        setpoints_by_name = {name: knob.read_value() for name, knob in self.knobs.items()}
        setpoints_by_name["power_mw"] = self.light.commanded_mw if self.light.is_settable else None
        setpoints_by_name["bias_v"] = self.bias.commanded_v if "bias" in self.instruments else None
        setpoints_by_name["switch_state"] = self.switch.commanded_state if "switch" in self.instruments else None
        if "attenuator" in self.instruments:
            setpoints_by_name["attenuation_db"] = self.attenuator.commanded_db
            setpoints_by_name["laser_mw"] = self.laser.commanded_mw if self.controls_role("laser") else None
        return {name: value for name, value in setpoints_by_name.items() if value is not None}

    @contextmanager
    def mark_in_use(self) -> Iterator[None]:
        """Mark the rig as busy: in the block, Ctrl-C turns the outputs off, and reopening its instruments is refused."""
        try:
            with self._ownership.mark_in_use():
                yield
        except (InstrumentError, KeyboardInterrupt) as error:
            if "laser" not in self.instruments and _UNMANAGED_LASER_NOTE not in getattr(error, "__notes__", ()):
                error.add_note(_UNMANAGED_LASER_NOTE)
            raise

    def disable_outputs(self) -> None:
        """Turn the outputs off as `close` would, but keep the rig open.

        Code that uses a rig owned by its caller calls this when it finishes.
        """
        if not (self._ownership.latch.is_closed or self._ownership.latch.is_inherited):
            self.make_safe(NON_LASER_OUTPUT_ROLES if self._can_keep_laser_on() else OUTPUT_ROLES)

    def call_on_close(self, callback: Callable[[], object]) -> None:
        """Register `callback` to run once the outputs are off and the instruments are disconnected."""
        self._ownership.close_callbacks.callback(callback)

    def close(self, keep_warm: bool = True) -> None:
        """Turn the outputs off and disconnect.

        The laser stays on only if the rig file and `keep_warm` both allow it, and no exception is propagating.
        """
        self._ownership.close(keep_laser=keep_warm and self._can_keep_laser_on())

    def release(self) -> None:
        """Disconnect without changing any output. It is for callers that only read settings."""
        self._ownership.release()

    def __enter__(self) -> Self:
        self._context_stack.enter_context(self.mark_in_use())
        return self

    def __exit__(self, *exception: object) -> None:
        with self._context_stack:
            self.close()

    def _can_keep_laser_on(self) -> bool:
        return self._ownership.keeps_warm and sys.exception() is None

    def _get_instrument(self, role: str) -> Any:
        if role not in self.instruments:
            raise InputError(f"this rig has no {role}: its rig file has no [{role}] table")
        return self.instruments[role]

    def _create_light(self) -> Light:
        laser = self.laser if "laser" in self.instruments else None
        if "attenuator" in self.instruments:
            return AttenuatedLight(self.attenuator, laser)
        return LaserLight(self.laser) if self.controls_role("laser") else ManualLight(laser)

    def _create_guarded_knob(self, name: str) -> Any:
        guard = self._ownership.create_guard()
        return GuardedProxy(Knob(name, self.file.knobs[name], guard), guard, self._reference_token)

    def _create_guarded_instrument(self, role: str) -> Any:
        return GuardedProxy(self._ownership.instruments[role], self._ownership.guards[role], self._reference_token)
