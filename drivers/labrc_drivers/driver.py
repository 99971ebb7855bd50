"""The base class of every driver."""

from typing import Any, ClassVar

from labrc_drivers.clock import Clock
from labrc_drivers.roles import Config


class Driver:
    Config: ClassVar[type[Config]] = Config  # the model of the driver's table in the rig file
    is_exclusive = True  # only one process may claim the instrument at a time
    is_manual = False
    unwatchable_reason = ""  # why another process cannot turn the output off, or empty if it can

    def __init__(self, config: Any, clock: Clock) -> None:
        self._config = config
        self.clock = clock
        self.identity = ""
        self.name = type(self).__name__

    @property
    def config(self) -> Any:
        return self._config

    def preload(self) -> None:
        """Import the libraries that `connect` needs, without contacting the instrument.

        The watchdog calls it at start-up.
        """
