"""Thorlabs OSW12 and OSW22 fibre switches, tested only against an emulator."""

from labrc_drivers.errors import InstrumentError
from labrc_drivers.links.serial_port import SerialLink
from labrc_drivers.roles import Switch
from labrc_drivers.text_instrument import TextInstrument


class OSW22(TextInstrument, Switch):
    identity_query = "I?"

    def create_link(self) -> SerialLink:
        return SerialLink(self.name, self.config.address, self.config.timeout_s, baudrate=115200)

    def state(self) -> int:
        reply = self.ask("S?")
        if reply not in ("1", "2"):
            raise InstrumentError(f"{self.name} answered 'S?' with {reply!r}, not 1 or 2")
        return int(reply)

    def _set_state(self, state: int) -> None:
        # The controller sends no acknowledgement, so a query verifies that the link delivered the command.
        self.retry(lambda: self.link.write(f"S {state}") or self.link.query("S?"))
