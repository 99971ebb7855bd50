"""A context manager for the connection to one instrument."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from labrc_drivers.clock import Clock, SystemClock
from labrc_drivers.registry import get_driver_class
from labrc_drivers.roles import Config


@contextmanager
def connect_instrument(role: str, config: Config, clock: Clock | None = None) -> Iterator[Any]:
    """Connect the driver of `config` and yield it. This changes no output and takes no lock: see `safety.claim`."""
    with closing(get_driver_class(role, config.driver)(config, clock or SystemClock())) as instrument:
        instrument.connect()
        yield instrument
