"""The configuration and methods that all roles share."""

from abc import abstractmethod
from typing import Protocol

from pydantic import BaseModel, ConfigDict, Field

from labrc_drivers.clock import Clock
from labrc_drivers.errors import InstrumentError


class Config(BaseModel):
    """One table of a rig file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True, defer_build=True)

    driver: str
    address: str = Field(min_length=1)
    timeout_s: float = Field(5.0, gt=0, le=600)
    visa_library: str = ""


class Instrument(Protocol):
    """The base protocol. A driver is constructed as `Driver(config, clock)`, and does no I/O until `connect`."""

    clock: Clock
    identity: str

    @abstractmethod
    def connect(self) -> None:
        """Open the link and set `identity`, changing no output."""

    @abstractmethod
    def close(self) -> None:
        """Close the link, changing no output."""

    def get_problems(self) -> list[str]:
        """Return the conditions that would prevent a run, each with its remedy. This changes no setting."""
        return []

    def get_notes(self) -> list[str]:
        """Return informational messages about the instrument's state. This changes no setting."""
        return []

    def raise_problems(self) -> None:
        problems = self.get_problems()
        if problems:
            raise InstrumentError(f"{type(self).__name__}: {'; '.join(problems)}")
