import time

import numpy as np
import pytest

import labrc
from labrc.studies.sweep.parallel_executor import PointBatch

from support.sweep_options import SMALL_OPTIONS, get_scores


@pytest.mark.long
def test_bench_pool_worker_count_does_not_change_scores(monkeypatch):
    grid = {"kappa": np.linspace(0.4, 0.9, 6), "phi": [0.3, 0.9, 1.3, 1.8]}
    expected = labrc.sweep("memory", grid, workers=1, **SMALL_OPTIONS)
    local_batches, iterate_original_results = [], PointBatch.iterate_results
    monkeypatch.setattr(
        PointBatch, "iterate_results", lambda batch: local_batches.append(batch) or iterate_original_results(batch)
    )
    parallel_sweep = labrc.sweep("memory", grid, workers=2, progress=lambda *_: time.sleep(0.4), **SMALL_OPTIONS)
    assert (
        get_scores(parallel_sweep) == get_scores(expected) and len(local_batches) < 8 and len(parallel_sweep.rows) == 27
    )
    assert len(parallel_sweep.origins) == 1
