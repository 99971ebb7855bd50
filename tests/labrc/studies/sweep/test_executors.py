import subprocess
import sys

import numpy as np
import pytest

import labrc

from support.sweep_options import GRID, SMALL_OPTIONS, get_scores


@pytest.mark.long
def test_sweep_worker_count_does_not_change_scores(monkeypatch):
    monkeypatch.setattr("labrc.studies.sweep.executors._MIN_PARALLEL_WORK_S", 0)
    serial_scores, parallel_scores = (
        get_scores(labrc.sweep("memory", GRID, "ideal", snr_db=30, workers=worker_count, **SMALL_OPTIONS))
        for worker_count in (1, 2)
    )
    assert serial_scores == parallel_scores


@pytest.mark.long
def test_cluster_worker_killed_gives_same_scores():
    distributed = pytest.importorskip("distributed")
    grid, worker_counts_at_kill = {"gamma": np.linspace(0.1, 1, 60)}, []
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--host",
            "127.0.0.1",
        ]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]

        def kill_worker(stage, finished_count, total):
            if finished_count == 5:
                worker_counts_at_kill.append(len(cluster.scheduler.workers))
                workers[0].kill()

        try:
            cluster.wait_for_workers(2, timeout=60)
            sweep_result = labrc.sweep(
                "memory", grid, "ideal", scheduler=cluster.scheduler_address, progress=kill_worker, ridge=1e-6
            )
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert worker_counts_at_kill == [2]
    assert get_scores(sweep_result) == get_scores(labrc.sweep("memory", grid, "ideal", workers=1, ridge=1e-6))
