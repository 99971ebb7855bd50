"""Selection of the executor for independent points: this process, all cores, a Dask cluster or a bench."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from labrc.backends.base import Backend, BenchBackend, get_fixed_options
from labrc.backends.factory import RigOrReservoir, get_settings_class, parse_settings, use_backend
from labrc.backends.observer import ProgressObserver
from labrc.core.errors import InputError
from labrc.core.extras import import_extra
from labrc.core.progress import ProgressCallback, ignore_progress
from labrc.core.reservoir import Reservoir
from labrc.studies.sweep.feasibility import check_feasibility
from labrc.studies.sweep.parallel_executor import MIN_PARALLEL_POINT_COUNT, BenchWorkerPool, split_into_batches
from labrc.studies.sweep.point import Point, PointResult
from labrc.studies.sweep.serial_executor import insert_reference_points, score_serially

_MIN_PARALLEL_WORK_S = 4.0  # for less work, the start-up time of worker processes exceeds the speed-up


@dataclass(frozen=True)
class ExecutionOptions:
    workers: int | None = None
    scheduler: str | None = None
    skips_unreachable: bool = False  # if False, an infeasible point on a bench prevents the whole sweep
    progress: ProgressCallback = ignore_progress
    # called with an open bench and its feasible points
    check_loop: Callable[[Backend, Sequence[Point]], None] | None = None


def score_points(
    points: list[Point], execution: ExecutionOptions, scored_points: Sequence[Point] = ()
) -> Iterator[PointResult]:
    """Yield results in order of completion. Points on one bench are measured in the order given.

    `scored_points` are the points that were scored before an interruption, in measurement order.
    """
    scheduler = execution.scheduler
    shared_reservoir_points: list[Point] = []
    independent_points: list[Point] = []
    for point in points:
        rig = point.request.rig
        is_shared = isinstance(rig, Reservoir) or get_settings_class(rig).has_instruments
        (shared_reservoir_points if is_shared else independent_points).append(point)
    if scheduler and shared_reservoir_points:
        raise InputError(
            "a bench is driven from this process, so --scheduler applies only to backends with no instruments"
        )
    yield from (
        _score_on_cluster(independent_points, scheduler)
        if scheduler
        else _score_locally(independent_points, execution.workers)
    )
    for reservoir_key, point_group in groupby(shared_reservoir_points, get_reservoir_key):
        reference_point = next((point for point in scored_points if get_reservoir_key(point) == reservoir_key), None)
        yield from _score_on_shared_reservoir(list(point_group), reference_point, execution)


def get_reservoir_key(point: Point) -> tuple[RigOrReservoir, dict[str, object]]:
    """Return a key that is equal for points that can share one open reservoir."""
    rig = point.request.rig
    return rig, get_fixed_options(get_settings_class(rig), point.request.options)


def _score_locally(points: list[Point], worker_count: int | None) -> Iterator[PointResult]:
    """Score in this process, and switch to worker processes if the first points predict enough remaining work."""
    start_s = time.monotonic()
    for scored_count, point in enumerate(points, 1):
        yield point.score_single_threaded()
        if scored_count == 1:  # exclude the first point, which also loaded the kernels and generated the data
            start_s = time.monotonic()
            continue
        remaining_count = len(points) - scored_count
        remaining_time_s = (time.monotonic() - start_s) / (scored_count - 1) * remaining_count
        if worker_count != 1 and remaining_count > 1 and remaining_time_s > _MIN_PARALLEL_WORK_S:
            yield from _score_in_processes(points[scored_count:], worker_count)
            return


def _score_in_processes(points: list[Point], worker_count: int | None) -> Iterator[PointResult]:
    from joblib import delayed

    from labrc.studies.workers import create_parallel

    # joblib restarts workers whose memory use has grown
    warnings.filterwarnings("ignore", "A worker stopped")
    parallel = create_parallel(worker_count, return_as="generator_unordered")
    yield from parallel(delayed(point.score_single_threaded)() for point in points)


def _score_on_cluster(points: list[Point], scheduler: str) -> Iterator[PointResult]:
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(scheduler, timeout=15)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        futures = {client.submit(Point.score_single_threaded, point, pure=False): point for point in points}
        for future in distributed.as_completed(futures):
            try:
                yield future.result()  # the scheduler reassigns the points of a terminated worker
            except distributed.KilledWorker:
                yield {
                    "point": futures[future].number,
                    "reference": False,
                    "error": "several workers died while scoring this point",
                }
            future.release()


def _score_on_shared_reservoir(
    points: list[Point], reference: Point | None, execution: ExecutionOptions
) -> Iterator[PointResult]:
    rig, fixed_options = get_reservoir_key(points[0])
    settings = parse_settings(rig, fixed_options)
    is_parallel = (
        not isinstance(rig, Reservoir) and settings.is_reproducible() and len(points) >= MIN_PARALLEL_POINT_COUNT
    )
    with BenchWorkerPool(execution.workers if is_parallel else 1, len(points)) as pool:
        with use_backend(rig, settings, ProgressObserver(execution.progress), is_idle=True) as reservoir:
            planned_points, max_kappa = _plan_bench_points(points, reference, reservoir, execution)
            if not is_parallel:
                yield from score_serially(planned_points, reservoir, max_kappa)
                return
            assert isinstance(reservoir, BenchBackend)
            calibration = reservoir.calibration
        yield from pool.score_batches(split_into_batches(planned_points, rig, settings, calibration, max_kappa))


def _plan_bench_points(
    points: list[Point], reference: Point | None, reservoir: Backend, execution: ExecutionOptions
) -> tuple[list[Point], float]:
    """Return the points with the reference repeats that a bench needs, and the κ for which to plan the warm-up."""
    if not isinstance(reservoir, BenchBackend):
        return points, 0.0
    feasibility = check_feasibility(points, reservoir)
    if not execution.skips_unreachable:
        feasibility.require_all_feasible()
    feasible_points = [point for point in points if point.number not in feasibility.errors_by_number]
    if execution.check_loop:
        execution.check_loop(reservoir, feasible_points)
    reference = reference or next(iter(feasible_points), None)
    return insert_reference_points(points, reference) if reference else points, feasibility.max_kappa
