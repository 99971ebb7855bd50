"""Selection of the layout for each type of result, and saving of its figure."""

from pathlib import Path
from pkgutil import resolve_name

from labrc.core.errors import InputError
from labrc.core.files import refuse_existing, write_atomically
from labrc.plots.layout import Layout, write_figure
from labrc.plots.plotted_data import extract_plotted_data
from labrc.storage.csv_writer import write_records

# The keys are class names. The builders are imported on use, so that plotting a run does not import the calibration.
_LAYOUT_BUILDERS = {
    "Run": "summary:build_run_layout",
    "Sweep": "sweep:build_sweep_layout",
    "Comparison": "comparison:build_comparison_layout",
    "Tuning": "tuning:build_tuning_layout",
    "Character": "characterization:build_character_layout",
    "Trace": "trace:build_trace_layout",
    "Survey": "calibration:build_survey_layout",
    "Calibration": "calibration:build_calibration_layout",
    "NodeCalibration": "calibration:build_calibration_layout",
}
_PRINT_DPI = 600


def build_layout(result: object, panel: int | None = None) -> Layout:
    class_name = type(result).__name__
    if class_name not in _LAYOUT_BUILDERS:
        raise InputError(
            f"labrc plots a run, sweep, comparison, tuning, character, calibration or trace, not a {class_name}"
        )
    layout = resolve_name(f"labrc.plots.{_LAYOUT_BUILDERS[class_name]}")(result)
    return layout if panel is None else layout.select_panel(panel)


def is_for_print(path: Path, width_mm: float | None) -> bool:
    return width_mm is not None or path.suffix.lower() != ".png"


def save_figure(result: object, path: Path, width_mm: float | None = None, panel: int | None = None) -> None:
    """Save the figure of `result` to `path`.

    A PDF, an SVG or any figure with `width_mm` is drawn for print, and its data is saved beside it as CSV.
    """
    layout = build_layout(result, panel)
    if not is_for_print(path, width_mm):
        write_figure(layout.draw(), path)
        return
    figure = layout.draw(width_mm or layout.get_default_width_mm())
    csv_path = path.with_suffix(".csv")
    with write_atomically(csv_path) as temporary_path:
        write_records(temporary_path, layout.data_rows or extract_plotted_data(figure))
        # Overwrite an existing CSV file only if its figure is being replaced, or if the data is identical.
        if csv_path.exists() and not path.exists() and csv_path.read_bytes() != temporary_path.read_bytes():
            refuse_existing(csv_path)
        write_figure(figure, path, _PRINT_DPI)
