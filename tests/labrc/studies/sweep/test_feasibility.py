import json
from pathlib import Path

import pytest

import labrc

from support.sweep_options import FLAGS


@pytest.mark.parametrize(
    ("axis", "cause"), [("kappa=0.5,9", "kappa = 9: κ = 9 needs"), ("gamma=0.3,50", "generator's limit")]
)
def test_sweep_infeasible_point_is_refused_before_measuring_and_by_dry_run(cli, axis, cause):
    code, output = cli("sweep", "memory", "--vary", axis, "--dry-run", *FLAGS)
    assert code == 1 and cause in output and list(Path().iterdir()) == []
    assert cause in cli("sweep", "memory", "--vary", axis, "--out", "night", *FLAGS)[0]
    assert cli("sweep", "memory", "--vary", "kappa=0.5,0.9", "--out", "night", *FLAGS)[0] == 0
    estimate = json.loads(cli("sweep", "memory", "--vary", "kappa=0.5,0.9", "--dry-run", "--json", *FLAGS)[1])
    assert estimate["records"] == len(labrc.load_sweep("night").rows) == 3
