"""The paper's four figures, drawn from a table of means and standard deviations.

Lines show the numerical model. Star and dot markers show the bench.
"""

from collections.abc import Iterator
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_COLOURS = {"ESN": "#000000", "ELM d=3": "#0072B2", "ELM d=6": "#D55E00", "ELM d=12": "#009E73", "ELM d=7": "#D55E00"}
_BENCH_MARKER_STYLE: Any = {
    "linestyle": "none",
    "marker": "*",
    "markersize": 8,
    "markeredgecolor": "white",
    "markeredgewidth": 0.4,
    "zorder": 5,
}


def draw_figures(table: Any, bench_name: str) -> Iterator[tuple[str, Figure]]:
    """Yield (name, figure) pairs. Save each figure before requesting the next, while the style context is active."""
    with matplotlib.rc_context(_STYLE):
        for figure_number, draw_function, column_count in (
            ("3", _draw_memory, 2),
            ("4", _draw_mackey_glass, 2),
            ("5", _draw_channel, 1),
            ("6", _draw_microarray, 2),
        ):
            rows = table[table.figure.str.fullmatch(figure_number + "[ab]?")]
            if not rows.empty:
                figure = Figure(figsize=(3.5 * column_count, 3.0), layout="constrained")
                draw_function(rows, bench_name, *figure.subplots(1, column_count, squeeze=False)[0])
                yield f"fig{figure_number}", figure


def _group_curves(rows: Any) -> Iterator[tuple[str, str, bool, Any]]:
    for (series, condition), curve in rows.groupby(["series", "condition"], sort=False):
        yield series, condition, condition.startswith("bench"), curve.sort_values("x")


def _make_legend_handle(label: str, colour: str = "0.4", **style: Any) -> Line2D:
    return Line2D([], [], label=label, color=colour, **style)


def _draw_memory(rows: Any, bench_name: str, esn_axes: Any, elm_axes: Any) -> None:
    colours = {"noise-free": "#000000", "40 dB": "#0072B2", "24 dB": "#D55E00", "bench, 1 shot": "#D55E00"}
    for series, condition, is_bench, curve in _group_curves(rows):
        line_style = {"linestyle": "none", "marker": "o", "markersize": 3} if is_bench else {}
        source_label = condition.replace("bench", bench_name) if is_bench else f"Eq. 5, {condition}"
        capacity = curve["mean"].iloc[0]
        curve = curve.iloc[1:21]
        if series == "ESN":
            esn_axes.plot(
                curve.x,
                curve["mean"],
                color=colours.get(condition, "#0072B2"),
                label=f"{source_label}: {capacity:.1f}",
                **line_style,
            )
        elif series.startswith("ELM") and (is_bench or condition == "40 dB"):
            elm_axes.plot(
                curve.x, curve["mean"], color=_COLOURS[series], label=None if is_bench else series[4:], **line_style
            )
    esn_axes.legend(title="Capacity", loc="upper right", alignment="left")
    elm_axes.legend(
        handles=[
            *elm_axes.get_legend_handles_labels()[0],
            _make_legend_handle(bench_name, linestyle="none", marker="o", markersize=3),
        ],
        loc="upper right",
    )
    for axes, title in ((esn_axes, "(a) ESN"), (elm_axes, "(b) ELM; lines are Eq. 5 at 40 dB")):
        axes.set(xlabel="lag $i$", ylabel="memory function $m(i)$", xticks=range(0, 21, 5), xlim=(0, 21))
        axes.set_title(title, loc="left")
    esn_axes.set(ylim=(-0.04, 1.75), yticks=(0, 0.5, 1))
    elm_axes.set(ylim=(-0.04, 1.75), yticks=(0, 0.5, 1))


def _draw_mackey_glass(rows: Any, bench_name: str, gamma_axes: Any, nodes_axes: Any) -> None:
    for axes, panel_name in ((gamma_axes, "4a"), (nodes_axes, "4b")):
        for series, condition, is_bench, curve in _group_curves(rows[rows.figure == panel_name]):
            line_style = _BENCH_MARKER_STYLE if is_bench else {"linestyle": "-" if condition == "noise-free" else "--"}
            axes.plot(curve.x, curve["mean"], color=_COLOURS[series], **line_style)
    node_count = int(rows[rows.figure == "4b"].x.max())
    gamma_axes.set(xlabel=r"input scaling $\gamma$", ylabel=r"$\log_{10}$ NRMSE (validation)", xscale="log")
    gamma_axes.set_xticks((0.1, 0.3, 1, 3), ("0.1", "0.3", "1", "3"))
    gamma_axes.set_title(f"(a) $D$ = {node_count}", loc="left")
    nodes_axes.set(xlabel="nodes $D$", ylabel=r"$\log_{10}$ NRMSE (test)", xlim=(0, None))
    nodes_axes.set_title(r"(b) $\gamma$ = 0.3 (ESN), 1 (ELM)", loc="left")
    legend_handles = [_make_legend_handle(series, _COLOURS[series]) for series in rows.series.unique()]
    legend_handles += [
        _make_legend_handle("Eq. 5, noise-free"),
        _make_legend_handle("Eq. 5, 40 dB and 7 bits", linestyle="--"),
        _make_legend_handle(bench_name, **_BENCH_MARKER_STYLE),
    ]
    gamma_axes.figure.legend(handles=legend_handles, loc="outside lower center", ncols=7, columnspacing=1.1)


def _draw_channel(rows: Any, bench_name: str, axes: Any) -> None:
    min_error_rate = 2e-5
    for series, _, is_bench, curve in _group_curves(rows):
        colour = _COLOURS[series]
        x_positions = curve.x + (0.12 if series == "ESN" else -0.12)
        if is_bench:
            has_errors = curve["mean"] > 0
            axes.plot(x_positions[has_errors], curve["mean"][has_errors], color=colour, **_BENCH_MARKER_STYLE)
            axes.plot(x_positions[~has_errors], curve.bound[~has_errors], "v", color=colour, markerfacecolor="none")
        else:
            lower_error = (2 * curve["std"]).clip(upper=(curve["mean"] - min_error_rate / 2).clip(lower=0))
            axes.errorbar(
                x_positions, curve["mean"], (lower_error, 2 * curve["std"]), color=colour, capsize=2, elinewidth=0.6
            )
    legend_handles = [
        _make_legend_handle(f"{series}, Eq. 5 at 40 dB", _COLOURS[series]) for series in rows.series.unique()
    ] + [_make_legend_handle(bench_name, **_BENCH_MARKER_STYLE)]
    if (rows[rows.condition.str.startswith("bench")]["mean"] == 0).any():
        legend_handles.append(
            _make_legend_handle("no errors: 95 % bound", linestyle="none", marker="v", markerfacecolor="none")
        )
    axes.legend(handles=legend_handles, loc="lower left")
    axes.set(
        xlabel="channel SNR (dB)",
        ylabel="symbol error rate",
        yscale="log",
        ylim=(min_error_rate, 0.06),
        xticks=(16, 20, 24, 28),
    )
    axes.set_title("Bars are two standard deviations", loc="left")


def _draw_microarray(rows: Any, bench_name: str, *panels: Any) -> None:
    for axes, name, title in zip(panels, ("leukemia", "dlbcl"), ("(a) Leukaemia", "(b) DLBCL"), strict=True):
        for _, condition, is_bench, curve in _group_curves(rows[rows.series == name]):
            mean = 100 * curve["mean"]
            band_half_width = 200 * curve["std"]
            if is_bench:
                axes.plot(
                    curve.x,
                    mean,
                    color="#D55E00",
                    label=bench_name + condition.removeprefix("bench"),
                    **_BENCH_MARKER_STYLE,
                )
            else:
                colour = "#000000" if condition == "noise-free" else "#0072B2"
                axes.plot(curve.x, mean, color=colour, label=f"Eq. 5, {condition}")
                axes.fill_between(
                    curve.x,
                    mean - band_half_width,
                    (mean + band_half_width).clip(upper=100),
                    color=colour,
                    alpha=0.12,
                    linewidth=0,
                )
        axes.set(xlabel="nodes $D$", ylabel="leave-one-out success (%)", ylim=(55, 101), xlim=(0, 1450))
        axes.set_title(f"{title}; bands are two standard deviations", loc="left")
        if axes.lines:
            axes.legend(loc="lower right")
