import labrc

from support.sweep_options import GRID, SMALL_OPTIONS


def test_ranked_several_seeds_sorts_by_mean_validation_score():
    sweep_result = labrc.sweep("narma10", GRID, "ideal", seeds=3, **SMALL_OPTIONS)
    mean_scores = sweep_result.table.groupby(["kappa", "phi"]).validation_score.mean().sort_values()
    assert [(row["kappa"], row["phi"]) for row in sweep_result.ranked()] == list(mean_scores.index)
