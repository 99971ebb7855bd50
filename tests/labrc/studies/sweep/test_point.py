import json
from pathlib import Path

import pandas as pd
import pytest

import labrc

from support.sweep_options import FLAGS, GRID, SMALL_OPTIONS


def test_point_score_equals_run_with_same_settings():
    table = labrc.sweep("narma10", GRID, "ideal", seeds=2, snr_db=40, **SMALL_OPTIONS).table
    assert len(table) == 12
    for row in table.itertuples():
        run = labrc.run_task(
            "narma10", "ideal", kappa=row.kappa, phi=row.phi, seed=row.seed, snr_db=40, **SMALL_OPTIONS
        )
        assert (row.score, row.baseline) == pytest.approx((run.score, run.baseline), rel=1e-6)


def test_point_failure_is_recorded_and_sweep_continues(cli):
    code, output = cli(
        "sweep", "memory", "--rig", "ideal", "--vary", "kappa=0.5,-1,0.9", "--out", "night", "--json", *FLAGS
    )
    assert (code, json.loads(output)["failed"]) == (0, 1)
    table = pd.read_csv("night/results.csv")
    assert table.score.notna().tolist() == [True, False, True] and "kappa" in table.error[1]
    assert Path("night/sweep.png").stat().st_size > 10_000
