"""The feasibility check and cost estimate of a run, without playing anything."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from labrc.backends.bench.nodes import create_node
from labrc.backends.factory import get_bench_class
from labrc.backends.settings import BenchSettings
from labrc.config.experiment import Experiment
from labrc.core.drive import Drive
from labrc.core.errors import InputError
from labrc.core.problem import Problem
from labrc.core.settings import Settings
from labrc_calibration import Calibration
from labrc_calibration.procedures.partial import is_full_rig
from labrc_calibration.results.base import BaseCalibration
from labrc_drivers import Rig
from labrc_sim.physics.paper import PAPER_DELAY_S, PAPER_RESPONSE_S

_LINK_BYTES_PER_S = 6e6
_ARMING_S_PER_RECORD = 0.5
_FULL_CALIBRATION_S = 45.0
_CALIBRATION_REFRESH_S = 6.0
_FREE_RUN_STEP_S = 0.05  # The time of one step from one start point.


@dataclass(frozen=True)
class RunEstimate:
    """The fields are the keys of `labrc run --dry-run --json`."""

    inputs: int
    segments: int
    records: int
    inputs_per_segment: int
    warm_up: int
    theta_s: float
    samples_per_node: float
    light_s: float
    bench_time_s: float
    disk_bytes: int
    calibrated: bool  # If False, τ and T are assumed: the rig file's values, or else the paper's.
    simulated: bool


class Planner:
    """Plans runs for connected instruments. It queries only their identities and memory sizes."""

    def __init__(self, rig: Rig, calibration: BaseCalibration | None) -> None:
        self.rig = rig
        self._node = create_node(rig)
        if isinstance(calibration, self._node.calibration_type):
            self._node.set_calibration(calibration)
        else:
            loop = rig.file.loop
            self._node.assume_timing(loop.delay_s or PAPER_DELAY_S, loop.response_s or PAPER_RESPONSE_S)
        is_refresh = isinstance(self.calibration, Calibration) and is_full_rig(rig)
        self.calibration_time_s = _CALIBRATION_REFRESH_S if is_refresh else _FULL_CALIBRATION_S

    @property
    def calibration(self) -> BaseCalibration | None:
        return self._node.calibration

    def check_feasible(self, experiment: Experiment, problem: Problem) -> None:
        """Raise InputError if the rig cannot run `experiment`. A modulator's limits need a calibration."""
        settings = experiment.settings
        assert isinstance(settings, BenchSettings)
        self._node.check_feasible(settings, Drive.from_inputs(problem.inputs, settings))

    def estimate_run(self, experiment: Experiment, problem: Problem, planning_kappa: float = 0.0) -> RunEstimate:
        """Return the cost of `experiment`, using the warm-up of `planning_kappa` if that is longer."""
        settings = experiment.settings
        assert isinstance(settings, BenchSettings)
        plan = self._node.create_plan(settings.copy_with_min_kappa(planning_kappa))
        layout = plan.layout
        segments = plan.split_into_segments(len(problem.inputs))
        slot_counts = [(len(segment) + plan.warm_up_inputs) * settings.nodes for segment in segments]
        recording_s = settings.repeats * sum(map(layout.compute_record_duration_s, slot_counts))
        raw_bytes = recording_s * layout.sample_rate_hz * self.rig.digitizer.bytes_per_sample
        record_count = len(segments) * settings.repeats
        transfer_s = (raw_bytes + 2 * sum(slot_counts)) / _LINK_BYTES_PER_S
        free_run_s = _FREE_RUN_STEP_S * settings.repeats * math.prod(experiment.task.free_run_counts or [0])
        array_bytes = 8 * len(problem.inputs) * settings.nodes + problem.inputs.nbytes + 1.3 * problem.targets.nbytes
        return RunEstimate(
            inputs=len(problem.inputs),
            segments=len(segments),
            records=record_count,
            inputs_per_segment=plan.inputs_per_segment,
            warm_up=plan.warm_up_inputs,
            theta_s=layout.slot_s,
            samples_per_node=layout.slot_s * layout.sample_rate_hz,
            light_s=recording_s,
            bench_time_s=recording_s
            + transfer_s
            + record_count * _ARMING_S_PER_RECORD
            + free_run_s
            + self.calibration_time_s,
            disk_bytes=round(raw_bytes + array_bytes),
            calibrated=self.calibration is not None,
            simulated=self.rig.simulated,
        )


@contextmanager
def open_planner(rig: str | Path, settings: Settings, calibration: BaseCalibration | None = None) -> Iterator[Planner]:
    """Connect to `rig` and yield its planner. `calibration` defaults to the saved one. No output is changed."""
    if not isinstance(settings, BenchSettings):
        raise InputError(f"a dry run plans for instruments, and the {rig} backend has none")
    bench_class = get_bench_class(rig)
    with bench_class.connect(rig, settings) as connected_rig:
        try:
            yield Planner(connected_rig, calibration or bench_class.load_saved_calibration(connected_rig))
        finally:
            connected_rig.release()


def estimate_run(experiment: Experiment, rig: str | Path) -> RunEstimate:
    problem = experiment.build_problem()
    with open_planner(rig, experiment.settings) as planner:
        planner.check_feasible(experiment, problem)
        return planner.estimate_run(experiment, problem)
