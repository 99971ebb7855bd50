"""The commands `labrc list`, `trace` and `plot`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labrc.cli.console import print_json, print_table
from labrc.cli.figures import FigureWidth, print_saved, reserve_figure

if TYPE_CHECKING:
    from labrc.core.provenance import Provenance
    from labrc.studies.results.listing import Entry

JsonList = Annotated[bool, typer.Option("--json", help="Print one JSON list with every field.")]

_DEFAULT_COLUMNS = ("created", "kind", "task", "rig", "metric", "score")
_MAX_NOTES_LENGTH = 40  # characters


def list_saved_results(
    directory: Annotated[Path, typer.Argument(help="The directory to search, recursively.")] = Path(),
    task: Annotated[str | None, typer.Option(help="Only this task.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Only results with this tag. May be repeated.")] = None,
    since: Annotated[str | None, typer.Option(help="From this day or time on, such as 2026-03-31.")] = None,
    until: Annotated[str | None, typer.Option(help="Up to and including this day or time.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(help='Such as "kappa>0.8", mode=elm or "score<0.1". May be repeated.')
    ] = None,
    sort: Annotated[str, typer.Option(help="date, task, any option, or score: best first within each task.")] = "date",
    reverse: Annotated[bool, typer.Option("--reverse", help="Reverse the sort order.")] = False,
    as_json: JsonList = False,
) -> None:
    """List the runs, sweeps and tunings in a directory."""
    from labrc.studies.results.listing import find_results
    from labrc.studies.results.selection import Selection

    selection = Selection(task, tag or (), since, until, where or (), sort, reverse)
    all_entries = find_results(directory)
    entries = selection.apply(all_entries)
    if as_json:
        print_json(entries)
    elif entries:
        label_columns = [name for name in ("tags", "notes") if any(entry[name] for entry in entries)]
        columns = list(dict.fromkeys([*_DEFAULT_COLUMNS, *selection.get_referenced_columns(), "path", *label_columns]))
        print_table(columns, ([_format_cell(entry, name) for name in columns] for entry in entries))
        if any(entry["simulated"] for entry in entries):
            print("* simulated")
    else:
        print(
            f"None of the {len(all_entries)} results in {directory} matches"
            if all_entries
            else f"There are no results in {directory}"
        )


def _format_cell(entry: "Entry", name: str) -> object:
    value = entry.get(name)
    if name == "created":
        return _format_local_time(entry["created"])
    if name in ("score", "validation_score"):
        from labrc.studies.results.error_bounds import format_listed_score

        return format_listed_score(entry, name)
    if name == "kind" and not entry["complete"]:
        return f"unfinished {value}"
    if name == "rig":
        return Path(entry["rig"]).name + "*" * bool(entry["simulated"])
    if name == "notes":
        text = " ".join(entry["notes"].split())
        return text[:_MAX_NOTES_LENGTH] + "..." * (len(text) > _MAX_NOTES_LENGTH)
    return ",".join(map(str, value)) if isinstance(value, list) else "" if value is None else value


def _format_local_time(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}"


def print_provenance(
    path: Annotated[Path, typer.Argument(help="A figure that labrc drew, a run file, or a study's directory.")],
    as_json: JsonList = False,
) -> None:
    """Show the provenance of a figure or a result: labrc's version, the instruments and the calibration."""
    from labrc.api.results import trace
    from labrc.core.errors import InputError

    origins = trace(path)
    if not origins:
        raise InputError(f"{path} has no record of its origin: the studies of labrc 0.1.0 kept none")
    if as_json:
        print_json(origins)
        return
    for origin_index, origin in enumerate(origins, 1):
        local_time = _format_local_time(origin["time"])
        print(f"Origin {origin_index}: {origin['rig']} on {local_time}, with labrc {origin['labrc_version']}")
        for name, text in _describe_origin(origin).items():
            print(f"  {name:<16}{text}")


def _describe_origin(origin: "Provenance") -> dict[str, str]:
    from labrc.backends.calibration_store import get_calibration_path, parse_calibration

    origin_fields = {
        "notes": origin.get("notes"),
        "tags": ", ".join(origin.get("tags", ())),
        "rig file": origin.get("rig_file"),
    }
    origin_fields |= origin.get("instruments", {})
    if "calibration" in origin:
        calibration = parse_calibration(origin["calibration"])
        origin_fields["calibrated"] = (
            _format_local_time(calibration.time.isoformat()) + " [simulated]" * calibration.simulated
        )
        origin_fields |= calibration.format_summary()
        origin_fields["saved as"] = (
            str(get_calibration_path(calibration)) if get_calibration_path(calibration).exists() else None
        )
    elif not origin.get("instruments"):
        origin_fields["calibration"] = "none: it was computed, with no instruments"
    return {name: text for name, text in origin_fields.items() if text}


def plot_result(
    path: Annotated[
        Path, typer.Argument(help="A run or calibration file, a study's directory, or a comparison's figure.")
    ],
    out: Annotated[Path, typer.Option(help="The figure. A .pdf or .svg is for print, with its data beside it as CSV.")],
    width: FigureWidth = None,
    panel: Annotated[int | None, typer.Option(help="Draw only this panel, counted from 1.")] = None,
) -> None:
    """Draw a saved result, for the screen or for a journal."""
    from labrc.studies.results.loading import load_result

    with reserve_figure(out, width, panel=panel, allow_identical_csv=True) as save_result_figure:
        print_saved(save_result_figure(load_result(path)))
