"""The figure of a comparison, with one marker for each seed."""

from functools import partial
from typing import Any

import numpy as np

from labrc.learning.metrics import METRICS
from labrc.plots.labels import describe_error_bars, escape_mathtext
from labrc.plots.layout import Layout
from labrc.plots.sweep import needs_log_scale
from labrc.studies.comparison import Comparison, build_figure_contents, build_table_rows


def build_comparison_layout(comparison: Comparison) -> Layout:
    panels = [partial(_draw_scores, comparison)]
    rows = build_table_rows(comparison)
    return Layout(
        comparison.task,
        panels,
        1,
        comparison.simulated,
        comparison.origins,
        rows,
        result_data=build_figure_contents(comparison),
    )


def _draw_scores(comparison: Comparison, axes: Any) -> None:
    """Plot each reservoir's scores in a horizontal row, which leaves space for a long label."""
    scores = comparison.scores()
    reservoir_names = {row["reservoir"] for row in comparison.rows}
    for index, (name, seed_scores) in enumerate(scores.items()):
        colour = f"C{index}" if name in reservoir_names else "0.4"
        axes.plot(
            seed_scores, index + np.linspace(-0.2, 0, len(seed_scores)), "o", color=colour, alpha=0.5, markersize=4
        )
        if len(seed_scores) > 1:
            score_std = np.std(seed_scores, ddof=1)
            axes.errorbar(np.mean(seed_scores), index + 0.2, xerr=score_std, marker="|", color=colour, capsize=3, ms=10)
    labels = [
        escape_mathtext(name).replace(",", "\n") + "\n(failed)" * (not seed_scores)
        for name, seed_scores in scores.items()
    ]
    for index, seed_scores in enumerate(scores.values()):
        if seed_scores and all(map(METRICS[comparison.metric].is_error_free, seed_scores)):
            labels[index] += f"\n({comparison.format_score(seed_scores[0])})"
    axes.set_yticks(range(len(scores)), labels)
    all_scores = [value for seed_scores in scores.values() for value in seed_scores]
    score_counts = [len(seed_scores) for seed_scores in scores.values() if len(seed_scores) > 1]
    caption = describe_error_bars(score_counts, comparison.seeded) if score_counts else ""
    axes.set(title=f"Dots: each seed. Bars: {caption}" if caption else "", xlabel=METRICS[comparison.metric].label)
    axes.set(ylim=(len(scores) - 0.5, -0.5), xscale="log" if all_scores and needs_log_scale(all_scores) else "linear")
