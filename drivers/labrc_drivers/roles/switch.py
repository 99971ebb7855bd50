"""The fibre switch, which closes the loop (ESN) or opens it (ELM)."""

from abc import abstractmethod
from typing import Protocol

from labrc_drivers.clock import wait_until
from labrc_drivers.errors import InstrumentError, LimitError
from labrc_drivers.roles.instrument import Instrument

_MOVE_TIMEOUT_S = 3.0


class Switch(Instrument, Protocol):
    """A switch with states 1 and 2. The cabling decides which state closes the loop, and calibration measures that."""

    commanded_state: int | None = None  # the last confirmed switch state

    def move_to(self, state: int) -> None:
        if state not in (1, 2):
            raise LimitError(f"switch: there is no state {state}, only 1 and 2")
        self.commanded_state = None
        self._set_state(state)
        if not wait_until(self.clock, lambda: self.state() == state, _MOVE_TIMEOUT_S):
            raise InstrumentError(f"switch: still not in state {state} after {_MOVE_TIMEOUT_S:g} s; it may be stuck")
        self.commanded_state = state

    def has_lost_setpoint(self) -> bool:
        """Return whether the state differs from `commanded_state`, as after a reset or a power cycle."""
        return self.commanded_state is not None and self.state() != self.commanded_state

    @abstractmethod
    def state(self) -> int: ...

    @abstractmethod
    def _set_state(self, state: int) -> None: ...
