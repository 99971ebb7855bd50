"""Base classes for drivers of line-based text protocols and of SCPI."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from labrc_drivers.clock import Clock
from labrc_drivers.driver import Driver
from labrc_drivers.errors import InstrumentError, LinkError
from labrc_drivers.links.link import Link
from labrc_drivers.links.visa import VisaLink

_MAX_ATTEMPT_COUNT = 3
_MAX_ERROR_COUNT = 40


class TextInstrument(Driver):
    identity_query = "*IDN?"
    models: Sequence[str] = ()  # `model` must contain one of these; empty accepts any model

    def __init__(self, config: Any, clock: Clock) -> None:
        super().__init__(config, clock)
        self.link: Any = self.create_link()

    @property
    def model(self) -> str:
        """The model field of the identity, in upper case and without spaces.

        Other fields could resemble a model name.
        """
        identity_fields = self.identity.upper().replace(" ", "").split(",")
        return identity_fields[1] if identity_fields[1:] else ""

    def create_link(self) -> Link:
        return VisaLink(self.name, self.config.address, self.config.timeout_s, self.config.visa_library)

    def preload(self) -> None:
        self.link.preload()

    def connect(self) -> None:
        self.identity = self.retry(lambda: self.link.identify(self.identity_query))
        if self.models and not any(model in self.model for model in self.models):
            raise InstrumentError(
                f"{self.config.address} is not a {self.name}: its identity is {self.identity!r}, whose second "
                f"field should have {' or '.join(self.models)} in it. "
                "Check driver and address in the rig file"
            )

    def close(self) -> None:
        self.link.close()

    def ask(self, query: str) -> str:
        return self.retry(lambda: self.link.query(query))

    def ask_number(self, query: str, extract_field: Callable[[str], str] = str) -> float:
        reply = self.ask(query)
        try:
            reply_value = float(extract_field(reply))
            if math.isfinite(reply_value):
                return reply_value
        except ValueError:
            pass
        raise InstrumentError(f"{self.name} answered {query!r} with {reply!r}, which is not a number")

    def retry[T](self, exchange: Callable[[], T]) -> T:
        """Return the result of the idempotent `exchange`, retrying on a new connection if the link fails."""
        for _ in range(_MAX_ATTEMPT_COUNT - 1):
            try:
                return exchange()
            except LinkError:
                # real time, because a link's recovery does not follow a simulated clock
                time.sleep(min(self.config.timeout_s / 5, 1.0))
        return exchange()


class ScpiInstrument(TextInstrument):
    def connect(self) -> None:
        super().connect()
        self.drain_inherited_errors()

    def drain_inherited_errors(self) -> None:
        """Empty the error queue, so that another program's errors are not attributed to the first command."""
        self._inherited_errors = self.retry(self.errors)
        if (
            len(self._inherited_errors) == _MAX_ERROR_COUNT
            and not self._inherited_errors[-1].lstrip("+-")[:1].isdigit()
        ):
            raise InstrumentError(
                f"{self.name} answers SYST:ERR? with {self._inherited_errors[-1]!r}, and not with a number first: its "
                "driver must override errors()"
            )

    def get_notes(self) -> list[str]:
        return [f"it had queued the error {error}" for error in dict.fromkeys(self._inherited_errors)]

    def command(self, *commands: str) -> None:
        """Send `commands`, and raise InstrumentError if the instrument reports an error."""

        def send_commands() -> None:
            for command in commands:
                self.link.write(command)
            self.raise_errors("; ".join(commands))

        self.retry(send_commands)

    def send_ignoring_conflict(self, command: str) -> None:
        """Send `command`, which may report error -221 and still take effect. Read the setting back afterwards."""
        errors = self.retry(lambda: self.link.write(command) or self.errors())
        if other_errors := [error for error in errors if not error.startswith("-221")]:
            raise InstrumentError(f"{self.name} refused {command!r}: {'; '.join(other_errors)}")

    def confirm(self, query: str, wanted: float, tolerance: float = 1e-6) -> float:
        """Return the reply to `query`, or raise unless it is `wanted` within the relative `tolerance`.

        Instruments clamp and round settings without reporting an error.
        """
        actual_value = self.ask_number(query)
        if abs(actual_value - wanted) > tolerance * abs(wanted):
            raise InstrumentError(f"{self.name}: {query} reads {actual_value:g} after it was set to {wanted:g}")
        return actual_value

    def turn_off(self, command: str, query: str) -> None:
        """Send `command`, and raise unless `query` then returns 0. The error queue is ignored."""
        if float(self.retry(lambda: self.link.write(command) or self.link.query(query))):
            raise InstrumentError(f"{self.name}: the output is still on after {command}")

    def raise_errors(self, operation: str) -> None:
        """Raise InstrumentError if the error queue has entries. `operation` names their cause in the message."""
        errors = self.errors()
        if errors:
            raise InstrumentError(f"{self.name} refused {operation!r}: {'; '.join(errors)}")

    def errors(self) -> list[str]:
        """Empty the error queue and return its entries."""
        errors: list[str] = []
        while len(errors) < _MAX_ERROR_COUNT:
            reply = self.link.query("SYST:ERR?")
            if reply.partition(",")[0].strip() in ("0", "+0"):
                break
            errors.append(reply)
        return errors
