"""Detection of the points that a bench cannot measure, before it measures any."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from labrc.backends.base import BenchBackend
from labrc.backends.factory import use_backend
from labrc.config.experiment import Experiment
from labrc.core.errors import InputError, LimitError
from labrc.core.problem import Problem
from labrc.core.result_repr import format_value
from labrc.core.settings import LoopSettings
from labrc.studies.sweep.point import Point


class InfeasiblePointError(LimitError):
    """A sweep has points that the rig cannot measure."""


@dataclass(frozen=True)
class Feasibility:
    errors_by_number: dict[int, str]  # the error message of each infeasible point, by point number
    max_kappa: float  # the maximum over the feasible closed-loop points
    point_count: int

    def require_all_feasible(self) -> None:
        if self.errors_by_number:
            raise InfeasiblePointError(
                f"{len(self.errors_by_number)} of the {self.point_count} points are infeasible, so none was measured. "
                f"The first is {next(iter(self.errors_by_number.values()))}. Change the grid, or give --skip-unreachable"
            )


def format_point_error(point: Point, error: Exception) -> str:
    return f"{format_value(point.varied)}: {error}"


def check_feasibility(points: Sequence[Point], reservoir: BenchBackend) -> Feasibility:
    """Check `points` on an open bench.

    No instrument is changed, except that an idle generic node is calibrated at the first feasible point.
    """

    def check_point(experiment: Experiment, problem: Problem) -> None:
        with use_backend(reservoir, experiment.settings):
            reservoir.check_inputs(problem.inputs)

    return evaluate_feasibility(check_point, [point.bind_reservoir(reservoir) for point in points])


def evaluate_feasibility(check_point: Callable[[Experiment, Problem], None], points: Sequence[Point]) -> Feasibility:
    """Apply `check_point`, which raises InputError for an infeasible point, to each of `points`."""
    errors_by_number = {}
    max_kappa = 0.0
    for point in points:
        try:
            experiment, problem = point.prepare_run()
            check_point(experiment, problem)
        except InputError as error:
            errors_by_number[point.number] = format_point_error(point, error)
            continue
        if isinstance(experiment.settings, LoopSettings) and experiment.settings.mode == "esn":
            max_kappa = max(max_kappa, experiment.settings.kappa)
    return Feasibility(errors_by_number, max_kappa, len(points))
