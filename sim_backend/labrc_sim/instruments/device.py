"""The base class of all emulated instruments, independent of command syntax."""

from labrc_sim.optics.plant import Plant

Reply = str | memoryview  # a line of text, or the contents of a binary block


class Device:
    driver = ""  # the driver name in a rig file
    is_serial = False
    reply_time_s = 0.002
    block_digits = 9

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        self.clock = plant.clock
        self.quirks = plant.bench.quirks
        self.terminator = b"\r\n" if self.quirks.crlf_replies else b"\n"
        self.busy_until_s = 0.0

    def execute_message(self, message: str, payload: bytes | None) -> Reply | None:
        """Execute `message`, and return its reply or None.

        A binary block in `message` has been replaced by `#`, and `payload` holds its contents.
        """
        raise NotImplementedError

    def interrupt_query(self) -> None:
        """Handle a message that arrives before the client has read the whole of the previous reply."""

    def get_rig_settings(self) -> dict[str, float | int | str]:
        """Return this instrument's rig file settings: limits and datasheet values, but no measured values."""
        return {}
