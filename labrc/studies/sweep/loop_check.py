"""The check that a resumed sweep runs on the loop that produced its scored points."""

from collections.abc import Sequence

from labrc.backends.base import Backend
from labrc.config.experiment import Experiment
from labrc.storage.journal import Journal
from labrc.studies.loop_check import Selector, check_loop, is_check_needed
from labrc.studies.request import Request
from labrc.studies.sweep.point import Point


def check_sweep_loop(
    request: Request, journal: Journal, points: dict[int, Point], reservoir: Backend, feasible_points: Sequence[Point]
) -> None:
    """Raise ChangedReservoirError unless `reservoir` is the loop of the scored points. `points` is the whole grid."""

    def get_experiment(selector: Selector) -> Experiment:
        return points[selector["point"]].bind_reservoir(reservoir).prepare_run()[0]

    if is_check_needed(request, journal):
        origin = next((journal.origins[entry["origin"] - 1] for entry in journal.entries if "score" in entry), None)
        sorted_points = sorted(feasible_points, key=lambda point: point.request.options.get("mode") == "elm")
        check_loop(journal, reservoir, origin, [{"point": point.number} for point in sorted_points], get_experiment)
