"""Captions of error bars."""

import numpy as np
import pytest

import labrc

SMALL_OPTIONS = {"nodes": 30, "train": 300, "validation": 100, "test": 100}


def test_sweep_figure_averaged_seeds_are_named_in_legend():
    def get_legend_title(result):
        return labrc.plot(result).axes[0].get_legend().get_title().get_text()

    mask_sweep = labrc.sweep("memory", {"kappa": [0.5, 0.9], "mask_seed": [1, 2, 3]}, "ideal", **SMALL_OPTIONS)
    assert len(mask_sweep.ranked()) == 2 and get_legend_title(mask_sweep) == "mean ± s.d. of 3 seeds for mask"
    assert get_legend_title(
        labrc.sweep("memory", {"kappa": [0.5, 0.9]}, "ideal", seeds=2, mask_seed=0, **SMALL_OPTIONS)
    ).endswith("for data")
    with pytest.raises(labrc.InputError, match="mask_seed would change nothing"):
        labrc.sweep("memory", {"mask_seed": [1, 2]}, "ideal", mask=np.ones((30, 2)), **SMALL_OPTIONS)
