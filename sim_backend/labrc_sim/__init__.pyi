from .bench.virtual_bench import VirtualBench
from .optics.bench_config import Bench, BenchError, Instruments, Quirks
from .optics.clocks import SimulatedClock, WallClock
from .physics.loop import Loop, LoopSolver
from .physics.response import Response

__all__ = [
    "Bench",
    "BenchError",
    "Instruments",
    "Loop",
    "LoopSolver",
    "Quirks",
    "Response",
    "SimulatedClock",
    "VirtualBench",
    "WallClock",
]
