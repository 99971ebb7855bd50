"""Thorlabs OSW22 fibre switch. Its protocol is not SCPI, and it reports no errors."""

from labrc_sim.instruments.device import Device
from labrc_sim.optics.plant import Plant

_SWITCHING_TIME_S = 0.005


class OSW22(Device):
    driver = "osw22"
    is_serial = True

    def __init__(self, plant: Plant) -> None:
        super().__init__(plant)
        self.terminator = b"\r\n"
        self._reported_state = plant.switch_state
        self._completion_time_s = 0.0

    def execute_message(self, message: str, payload: bytes | None) -> str | None:
        if self.clock.now() >= self._completion_time_s:
            self._reported_state = self.plant.switch_state
        if message in ("S 1", "S 2"):
            self.plant.switch_state = int(message[-1])
            self._completion_time_s = self.clock.now() + _SWITCHING_TIME_S
        # No manual confirms the format of the replies to I? and T?.
        reply_by_query = {
            "S?": str(self._reported_state),
            "I?": f"OSW22-1310E {self.plant.bench.serial} V1.0",
            "T?": "2",
        }
        return reply_by_query.get(message)
