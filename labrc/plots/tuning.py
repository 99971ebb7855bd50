"""The figure of a tuning: its test scores, and the learning curve of its mask."""

from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from labrc.learning.metrics import METRICS
from labrc.plots.layout import Layout
from labrc.studies.tuning.result import Tuning


def build_tuning_layout(tuning: Tuning) -> Layout:
    draw_functions = [_draw_learning_curve, _draw_scores] if tuning.learning_curve else [_draw_scores]
    panels = [partial(draw_function, tuning) for draw_function in draw_functions]
    return Layout(f"{tuning.task}: tuning", panels, 2, tuning.simulated, tuning.origins)


def _draw_scores(tuning: Tuning, axes: Any) -> None:
    scores_by_label = {
        name.replace(" ", "\n", 1): score for name, score in tuning.scores().items() if score is not None
    }
    scores = list(scores_by_label.values())
    axes.bar_label(axes.bar(list(scores_by_label), scores), [tuning.format_score(score) for score in scores])
    axes.margins(y=0.12)
    axes.set(title="On test data", ylabel=METRICS[tuning.metric].label)


def _draw_learning_curve(tuning: Tuning, axes: Any) -> None:
    for stage, stage_points in groupby(tuning.learning_curve, lambda point: point["stage"]):
        step_numbers, validation_scores = np.array(
            [(point["step"], point["validation"]) for point in stage_points], float
        ).T
        axes.plot(step_numbers, validation_scores, ".-", label=stage)
    is_capacity = tuning.metric == "capacity"
    axes.legend()
    axes.set(
        title="On validation data, in the model", xlabel="step", ylabel="memory capacity" if is_capacity else "NMSE"
    )
    axes.set_yscale("linear" if is_capacity else "log")
