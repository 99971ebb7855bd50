"""The figure of a sweep, as curves or heat maps."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize

from labrc.core.errors import InputError
from labrc.core.result_repr import format_value
from labrc.core.settings import SEED_OPTIONS
from labrc.learning.metrics import METRICS
from labrc.plots.labels import describe_error_bars, escape_mathtext, format_axis_label
from labrc.plots.layout import Layout, Panel
from labrc.studies.sweep.result import Sweep

_MAX_CURVE_COUNT = 5
_MAX_PANEL_COUNT = 12


def needs_log_scale(values: Any) -> bool:
    """Return whether `values` are positive and span more than a factor of 30."""
    return bool(np.nanmin(values) > 0 and np.nanmax(values) > 30 * np.nanmin(values))


def build_sweep_layout(sweep: Sweep) -> Layout:
    """Return the layout of `sweep`, with scores averaged over seeds.

    The longest sweep axis is the x axis. The second gives the curves or the heat map's y axis, and the others the
    panels.
    """
    if not any("score" in row for row in sweep.points):
        raise InputError("this sweep has no score to draw yet")
    varied_names = [
        name for name, axis_values in sweep.axes.items() if len(axis_values) > 1 and name not in SEED_OPTIONS
    ]
    varied_names = varied_names or sorted(sweep.axes, key=lambda name: -len(sweep.axes[name]))[:1]
    mean_scores = _average_over_seeds(sweep, varied_names)
    metric = METRICS[sweep.metric]
    score_label = metric.label
    trial_counts = [row["independent_trials"] for row in sweep.points if "independent_trials" in row]
    if trial_counts and any(map(metric.is_error_free, mean_scores.score)):
        mean_scores["score"] = [metric.bound_score(score, min(trial_counts)) for score in mean_scores.score]
        score_label += "\n(95 % bound if no errors)"
    plotter = _SweepPlotter(mean_scores, score_label, sweep.seeded)
    x_name, *other_names = sorted(
        varied_names, key=lambda name: (name not in plotter.numeric_columns, -len(sweep.axes[name]))
    )
    groups = list(mean_scores.groupby(other_names[1:], observed=True)) if other_names[1:] else [((), mean_scores)]
    is_heat_map = bool(other_names) and len(sweep.axes[other_names[0]]) > _MAX_CURVE_COUNT
    panels: list[Panel] = []
    panel_numbers = np.zeros(len(mean_scores), int)
    for panel_number, (axis_values, rows) in enumerate(groups, 1):
        panel_numbers[rows.index] = panel_number
        failed_count = int((rows.seeds == 0).sum())
        failure_note = f"{failed_count} failed" + ", in grey" * is_heat_map if failed_count else ""
        title = "; ".join(filter(None, [plotter.format_values(other_names[1:], axis_values), failure_note]))
        panels.append(
            partial(plotter.draw_heat_map if is_heat_map else plotter.draw_curves, rows, x_name, other_names[:1], title)
        )
    diagnostic_panels = [partial(_draw_drift_checks, sweep)] if len(sweep.points) < len(sweep.rows) else []
    title = f"{sweep.task}: {plotter.label}"
    if len(groups) > _MAX_PANEL_COUNT:
        title += f", in the first {_MAX_PANEL_COUNT} of {len(groups)} panels"
    mean_scores = mean_scores.assign(panel=panel_numbers) if len(groups) > 1 else mean_scores
    data_rows = mean_scores.astype(object).where(mean_scores.notna(), None).to_dict("records")
    return Layout(title, panels[:_MAX_PANEL_COUNT], 3, sweep.simulated, sweep.origins, data_rows, diagnostic_panels)


def _average_over_seeds(sweep: Sweep, varied_names: list[str]) -> Any:
    """Return a table of score statistics for each combination of `varied_names`.

    Categorical values keep their given order. A point that occurs twice in the grid counts once.
    """
    import pandas as pd

    point_sweep = replace(sweep, rows=sweep.points)
    table = point_sweep.table
    for name in sweep.axes:
        if table[name].dtype.kind not in "fi" or not np.isfinite(table[name].astype(float)).all():
            categories = [format_value(row[name]) for row in point_sweep.get_typed_rows()]
            table[name] = pd.Categorical(categories, list(dict.fromkeys(categories)))
    table = table.groupby(list(sweep.axes), as_index=False, observed=True)[["score", "baseline"]].mean()
    aggregations = {"score": ("score", "mean"), "score_sd": ("score", "std"), "seeds": ("score", "count")}
    return table.groupby(varied_names, as_index=False, observed=True).agg(**aggregations, baseline=("baseline", "mean"))


@dataclass(frozen=True)
class _SweepPlotter:
    means: Any  # the score statistics of the whole sweep
    label: str
    seeded: list[str]

    @property
    def numeric_columns(self) -> list[str]:
        return list(self.means.select_dtypes("number"))

    def format_values(self, names: list[str], values: tuple[object, ...]) -> str:
        label_parts = []
        for name, value in zip(names, values, strict=True):
            symbol, _, unit = format_axis_label(name).removesuffix(")").partition(" (")
            value_text = (
                f"{value / math.pi:.3g}π"
                if name == "phi" and isinstance(value, float)
                else f"{format_value(value)} {unit}"
            )
            label_parts.append(f"{symbol.rpartition(', ')[2]} = {value_text}".strip())
        return ", ".join(label_parts)

    def draw_curves(self, rows: Any, x_name: str, group_names: list[str], title: str, axes: Any) -> None:
        scored_rows = rows[rows.seeds > 0]
        has_bars = (scored_rows.seeds > 1).any()
        curves = list(rows.groupby(group_names, observed=True)) if group_names else [((), rows)]
        for curve_index, (group_values, curve) in enumerate(curves):
            if curve.seeds.any():
                # Offset the curves, so that their markers do not overlap at a categorical value.
                x_offset = 0.1 * (curve_index - (len(curves) - 1) / 2)
                axis_positions = (
                    self._scale_values(curve[x_name])
                    if x_name in self.numeric_columns
                    else curve[x_name].cat.codes + x_offset
                )
                error_bars = curve.score_sd if has_bars else None
                line_style = "-" if x_name in self.numeric_columns else ""
                name = self.format_values(group_names, group_values) or "reservoir"
                axes.errorbar(
                    axis_positions, curve.score, error_bars, fmt=f"o{line_style}", ms=3, capsize=2, label=name
                )
        if len(scored_rows):
            baseline_means = rows.groupby(x_name, as_index=False, observed=True).baseline.mean()
            axis_positions = (
                self._scale_values(baseline_means[x_name])
                if x_name in self.numeric_columns
                else baseline_means[x_name].cat.codes
            )
            axes.plot(axis_positions, baseline_means.baseline, ":", color="0.4", label="linear baseline")
            axes.set(yscale="log" if needs_log_scale(self.means.score) else "linear")
            # Include the whole sweep's score range, so that the panels have similar y limits.
            axes.update_datalim([(0, self.means.score.min()), (0, self.means.score.max())], updatex=False)
            axes.legend(title=describe_error_bars(scored_rows.seeds.tolist(), self.seeded) if has_bars else None)
        if x_name not in self.numeric_columns:
            categories = rows[x_name].cat.categories
            axes.set_xticks(range(len(categories)), [escape_mathtext(category) for category in categories])
        elif needs_log_scale(rows[x_name]) and rows[x_name].median() < rows[x_name].mean() / 1.5:
            axes.set(xscale="log")
        axes.set(title=escape_mathtext(title), xlabel=self._get_axis_label(x_name), ylabel=self.label)

    def draw_heat_map(self, rows: Any, x_name: str, group_names: list[str], title: str, axes: Any) -> None:
        """Draw `rows` as a heat map. Cells are evenly spaced regardless of their values, and failed points are grey."""
        cells = rows.pivot(index=group_names[0], columns=x_name, values="score")
        all_scores = self.means.score  # all panels share one colour scale
        colour_norm = (LogNorm if needs_log_scale(all_scores) else Normalize)(all_scores.min(), all_scores.max())
        image = axes.imshow(
            cells.to_numpy(float), origin="lower", aspect="auto", norm=colour_norm, interpolation="nearest"
        )
        seed_count = rows.seeds.max()
        axes.figure.colorbar(
            image, pad=0.02, label=self.label + (f", mean of {seed_count} seeds" if seed_count > 1 else "")
        )
        for axis, index in ((axes.xaxis, cells.columns), (axes.yaxis, cells.index)):
            tick_indices = np.arange(0, len(index), math.ceil((len(index) - 1) / 5) or 1)
            axis_positions = self._scale_values(index[tick_indices].to_series())
            axis.set_ticks(
                tick_indices,
                [position if isinstance(position, str) else f"{position:.3g}" for position in axis_positions],
            )
        axes.set(
            title=escape_mathtext(title),
            xlabel=self._get_axis_label(x_name),
            ylabel=self._get_axis_label(group_names[0]),
            facecolor="0.8",
        )

    def _scale_values(self, values: Any) -> list[Any]:
        if values.name not in self.numeric_columns:
            return [escape_mathtext(text) for text in values]
        return (values / (math.pi if values.name == "phi" else 1)).tolist()

    def _get_axis_label(self, name: str) -> str:
        return "φ / π" if name == "phi" and name in self.numeric_columns else format_axis_label(name)


def _draw_drift_checks(sweep: Sweep, axes: Any) -> None:
    point = sweep.rows[len(sweep.points)]["point"]
    axes.plot([row.get("score", math.nan) for row in sweep.rows if row["point"] == point], "o-")
    axes.locator_params(axis="x", integer=True)
    axes.set(title=f"Point {point} again, for drift", xlabel="visit", ylabel=METRICS[sweep.metric].label)
    axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
