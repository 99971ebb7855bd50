"""Sequential scoring of points on an open reservoir."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace

from labrc.backends.base import Backend, BenchBackend
from labrc.studies.sweep.point import Point, PointResult

_REFERENCE_INTERVAL = 10


def insert_reference_points(points: Sequence[Point], reference: Point) -> list[Point]:
    """Return `points` with a repeat of `reference` after every tenth point and at the end, to detect drift."""
    reference_repeat = replace(reference, is_reference=True, runs_directory=None)
    is_reference_measured = all(point is not reference for point in points)
    planned_points = []
    for point_count, point in enumerate(points, 1):
        planned_points.append(point)
        if is_reference_measured and (point_count % _REFERENCE_INTERVAL == 0 or point_count == len(points)):
            planned_points.append(reference_repeat)
        is_reference_measured = is_reference_measured or point is reference
    return planned_points


def score_serially(points: Sequence[Point], reservoir: Backend, max_kappa: float) -> Iterator[PointResult]:
    with reservoir.plan_for_sweep(max_kappa) if isinstance(reservoir, BenchBackend) else nullcontext():
        for point in points:
            yield {**point.bind_reservoir(reservoir).score(), "provenance": reservoir.get_rig_provenance()}
