"""Panels that compare a run's predictions with its targets."""

from functools import partial
from typing import Any

import numpy as np

from labrc.learning.evaluation.memory_capacity import compute_memory_function
from labrc.learning.metrics import SYMBOLS
from labrc.plots.labels import escape_mathtext
from labrc.plots.layout import Panel
from labrc.storage.run import Run

PLOTTED_INPUT_COUNT = 150
MAX_TARGET_PANEL_COUNT = 12
_MAX_LABELLED_CLASS_COUNT = 30
_MAX_ANNOTATED_CLASS_COUNT = 12


def build_prediction_panels(run: Run) -> list[Panel]:
    if run.metric == "capacity":
        return [partial(_draw_memory, run)]
    if run.metric == "ser":
        return [partial(_draw_symbols, run)]
    if run.problem.schema.classes:
        return [partial(_draw_confusion, run)]
    target_count = len(get_target_labels(run))
    if target_count > MAX_TARGET_PANEL_COUNT:
        return [partial(_draw_all_errors, run)]
    return [partial(_draw_column, run, column) for column in range(target_count)]


def get_target_labels(run: Run) -> list[str]:
    """Return an axis label for each target column."""
    target_count = run.targets[0].size
    names = run.problem.schema.targets
    if len(names) != target_count:
        names = ["target"] if target_count == 1 else [f"target {index + 1}" for index in range(target_count)]
    return [escape_mathtext(f"column {name}" if name.isdecimal() else name[:40]) for name in names]


def _get_predictor_label(run: Run) -> str:
    fallback = run.result.fallback
    return f"{fallback.name}, not the reservoir" if fallback and fallback.replaces_reservoir else "prediction"


def _get_first_test_rows(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Return the targets and predictions of the first test inputs, each shaped (inputs, targets)."""
    targets, predictions = run.targets[run.problem.test], run.result.prediction
    return targets.reshape(len(targets), -1)[:PLOTTED_INPUT_COUNT], predictions.reshape(len(targets), -1)[
        :PLOTTED_INPUT_COUNT
    ]


def _draw_column(run: Run, column: int, axes: Any) -> None:
    targets, predictions = _get_first_test_rows(run)
    axes.plot(targets[:, column], linewidth=1, label="target")
    axes.plot(predictions[:, column], ".", markersize=3, label=_get_predictor_label(run))
    axes.legend()
    title = f"First {len(targets)} of {len(run.result.prediction)} test inputs"
    axes.set(title=title, xlabel="test input n", ylabel=get_target_labels(run)[column])


def _draw_all_errors(run: Run, axes: Any) -> None:
    targets, predictions = _get_first_test_rows(run)
    target_stds = np.nanstd(run.targets, axis=0)
    normalized_errors = (predictions - targets) / np.where(target_stds > 0, target_stds, 1)
    draw_diverging_image(axes, normalized_errors.T, "error / σ")
    axes.set(
        title=f"Errors of all targets: {_get_predictor_label(run)}", xlabel="test input n", ylabel="target, from 0"
    )


def draw_diverging_image(axes: Any, values: np.ndarray, label: str) -> None:
    """Draw `values` as an image with a diverging colour map that is white at zero."""
    max_magnitude = np.nanmax(np.abs(values)) or 1.0
    image = axes.imshow(
        values,
        aspect="auto",
        origin="lower",
        cmap="RdBu_r",
        interpolation="nearest",
        vmin=-max_magnitude,
        vmax=max_magnitude,
    )
    axes.figure.colorbar(image, pad=0.02, label=label)


def _draw_memory(run: Run, axes: Any) -> None:
    memory_function = compute_memory_function(run.problem, run.problem.test, run.result.prediction)
    lag_count = min(int(np.flatnonzero(memory_function > 0.01).max(initial=0)) + 10, memory_function.size)
    axes.plot(np.arange(1, lag_count + 1), memory_function[:lag_count], ".-")
    axes.set(title="Memory function (test data)", xlabel="lag k (inputs)", ylabel="m(k)", ylim=(-0.03, 1.03))


def _draw_symbols(run: Run, axes: Any) -> None:
    targets, predictions = run.targets[run.problem.test], run.result.prediction
    bin_edges = np.histogram_bin_edges(predictions, 80)
    for symbol in SYMBOLS:
        axes.stairs(np.histogram(predictions[targets == symbol], bin_edges)[0], bin_edges, label=f"sent {symbol:g}")
    axes.legend()
    axes.vlines((-2, 0, 2), 0, 1, transform=axes.get_xaxis_transform(), color="0.6", linestyles=":")
    axes.set(title="Output for each symbol (test data)", xlabel="readout", ylabel="symbols", yscale="log")


def _draw_confusion(run: Run, axes: Any) -> None:
    confusion_counts = run.confusion()
    classes = run.problem.schema.classes
    image = axes.imshow(confusion_counts, cmap="Blues", vmin=0, vmax=1.8 * confusion_counts.max(), aspect="auto")
    if len(classes) <= _MAX_LABELLED_CLASS_COUNT:
        names = [escape_mathtext(name[:24]) for name in classes]
        font_size = "small" if len(classes) <= _MAX_ANNOTATED_CLASS_COUNT else "xx-small"
        should_rotate_labels = len(classes) * max(map(len, names)) > 36
        axes.set_xticks(range(len(classes)), names, fontsize=font_size, rotation=90 * should_rotate_labels)
        axes.set_yticks(range(len(classes)), names, fontsize=font_size)
    if len(classes) <= _MAX_ANNOTATED_CLASS_COUNT:
        for (row, column), cell_count in np.ndenumerate(confusion_counts):
            axes.text(column, row, f"{cell_count:.0f}", ha="center", va="center", fontsize="small")
    else:
        axes.figure.colorbar(image, pad=0.02, label="test rows")
    axes.set(title="Confusion matrix (test data)", xlabel="predicted", ylabel="true")
