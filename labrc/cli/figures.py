"""The figure options, and the figure output of a command."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

FigurePath = Annotated[
    Path | None,
    typer.Option(help="Also save a figure here. A .pdf or .svg is for print, with its data beside it as CSV."),
]
FigureWidth = Annotated[
    float | None, typer.Option(help="The print figure's width in mm. Default: 86, or 178 for more than four panels.")
]


@contextmanager
def reserve_figure(
    path: Path | None,
    width_mm: float | None,
    *,
    panel: int | None = None,
    study_directory: Path | None = None,
    allow_identical_csv: bool = False,
) -> Iterator[Callable[[object], list[Path]]]:
    """Reserve the figure's paths before the work starts. Yield a function that saves a result and returns the paths.

    An existing figure is replaced only if it shows the study in `study_directory`, and is backed up first if it was
    edited. With `allow_identical_csv`, the CSV file may already exist if its contents are identical.
    """
    from labrc.core.errors import InputError

    if path is None:
        if width_mm is not None:
            raise InputError("--width applies only to a figure: give --figure too")
        yield lambda result: []
        return
    from labrc.core.files import refuse_existing, reserve_outputs
    from labrc.plots.layout import check_figure_path, check_width
    from labrc.plots.results import is_for_print, save_figure
    from labrc.storage.generated_files import preserve_edits

    check_figure_path(path)
    if width_mm is not None:
        check_width(width_mm)
    output_paths = [path, path.with_suffix(".csv")] if is_for_print(path, width_mm) else [path]

    def save_result_figure(result: object) -> list[Path]:
        with preserve_edits(study_directory, *output_paths) if study_directory else nullcontext():
            save_figure(result, path, width_mm, panel)
        return output_paths

    if not (study_directory and _is_figure_of_study(path, study_directory)):
        refuse_existing(*(output_paths[:1] if allow_identical_csv else output_paths))
    with reserve_outputs(*output_paths, may_exist=True):
        yield save_result_figure


def _is_figure_of_study(figure: Path, study_directory: Path) -> bool:
    from labrc.core.errors import InputError
    from labrc.storage.figure_metadata import read_figure_metadata
    from labrc.storage.journal import read_origins

    try:
        figure_origins, study_origins = read_figure_metadata(figure)["origins"], read_origins(study_directory)
    except InputError:
        return False
    return bool(figure_origins and study_origins) and figure_origins[0]["time"] == study_origins[0]["time"]


def print_saved(files: list[Path]) -> None:
    if files:
        print("saved " + " and ".join(map(str, files)))
