"""Parallel scoring of points on identical virtual benches, one for each core."""

import math
import os
import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

from threadpoolctl import threadpool_limits

from labrc.backends.factory import RigOrReservoir, use_backend
from labrc.core.settings import Settings
from labrc.studies.sweep.grid import MAX_POINT_COUNT
from labrc.studies.sweep.point import Point, PointResult
from labrc.studies.sweep.serial_executor import score_serially

if TYPE_CHECKING:
    from labrc_calibration.results.base import BaseCalibration

MIN_PARALLEL_POINT_COUNT = 8
_BATCH_COUNT_MULTIPLE = 4  # a multiple of four batches divides evenly among two or four cores
# A worker returns results only at the end of a batch, so a killed process can lose this many points.
_MAX_BATCH_SIZE = 6


@dataclass(frozen=True)
class PointBatch:
    """Consecutive points that run on a dedicated bench, so that results do not depend on the process that scores them."""

    points: Sequence[Point]
    rig: RigOrReservoir
    settings: Settings
    calibration: "BaseCalibration"
    max_kappa: float
    noise_stream: int

    def iterate_results(self) -> Iterator[PointResult]:
        bench_context = use_backend(
            self.rig, self.settings, is_idle=True, noise_stream=self.noise_stream, calibration=self.calibration
        )
        with bench_context as bench, threadpool_limits(1):
            yield from score_serially(self.points, bench, self.max_kappa)

    def collect_results(self) -> list[PointResult]:
        return list(self.iterate_results())


def split_into_batches(
    points: Sequence[Point],
    rig: RigOrReservoir,
    settings: Settings,
    calibration: "BaseCalibration",
    max_kappa: float,
) -> list[PointBatch]:
    batch_count = _BATCH_COUNT_MULTIPLE * math.ceil(len(points) / (_BATCH_COUNT_MULTIPLE * _MAX_BATCH_SIZE))
    point_groups = [
        points[batch_index * len(points) // batch_count : (batch_index + 1) * len(points) // batch_count]
        for batch_index in range(batch_count)
    ]
    first_noise_stream = (1 + points[0].number) * MAX_POINT_COUNT
    return [
        PointBatch(point_group, rig, settings, calibration, max_kappa, first_noise_stream + batch_index)
        for batch_index, point_group in enumerate(point_groups)
    ]


class BenchWorkerPool:
    """This process and some worker processes. The workers start immediately, and each takes a batch when it is idle."""

    def __init__(self, worker_count: int | None, point_count: int) -> None:
        process_count = min(worker_count or os.cpu_count() or 1, point_count // 2) - 1
        self._pool: Any = None
        self._preload_futures: list[Any] = []
        if process_count > 0:
            from labrc.studies.workers import create_process_pool

            self._pool = create_process_pool(process_count)
            self._preload_futures = [self._pool.submit(_preload_backend) for _ in range(process_count)]

    def score_batches(self, batches: list[PointBatch]) -> Iterator[PointResult]:
        pending_batches = deque(batches)
        result_queue: queue.SimpleQueue[PointResult | BaseException] = queue.SimpleQueue()
        for preload_future in self._preload_futures:
            threading.Thread(
                target=self._dispatch_batches, args=(preload_future, pending_batches, result_queue), daemon=True
            ).start()
        result_count = sum(len(batch.points) for batch in batches)
        local_results = (
            point_result for batch in _drain_batches(pending_batches) for point_result in batch.iterate_results()
        )
        try:
            for _ in range(result_count):
                point_result = (result_queue.empty() and next(local_results, None)) or result_queue.get()
                if isinstance(point_result, BaseException):
                    raise point_result
                yield point_result
        finally:
            pending_batches.clear()
            local_results.close()

    def _dispatch_batches(
        self, preload_future: Any, pending_batches: deque[PointBatch], result_queue: queue.SimpleQueue[Any]
    ) -> None:
        try:
            preload_future.result()
            for batch in _drain_batches(pending_batches):
                for point_result in self._pool.submit(batch.collect_results).result():
                    result_queue.put(point_result)
        except BaseException as error:
            result_queue.put(error)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)


def _drain_batches(pending_batches: deque[PointBatch]) -> Iterator[PointBatch]:
    with suppress(IndexError):
        while True:
            yield pending_batches.popleft()


def _preload_backend() -> None:
    import_module("labrc.backends.bench.virtual")
