"""The results of the routines that have run, by step name."""

from collections.abc import Callable
from typing import Any, Protocol


class RoutineResult(Protocol):
    """A routine's frozen result, with its raw data."""

    def plot(self, axes: Any) -> None: ...


class MeasurementLog:
    def __init__(self, announce: Callable[[str], None] | None) -> None:
        self.announce_step = announce or (lambda step: None)
        self.measurements: dict[str, RoutineResult] = {}

    def run_routine[MeasurementT: RoutineResult](self, name: str, routine: Callable[[], MeasurementT]) -> MeasurementT:
        self.announce_step(name)
        routine_result = routine()
        self.measurements[name] = routine_result
        return routine_result
