"""The figure of a comparison."""

from pathlib import Path

import pytest

import labrc


@pytest.mark.long
def test_plot_comparison_figure_alone_is_redrawn_with_same_data(cli):
    rig_arguments = ("--rig", "ideal", "--rig", "network,leak=0.5", "--rig", "virtual,kappa=3")
    assert cli("compare", "narma10", *rig_arguments, "--seeds", 2, "--nodes", 20, "--out", "screen.png")[0] == 1
    assert cli("plot", "screen.png", "--out", "screen.svg")[0] == 0
    assert labrc.plot("screen.png").axes[0].get_yticklabels()[2].get_text().endswith("(failed)")
    csv_text = Path("screen.csv").read_text()
    Path("screen.csv").unlink()
    assert cli("plot", "screen.png", "--out", "print.pdf")[0] == 0
    assert Path("print.csv").read_text() == csv_text
    assert labrc.trace("print.pdf") == labrc.trace("screen.png")
    assert "mask" in labrc.plot("print.pdf").axes[0].get_title()
    labrc.run_task("memory", "ideal", nodes=20, out="run.h5")
    assert cli("plot", "run.h5", "--out", "run.svg")[0] == 0
    with pytest.raises(labrc.InputError, match="give the run file"):
        labrc.plot("run.svg")
