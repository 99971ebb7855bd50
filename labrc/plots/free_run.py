"""Panels for a free-running forecast."""

from functools import partial
from typing import Any

import numpy as np

from labrc.experiment.free_run import MAX_VALID_ERROR, compute_free_run_errors
from labrc.learning.outcome import FreeRun
from labrc.plots.layout import Panel
from labrc.plots.predictions import MAX_TARGET_PANEL_COUNT, get_target_labels
from labrc.storage.run import Run

_MAX_POINT_COUNT = 6000


def build_free_run_panels(run: Run) -> list[Panel]:
    columns = range(min(len(get_target_labels(run)), MAX_TARGET_PANEL_COUNT))
    forecast_panels: list[Panel] = [partial(draw_free_run, run, column) for column in columns]
    return [*forecast_panels, partial(draw_free_run_errors, run), partial(draw_attractor, run)]


def draw_free_run(run: Run, column: int, axes: Any) -> None:
    free_run = _get_free_run(run)
    median_index = np.argsort(free_run.valid_steps)[len(free_run.starts) // 2]
    start_index = free_run.starts[median_index]
    step_numbers = np.arange(1, free_run.steps + 1)
    axes.plot(
        step_numbers,
        _get_target_series(run)[start_index : start_index + free_run.steps, column],
        linewidth=1,
        label="target",
    )
    axes.plot(step_numbers, free_run.forecasts[median_index, :, column], linewidth=1, label="running free")
    axes.axvline(free_run.valid_steps[median_index], color="0.4", linestyle=":")
    axes.legend()
    axes.set(title=f"A typical start: valid for {free_run.valid_steps[median_index]} steps", xlabel="step")
    axes.set_ylabel(get_target_labels(run)[column])


def draw_free_run_errors(run: Run, axes: Any) -> None:
    free_run = _get_free_run(run)
    forecast_errors = compute_free_run_errors(run.problem, free_run.starts, free_run.forecasts)
    lower_quartile, median, upper_quartile = np.percentile(forecast_errors, [25, 50, 75], axis=0)
    step_numbers = np.arange(1, free_run.steps + 1)
    axes.fill_between(step_numbers, lower_quartile, upper_quartile, alpha=0.3, linewidth=0)
    axes.semilogy(step_numbers, median, linewidth=1)
    axes.axhline(MAX_VALID_ERROR, color="0.4", linestyle=":")
    axes.set(title=f"Median and quartiles of {len(forecast_errors)} start points", xlabel="step", ylabel="error / σ")


def draw_attractor(run: Run, axes: Any) -> None:
    """Plot the last target column against the first. A single column is plotted against its delayed copy."""
    free_run = _get_free_run(run)
    series = _get_target_series(run)[run.problem.test][:_MAX_POINT_COUNT]
    names = get_target_labels(run)
    lag = 0 if series.shape[1] > 1 else min(_estimate_decorrelation_lag(series[:, 0]), free_run.steps // 2)
    forecasts = free_run.forecasts[: max(_MAX_POINT_COUNT // free_run.steps, 1), :_MAX_POINT_COUNT]
    for trajectories, label in ((series[None], "target"), (forecasts, "running free")):
        lagged_values = trajectories[:, : trajectories.shape[1] - lag, 0]
        axes.plot(lagged_values.ravel(), trajectories[:, lag:, -1].ravel(), ".", markersize=1.5, alpha=0.6, label=label)
    axes.legend(markerscale=6)
    axes.set_title("Attractor")
    axes.set_xlabel(f"{names[0]}, {lag} steps before" if lag else names[0])
    axes.set_ylabel(names[-1])


def _estimate_decorrelation_lag(series: np.ndarray) -> int:
    centred_series = series - series.mean()
    lags = range(1, min(len(series) // 4, 200))
    return next(
        (lag for lag in lags if centred_series[lag:] @ centred_series[:-lag] < 0.2 * (centred_series @ centred_series)),
        1,
    )


def _get_free_run(run: Run) -> FreeRun:
    assert run.result.free_run
    return run.result.free_run


def _get_target_series(run: Run) -> np.ndarray:
    return run.targets.reshape(len(run.targets), -1)
