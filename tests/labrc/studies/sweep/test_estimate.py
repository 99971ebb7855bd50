from pathlib import Path

import tomli_w

from labrc_sim import VirtualBench

from support.sweep_options import FLAGS


def test_dry_run_on_rig_file_changes_no_output(cli):
    with VirtualBench() as bench:
        Path("lab.toml").write_text(tomli_w.dumps(bench.rig()))
        code, output = cli("sweep", "memory", "--rig", "lab.toml", "--vary", "kappa=0.5,0.9", "--dry-run", *FLAGS)
        assert code == 0 and "bench time" in output and bench.plant.power_mw == 0
