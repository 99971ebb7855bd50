"""The bench backend for emulated instruments. It uses no saved calibration, so the seed determines the result."""

from dataclasses import dataclass
from pathlib import Path

from labrc.backends.base import OpenOptions
from labrc.backends.bench.listener import NodeListener
from labrc.backends.bench.reservoir import BenchReservoir
from labrc.backends.record_store import RecordStore
from labrc.backends.settings import VirtualSettings
from labrc.core.provenance import Provenance
from labrc.core.settings import Settings
from labrc_calibration import Guidance
from labrc_calibration.results.base import BaseCalibration
from labrc_drivers import Rig, RigFile
from labrc_sim import VirtualBench


class VirtualReservoir(BenchReservoir):
    name = "virtual"
    settings: VirtualSettings

    def __init__(self, settings: Settings, options: OpenOptions) -> None:
        self.simulator = _start_simulator(settings, options.noise_stream)
        super().__init__(settings, options, _connect_to_simulator(self.simulator))

    @classmethod
    def connect(cls, rig: str | Path, settings: Settings) -> Rig:
        return _connect_to_simulator(_start_simulator(settings))

    @classmethod
    def measure_planning_calibration(cls, settings: Settings) -> BaseCalibration | None:
        with cls(settings, OpenOptions(cls.name, is_idle=True)) as bench:
            return bench.calibration

    def get_rig_provenance(self) -> Provenance:
        return {**super().get_rig_provenance(), "bench": self.simulator.bench.model_dump(mode="json")}

    def _create_listener(self, store: RecordStore) -> NodeListener:
        return _SimulatedOperatorListener(self.observer, store, self.simulator)


@dataclass(frozen=True)
class _SimulatedOperatorListener(NodeListener):
    """Also passes the guidance to the simulator's operator, who adjusts the manual controls."""

    simulator: VirtualBench

    def show_guidance(self, guidance: Guidance) -> None:
        super().show_guidance(guidance)
        if not guidance.is_done:
            power_ratio = guidance.kappa / guidance.wanted_kappa if guidance.wanted_kappa else 1.0
            phase_error_rad = 0.0 if guidance.wanted_phi is None else guidance.phi - guidance.wanted_phi
            self.simulator.operator.adjust_controls(power_ratio, phase_error_rad)


def _start_simulator(settings: Settings, noise_stream: int = 0) -> VirtualBench:
    assert isinstance(settings, VirtualSettings)
    return VirtualBench(settings.load_bench_config(), noise_seed=settings.get_seed("noise") + noise_stream)


def _connect_to_simulator(simulator: VirtualBench) -> Rig:
    """Return a rig that also closes `simulator` when it is closed."""
    try:
        rig = Rig(RigFile.parse(simulator.rig()), simulator.clock)
    except BaseException:
        simulator.close()
        raise
    rig.call_on_close(simulator.close)
    return rig
