"""A fixture that connects to the emulators with pyvisa alone."""

import numpy as np
import pytest
import pyvisa

from labrc_sim import Bench, VirtualBench

TIMEOUT_MS = 10_000  # the first filtered waveform imports scipy.signal, which can exceed pyvisa's default of 2 s


class RawBenchClient:
    """A pyvisa connection to each instrument of a virtual bench, which uses none of labrc's drivers."""

    def __init__(self, **bench_settings):
        self.simulator = VirtualBench(Bench(**bench_settings).with_snr(None))
        self.clock, self.plant = self.simulator.clock, self.simulator.plant
        manager = pyvisa.ResourceManager("@py")
        self.resources = {
            role: manager.open_resource(
                server.address, read_termination="\n", write_termination="\n", timeout=TIMEOUT_MS
            )
            for role, server in self.simulator.servers.items()
            if role != "switch"
        }

    def query_instrument(self, role, query):
        return self.resources[role].query(query)

    def send_commands(self, role, *commands):
        """Send `commands` to the instrument in `role`, and return the code of the first queued error, or 0."""
        self.resources[role].write("\n".join((*commands, "SYST:ERR?")))
        return int(self.resources[role].read().split(",")[0])

    def enable_light(self):
        assert self.send_commands("laser", "SOUR:CURR:LIM 0.2", "OUTP:PROT:VOLT 3", "SOUR:CURR 0.108", "OUTP ON") == 0
        assert self.send_commands("bias", f":SOUR:LEV {self.simulator.bench.null_v}", ":OUTP 1") == 0
        self.plant.switch_state = 2
        self.clock.advance(3)

    def upload_waveform(self, codes, *settings, name="A", big_endian=True):
        self.resources["awg"].write_binary_values(f"DATA:ARB:DAC {name},", codes, "h", is_big_endian=big_endian)
        return self.send_commands(
            "awg", f"FUNC:ARB {name}", "FUNC ARB", "FUNC:ARB:FILT OFF", "FUNC:ARB:SRAT 1.25e5", "VOLT 3.7",
            "TRIG:SOUR BUS", "BURS:STAT ON", *settings, "OUTP ON",
        )  # fmt: skip

    def arm_digitizer(self, *settings):
        self.send_commands(
            "digitizer", ":CHAN1:SCAL 0.5", ":CHAN2:SCAL 1", ":TRIG:EDGE:SOUR CHAN2", ":TRIG:EDGE:LEV 1",
            ":TIM:MAIN:SCAL 8e-6", ":TIM:MAIN:OFFS 4e-5", ":ACQ:MDEP 1k", *settings, ":SING",
        )  # fmt: skip

    def acquire_record(self):
        self.arm_digitizer()
        self.clock.advance(1)
        self.send_commands("awg", "*TRG")
        self.clock.advance(1)
        return self.read_record()

    def read_record(self):
        self.send_commands("digitizer", ":WAV:MODE RAW", ":WAV:FORM WORD")
        *_, volts_per_code, origin_v, reference_code = map(
            float, self.query_instrument("digitizer", ":WAV:PRE?").split(",")
        )
        codes = self.resources["digitizer"].query_binary_values(":WAV:DATA?", "H", container=np.array)
        return (codes - origin_v - reference_code) * volts_per_code


@pytest.fixture
def open_client():
    """Yield a function that starts a noise-free bench with the given settings and returns its `RawBenchClient`."""
    clients = []
    yield lambda **bench_settings: clients.append(RawBenchClient(**bench_settings)) or clients[-1]
    for client in clients:
        for resource in client.resources.values():
            resource.close()
        client.simulator.close()
