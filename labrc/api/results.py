"""The public functions that list, trace and plot results."""

from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from labrc.core.errors import InputError
from labrc.core.provenance import Provenance
from labrc.storage.figure_metadata import FIGURE_SUFFIXES, read_figure_metadata
from labrc.studies.results.listing import COLUMNS, find_results
from labrc.studies.results.loading import load_origins, load_result
from labrc.studies.results.selection import Selection

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


def list_results(
    folder: str | Path = ".",
    *,
    task: str | None = None,
    tags: str | Iterable[str] = (),
    since: str | date | None = None,
    until: str | date | None = None,
    where: str | Iterable[str] = (),
    sort: str = "created",
    reverse: bool = False,
) -> "pd.DataFrame":
    """Return a table of the runs, sweeps and tunings under a directory, as `labrc list` shows them.

    Parameters
    ----------
    folder
        The directory to search, recursively.
    task, tags
        Keep only results of `task`, and only results that have every tag in `tags`.
    since, until
        Inclusive bounds on the creation date or time, such as "2026-03-31".
    where
        Conditions on any column, such as "kappa>0.8" or "mode=elm".
    sort, reverse
        The column to sort by, and whether to reverse the order. Scores are sorted best first within each task.

    Returns
    -------
    One row per result, with its path, kind, task, scores and labels, and a column for each option. A study's row has
    the scores and settings that were best on validation data.

    Examples
    --------
    >>> import labrc
    >>> for kappa in (0.3, 0.9):
    ...     _ = labrc.run_task("memory", "ideal", nodes=20, kappa=kappa, tags="first", out=f"day/{kappa}.h5")
    >>> labrc.list_results("day", tags="first", where="kappa>0.5").kappa.tolist()
    [0.9]
    """
    import pandas as pd

    entries = Selection(task, tags, since, until, where, sort, reverse).apply(find_results(Path(folder)))
    table = pd.DataFrame(entries, columns=None if entries else COLUMNS)
    return table.assign(created=pd.to_datetime(table.created, utc=True))


def trace(path: Any) -> list[Provenance]:
    """Return the provenance of a figure or a result, as `labrc trace` shows it.

    Parameters
    ----------
    path
        A PNG, PDF or SVG that labrc drew, wherever it has been copied; a run file; a sweep's or a tuning's directory;
        or a result object.

    Returns
    -------
    One dictionary per measurement session: its `time`, `labrc_version`, `rig` and `tags`, and on a bench its
    `instruments` and its whole `calibration`. A figure omits `notes` and the rig file's `rig_text`.

    Examples
    --------
    >>> import labrc
    >>> _ = labrc.sweep("memory", {"kappa": [0.5, 0.9]}, nodes=20, train=300, validation=50, test=50, out="night")
    >>> round(labrc.trace("night/sweep.png")[0]["calibration"]["v_pi_v"][0], 1)
    4.6
    """
    if hasattr(path, "origins"):
        return list(path.origins)
    if not isinstance(path, str | Path):
        raise InputError(f"path must be a figure file, a run or a study, not a {type(path).__name__}")
    path = Path(path)
    return read_figure_metadata(path)["origins"] if path.suffix.lower() in FIGURE_SUFFIXES else load_origins(path)


def plot(result: Any, *, width_mm: float | None = None, panel: int | None = None) -> "Figure":
    """Draw a result. The figure's `savefig` stores the provenance in a PNG, PDF or SVG, for `labrc.trace`.

    Parameters
    ----------
    result
        A run, sweep, comparison, tuning, character, calibration or scope's trace. Or the path of a run file, a
        calibration file, a study's directory or a comparison's figure.
    width_mm
        For print: the figure's exact width, with 8-point text and no title. A journal's column is about 86 mm wide.
    panel
        Draw only this panel, counted from 1.

    Examples
    --------
    >>> import labrc
    >>> result = labrc.sweep("memory", {"kappa": [0.3, 0.6, 0.9]}, "ideal", nodes=20, seeds=2)
    >>> figure = labrc.plot(result, width_mm=86)
    >>> figure.savefig("memory.pdf")
    >>> figure.axes[0].get_xlabel()
    'κ'
    """
    from labrc.plots.results import build_layout

    loaded_result = load_result(Path(result)) if isinstance(result, str | Path) else result
    return build_layout(loaded_result, panel).draw(width_mm)
