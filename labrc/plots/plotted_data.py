"""Extraction of the plotted data from a figure, so that the exported CSV file cannot differ from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.container import BarContainer
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch

Row = dict[str, object]


def extract_plotted_data(figure: Figure) -> list[Row]:
    """Return a row for each curve point, bar and image cell in `figure`."""
    rows = []
    for axes in figure.axes:
        panel_labels = {"panel": axes.get_title(), "x_axis": axes.get_xlabel(), "y_axis": axes.get_ylabel()}
        rows += [
            panel_labels | point
            for point in (*_extract_curves(axes), *_extract_bars(axes), *_extract_image_cells(axes))
        ]
    return rows


def _get_series_name(artist: Any, curve_number: int) -> str:
    label = artist.get_label()
    return label if label and not label.startswith("_") else f"curve {curve_number}"


def _extract_curves(axes: Any) -> Iterator[Row]:
    for curve_number, line in enumerate(axes.lines, 1):
        if line.get_transform() == axes.transData:  # lines in other coordinates are reference lines
            yield from (
                {"series": _get_series_name(line, curve_number), "x": x, "y": y} for x, y in line.get_xydata().tolist()
            )
    for curve_number, step_patch in enumerate((patch for patch in axes.patches if isinstance(patch, StepPatch)), 1):
        bin_heights, bin_edges, _ = step_patch.get_data()
        for x, y in zip(((bin_edges[1:] + bin_edges[:-1]) / 2).tolist(), bin_heights.tolist(), strict=True):
            yield {"series": _get_series_name(step_patch, curve_number), "x": x, "y": y}


def _extract_bars(axes: Any) -> Iterator[Row]:
    for bar_container in (container for container in axes.containers if isinstance(container, BarContainer)):
        for bar in bar_container:
            bar_centre = bar.get_center()[0]
            x_value = (
                " ".join(axes.xaxis.get_major_formatter()(bar_centre).split())
                if axes.xaxis.have_units()
                else bar_centre
            )
            yield {"series": "bars", "x": x_value, "y": bar.get_height()}


def _extract_image_cells(axes: Any) -> Iterator[Row]:
    for image in axes.images:
        rows, columns = (
            _get_cell_labels(axis, cell_count)
            for axis, cell_count in zip((axes.yaxis, axes.xaxis), image.get_size(), strict=True)
        )
        for (row, column), value in np.ndenumerate(np.ma.filled(image.get_array().astype(float), np.nan)):
            yield {"series": "image", "x": columns[column], "y": rows[row], "value": float(value)}


def _get_cell_labels(axis: Any, cell_count: int) -> list[object]:
    """Return the tick labels of an image's `axis` if every cell has one, and otherwise the cell indices."""
    has_tick_per_cell = np.array_equal(axis.get_majorticklocs(), np.arange(cell_count))
    return [label.get_text() for label in axis.get_ticklabels()] if has_tick_per_cell else list(range(cell_count))
