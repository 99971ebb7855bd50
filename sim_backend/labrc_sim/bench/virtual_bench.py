"""A set of emulated instruments that share one plant."""

from contextlib import ExitStack
from typing import Any, Self

import tomli_w

from labrc_sim.bench.server import DeviceServer
from labrc_sim.bench.vxi11 import Vxi11Server
from labrc_sim.instruments.awg5200 import AWG5202
from labrc_sim.instruments.capture import precompile_kernels
from labrc_sim.instruments.device import Device
from labrc_sim.instruments.e3631a import E3631A
from labrc_sim.instruments.gs200 import GS200
from labrc_sim.instruments.infiniivision import InfiniiVision
from labrc_sim.instruments.itc4001 import ITC4001
from labrc_sim.instruments.keithley import Keithley2400, Keithley2450
from labrc_sim.instruments.n77xx import N7711A, N7731A, N7761A
from labrc_sim.instruments.ni_card import CardChannel
from labrc_sim.instruments.osw22 import OSW22
from labrc_sim.instruments.rigol import DHO814, DS1054Z
from labrc_sim.instruments.tektronix import MSO5
from labrc_sim.instruments.trueform import Trueform
from labrc_sim.optics.bench_config import Bench, BenchError
from labrc_sim.optics.clocks import SimulatedClock, WallClock
from labrc_sim.optics.faults import (
    DEFAULT_OPTICAL_FAULT_SIZES,
    FAULT_KINDS,
    LEFTOVER_COMMANDS,
    TRIGGER_FAULT_KINDS,
    Fault,
)
from labrc_sim.optics.plant import Plant
from labrc_sim.optics.simulated_operator import SimulatedOperator

_MODELS = {
    model.driver: model
    for model in (
        ITC4001, N7711A, N7761A, GS200, E3631A, Keithley2400, Keithley2450, Trueform, AWG5202, OSW22, N7731A,
        DHO814, DS1054Z, InfiniiVision, MSO5,
    )
}  # fmt: skip
RIG_FILE_HEADING = "# A simulated rig. These addresses last as long as its server does."


class VirtualBench:
    """Emulated instruments that listen on free loopback ports from construction until `close`.

    `clock` defaults to a `SimulatedClock`.
    """

    def __init__(self, bench: Bench | None = None, clock: WallClock | None = None, noise_seed: int = 0) -> None:
        precompile_kernels()
        self.bench = bench or Bench()
        self.clock: Any = clock or SimulatedClock()
        self.plant = Plant(self.bench, self.clock, noise_seed)
        self.operator = SimulatedOperator(self.plant)
        self.devices: dict[str, Device | CardChannel] = {}
        self.servers: dict[str, DeviceServer] = {}
        self._exit_stack = ExitStack()
        drivers_by_role = self.bench.instruments.model_dump(exclude={"ni_card"})
        if "ni" in drivers_by_role.values():
            from labrc_sim.instruments.ni_interpreter import install_emulated_card

            card = self._exit_stack.enter_context(install_emulated_card(self.plant))
        for role, driver in drivers_by_role.items():
            if driver == "ni":
                self.devices[role] = CardChannel(card, role)
            elif driver != "none":
                device = _MODELS[driver](self.plant)
                self.devices[role] = device
                is_vxi11 = self.bench.transport == "vxi11" and not device.is_serial
                self.servers[role] = (Vxi11Server if is_vxi11 else DeviceServer)(device, role)
                self._exit_stack.callback(self.servers[role].close)

    def inject(
        self,
        kind: str,
        role: str = "digitizer",
        *,
        on: str = "",
        after: int = 0,
        times: float = 1,
        seconds: float | None = None,
        size: float | None = None,
        at: float = 0.5,
    ) -> Fault:
        """Schedule a fault to occur `times` times, after skipping `after` matching events, and return it.

        `on` restricts the fault to messages that contain that text. An optical fault occurs at the fraction `at` of a
        waveform. Its `size` is in radians for a phase step, and is otherwise the fraction of the light that is lost.
        docs/testing.md describes each fault.
        """
        if kind not in FAULT_KINDS:
            raise BenchError(f"unknown fault kind={kind!r}; the valid kinds are {', '.join(FAULT_KINDS)}")
        if kind not in TRIGGER_FAULT_KINDS and role not in self.servers:
            raise BenchError(
                f"fault kind={kind!r} requires a link, but role={role!r} has none; "
                f"the roles with a link are {', '.join(self.servers)}"
            )
        if seconds is None:
            seconds = 1e-3 if kind == "dropout" else 1.0
        if size is None:
            size = DEFAULT_OPTICAL_FAULT_SIZES.get(kind, 0.0)
        if not 0 <= at <= 1 or (kind != "phase_step" and size > 1):
            raise BenchError(
                f"at must be from 0 to 1, and size at most 1 except for a phase_step; got at={at} and size={size}"
            )
        fault = Fault(kind, role, "" if kind in TRIGGER_FAULT_KINDS else on, after, times, seconds, size, at)
        self.plant.faults.pending.append(fault)
        return fault

    def leave_untidy(self) -> None:
        """Put the instruments in a non-default state: outputs on, errors queued, unusual settings and stale data."""
        for server in self.servers.values():
            for message in LEFTOVER_COMMANDS.get(server.device.driver, ()):
                with self.plant.lock:
                    server.device.execute_message(message, None)
            if isinstance(server.device, E3631A):
                server.device.is_handshake_blocked = True
        self.clock.sleep(5)

    def rig(self) -> dict[str, Any]:
        """Return the tables of a rig file for this bench."""
        tables = {}
        for role, device in self.devices.items():
            address = device.address if isinstance(device, CardChannel) else self.servers[role].address
            tables[role] = {"driver": device.driver, "address": address, **device.get_rig_settings()}
        node_settings = {} if self.bench.node == "modulator" else {"node": "other"}
        if loop_table := node_settings | self.bench.loop.model_dump(exclude_none=True):
            tables["loop"] = loop_table
        return {"version": 1, "visa_library": "@py", **tables}

    def format_rig_toml(self) -> str:
        return RIG_FILE_HEADING + "\n" + tomli_w.dumps(self.rig())

    def close(self) -> None:
        self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()
