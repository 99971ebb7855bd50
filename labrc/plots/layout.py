"""The layout of a figure's panels, for the screen or for print."""

import io
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from labrc.core.errors import InputError
from labrc.core.files import write_atomically
from labrc.core.provenance import Provenance
from labrc.storage.figure_metadata import FIGURE_SUFFIXES, METADATA_KEYS, encode_figure_metadata

Panel = Callable[[Any], None]  # a function that draws on the given axes

COLUMN_WIDTH_MM = 86.0
PAGE_WIDTH_MM = 178.0
_WIDTH_RANGE_MM = (50.0, 1000.0)
_MIN_PANEL_WIDTH_MM = 58.0
_MAX_SINGLE_COLUMN_PANEL_COUNT = 4
_MAX_HEIGHT_MM = 230.0
_MM_PER_INCH = 25.4
_PRINT_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 8,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "axes.linewidth": 0.6,
}
_FONT_EMBEDDING: Any = {"pdf.fonttype": 42, "svg.fonttype": "none"}  # journals reject Type 3 fonts


class StampedFigure(Figure):
    """A Figure that displays in a notebook without pyplot, and writes its provenance into each file's metadata."""

    stamp = ""

    def savefig(self, fname: Any, **options: Any) -> None:
        name = str(getattr(fname, "name", fname))
        file_format = (options.get("format") or Path(name).suffix[1:] or matplotlib.rcParams["savefig.format"]).lower()
        if self.stamp and (key := METADATA_KEYS.get(f".{file_format}")):
            options["metadata"] = {key: self.stamp, **(options.get("metadata") or {})}
        with matplotlib.rc_context(_FONT_EMBEDDING):
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        image_buffer = io.BytesIO()
        self.savefig(image_buffer, format="png")
        return image_buffer.getvalue()


@dataclass(frozen=True)
class Layout:
    """The title, panels and provenance of a result's figure."""

    title: str
    panels: Sequence[Panel]
    column_count: int
    simulated: bool
    origins: Sequence[Provenance] = ()
    # the data to export; if empty, it is extracted from the figure
    data_rows: Sequence[Mapping[str, object]] = ()
    diagnostic_panels: Sequence[Panel] = ()  # shown on screen, but omitted in print
    # stored in the file's metadata, so that the result can be loaded from the figure
    result_data: Mapping[str, object] = field(default_factory=dict)

    def select_panel(self, panel_number: int) -> Layout:
        """Return a layout with only the panel `panel_number`, counted from 1."""
        panels = [*self.panels, *self.diagnostic_panels]
        if not 1 <= panel_number <= len(panels):
            raise InputError(f"this figure has panels 1 to {len(panels)}, and no panel {panel_number}")
        data_rows = [row for row in self.data_rows if row.get("panel", 1) == panel_number]
        return replace(self, panels=[panels[panel_number - 1]], diagnostic_panels=(), data_rows=data_rows)

    def get_default_width_mm(self) -> float:
        return COLUMN_WIDTH_MM if len(self.panels) <= _MAX_SINGLE_COLUMN_PANEL_COUNT else PAGE_WIDTH_MM

    def draw(self, width_mm: float | None = None) -> StampedFigure:
        """Draw the figure for the screen or, if `width_mm` is given, for print.

        A print figure has no title, because a journal adds a caption. It keeps the label "simulated".
        """
        if width_mm is None:
            full_layout = replace(self, panels=[*self.panels, *self.diagnostic_panels])
            column_count = min(self.column_count, len(full_layout.panels))
            return full_layout._draw_grid(column_count, 4.8 * column_count + 0.4, 3.5, self.title)
        check_width(width_mm)
        column_count = min(max(int(width_mm // _MIN_PANEL_WIDTH_MM), 1), self.column_count, len(self.panels))
        width_in = width_mm / _MM_PER_INCH
        with matplotlib.rc_context(_PRINT_STYLE):
            row_count = math.ceil(len(self.panels) / column_count)
            height_in = max((0.8 if len(self.panels) == 1 else 0.64) * width_in / column_count, 2.1)
            return self._draw_grid(
                column_count, width_in, max(min(height_in, _MAX_HEIGHT_MM / _MM_PER_INCH / row_count), 1.5), ""
            )

    def _draw_grid(self, column_count: int, width_in: float, panel_height_in: float, title: str) -> StampedFigure:
        row_count = math.ceil(len(self.panels) / column_count)
        figure = StampedFigure(
            figsize=(width_in, panel_height_in * row_count + (0.4 if title else 0.15)), layout="constrained"
        )
        figure.stamp = encode_figure_metadata(self.title, self.origins, self.simulated, self.result_data)
        if title:
            full_title = title + ("  [simulated]" if self.simulated else "")
            figure.suptitle(full_title.replace("$", r"\$"), fontweight="bold", wrap=True)
        elif self.simulated:
            figure.suptitle("simulated", x=0.99, ha="right", color="0.4", fontsize="small")
        for panel_number, panel in enumerate(self.panels, 1):
            axes = figure.add_subplot(row_count, column_count, panel_number)
            panel(axes)
            _wrap_title(axes, width_in / column_count)
            move_legend_above_axes(axes, width_in / column_count)
        return figure


def _wrap_title(axes: Any, width_in: float) -> None:
    character_count = _estimate_character_count(0.78 * width_in, axes.title.get_fontsize())
    axes.set_title(textwrap.fill(axes.get_title(), character_count, break_long_words=False))


def _estimate_character_count(width_in: float, font_size_pt: float) -> int:
    return int(width_in * 72 / (0.53 * font_size_pt))


def move_legend_above_axes(axes: Any, width_in: float) -> None:
    """Move the legend between the title and the axes, where it covers no data. `width_in` is the panel's width."""
    legend = axes.get_legend()
    if legend is None:
        return
    handles, labels = axes.get_legend_handles_labels()
    font_size_pt = 0.88 * matplotlib.rcParams["font.size"]
    character_count = _estimate_character_count(0.8 * width_in, font_size_pt)
    title_lines = textwrap.wrap(legend.get_title().get_text(), character_count)
    row_count = math.ceil(len(labels) / max(character_count // (max(map(len, labels)) + 6), 1))
    new_legend = axes.legend(
        handles,
        labels,
        title="\n".join(title_lines) or None,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=math.ceil(len(labels) / row_count),
        fontsize=font_size_pt,
        title_fontsize=font_size_pt,
        markerscale=legend.markerscale,
        frameon=False,
        borderaxespad=0,
        borderpad=0.2,
        labelspacing=0.25,
        handlelength=1.5,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    for text in new_legend.get_texts():
        text.set_parse_math(False)
    axes.set_title(axes.get_title(), pad=4 + 1.32 * font_size_pt * (row_count + len(title_lines)), y=1)


def check_figure_path(path: Path) -> Path:
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(f"{path} is a figure, so its name must end in .png, .pdf or .svg")
    return path


def check_width(width_mm: float) -> None:
    if not _WIDTH_RANGE_MM[0] <= width_mm <= _WIDTH_RANGE_MM[1]:
        raise InputError(
            f"a figure's width must be from {_WIDTH_RANGE_MM[0]:g} to {_WIDTH_RANGE_MM[1]:g} mm, not {width_mm:g}"
        )


def write_figure(figure: Figure, path: Path, dpi: int = 100) -> None:
    with write_atomically(check_figure_path(path)) as temporary_path:
        figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=dpi)
