"""The estimated time and storage of a sweep, computed without measuring any point."""

from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from labrc.backends.factory import get_bench_class, get_settings_class, parse_settings
from labrc.core.errors import InputError
from labrc.experiment.dry_run import Planner, open_planner
from labrc.studies.sweep.executors import get_reservoir_key
from labrc.studies.sweep.feasibility import evaluate_feasibility, format_point_error
from labrc.studies.sweep.point import Point
from labrc.studies.sweep.serial_executor import insert_reference_points


@dataclass
class SweepEstimate:
    points: int
    unreachable: list[str] = field(default_factory=list)  # each infeasible point, with its error message
    records: int = 0
    light_s: float = 0.0
    bench_time_s: float = 0.0
    disk_bytes: int = 0  # applies if the runs are kept
    calibrated: bool = True  # without a calibration, a modulator's feasible range is unknown
    simulated: bool = True


def estimate_sweep(points: list[Point], rig: str | Path) -> SweepEstimate:
    """Return the estimate for `points`. For a backend without instruments, only the options are validated."""
    estimate = SweepEstimate(len(points))
    if not get_settings_class(rig).has_instruments:
        for point in points:
            try:
                point.request.parse_experiment()
            except InputError as error:
                estimate.unreachable.append(format_point_error(point, error))
        return estimate
    for (_, fixed_options), point_group in groupby(points, get_reservoir_key):
        settings = parse_settings(rig, fixed_options)
        with open_planner(rig, settings, get_bench_class(rig).measure_planning_calibration(settings)) as planner:
            _add_point_costs(estimate, list(point_group), planner)
    return estimate


def _add_point_costs(estimate: SweepEstimate, points: list[Point], planner: Planner) -> None:
    feasibility = evaluate_feasibility(planner.check_feasible, points)
    estimate.unreachable += feasibility.errors_by_number.values()
    feasible_points = [point for point in points if point.number not in feasibility.errors_by_number]
    for point in insert_reference_points(feasible_points, feasible_points[0]) if feasible_points else ():
        run_estimate = planner.estimate_run(*point.prepare_run(), feasibility.max_kappa)
        estimate.records += run_estimate.records
        estimate.light_s += run_estimate.light_s
        estimate.bench_time_s += run_estimate.bench_time_s - planner.calibration_time_s
        estimate.disk_bytes += 0 if point.is_reference else run_estimate.disk_bytes
    estimate.bench_time_s += planner.calibration_time_s
    estimate.calibrated = planner.calibration is not None
    estimate.simulated = planner.rig.simulated
