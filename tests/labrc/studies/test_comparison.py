import pandas as pd

from support.sweep_options import FLAGS


def test_compare_command_three_rigs_share_data_and_options(cli):
    rigs = ["--rig", "ideal", "--rig", "network,topology=ring", "--rig", "liquid"]
    code, output = cli("compare", "narma10", *rigs, "--seeds", 3, "--out", "c.png", *FLAGS)
    table = pd.read_csv("c.csv")
    assert code == 0 and "linear baseline" in output and table.score.notna().sum() == 9
    assert (table.groupby("seed").baseline.nunique() == 1).all()
    assert "same for all" in cli("compare", "narma10", "--rig", "ideal,nodes=5")[0]
