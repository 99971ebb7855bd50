"""The result of a sweep, built from its journal."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from labrc.config.option_registry import get_all_options, to_typed_value
from labrc.core.errors import InputError
from labrc.core.labels import Labels
from labrc.core.provenance import Provenance
from labrc.core.result_repr import ResultRepr
from labrc.core.settings import SEED_OPTIONS, SEEDED_COMPONENTS
from labrc.learning.metrics import METRICS
from labrc.storage.journal import read_journal, read_origins
from labrc.storage.records import flatten_readings
from labrc.storage.xarray_export import build_dataset_attributes, build_sweep_dataset
from labrc.studies.sweep.grid import Grid
from labrc.tasks import get_task_class

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, Any]  # a journal entry, with the option values of its point


@dataclass(frozen=True, repr=False)
class Sweep(ResultRepr):
    """The result of `labrc.sweep` and `labrc.load_sweep`.

    Attributes
    ----------
    axes
        The values of each option that was varied.
    rows
        The journal entry of each point in grid order, with its axis values. On a bench, the repeated measurements
        of the reference point follow. They have no axis values, so grouping by an axis excludes them.
    seeded
        The components (mask, data, noise) whose seed is varied. Error bars show the variation over these.
    origins
        The labrc version, the instruments, the calibration, and your notes and tags. A row's `origin` is a
        1-based index into them.

    Examples
    --------
    >>> import labrc
    >>> result = labrc.sweep("memory", {"kappa": [0.3, 0.9]}, "ideal", nodes=50, snr_db=40)
    >>> result.ranked()[0]["kappa"], result.table.kappa.tolist()
    (0.9, [0.3, 0.9])
    """

    task: str
    axes: dict[str, list[object]]
    rows: list[Row]
    metric: str
    seeded: list[str] = field(default_factory=list)
    origins: list[Provenance] = field(default_factory=list)

    @property
    def points(self) -> list[Row]:
        """The rows without the repeated measurements of the reference point."""
        return [row for row in self.rows if not row["reference"]]

    @property
    def size(self) -> int:
        """The number of points in the complete grid."""
        return math.prod(map(len, self.axes.values()))

    def get_typed_rows(self) -> list[Row]:
        """Return the rows with values in command-line form: an SNR of None, which pandas treats as NaN, becomes inf."""
        return [row | {name: to_typed_value(name, row[name]) for name in self.axes if name in row} for row in self.rows]

    def to_xarray(self) -> Any:
        """Return a Dataset with a dimension for each axis and a variable for each score.

        It needs the `xarray` extra.
        """
        attributes = build_dataset_attributes({"task": self.task, "metric": self.metric}, self.origins, self.simulated)
        units = {name: option.metadata.unit for name, option in get_all_options().items()}
        axes = {name: [to_typed_value(name, value) for value in axis_values] for name, axis_values in self.axes.items()}
        return build_sweep_dataset(axes, units, self.points, attributes)

    @property
    def table(self) -> "pd.DataFrame":
        """The rows as a DataFrame."""
        import pandas as pd

        table = pd.DataFrame(self.get_typed_rows())
        integer_axes = [
            name for name, axis_values in self.axes.items() if all(type(value) is int for value in axis_values)
        ]
        return table.astype({name: "Int64" for name in integer_axes if name in table and table[name].isna().any()})

    @property
    def has_validation(self) -> bool:
        """Whether every scored row has a validation score. A `classify` sweep of format version 1 has none."""
        return all(row["validation_score"] is not None for row in self.rows if "score" in row)

    @property
    def simulated(self) -> bool:
        return any(row.get("simulated") for row in self.rows)

    def ranked(self) -> list[Row]:
        """Return each setting's mean scores over its seeds, sorted by validation score with the best first."""
        axis_names = [name for name in self.axes if name not in SEED_OPTIONS]
        score_columns = ["validation_score", "score"] if self.has_validation else ["score"]
        rows_by_setting = defaultdict(list)
        for row in self.rows:
            if "score" in row and not row["reference"]:
                rows_by_setting[tuple(row[name] for name in axis_names)].append(row)
        mean_rows = []
        for setting_rows in rows_by_setting.values():
            option_values = {name: setting_rows[0][name] for name in axis_names}
            mean_rows.append(
                option_values
                | {score_column: fmean(row[score_column] for row in setting_rows) for score_column in score_columns}
            )
        return sorted(mean_rows, key=lambda row: row[score_columns[0]], reverse=METRICS[self.metric].higher_is_better)

    def format_scores(self, row: Row) -> Row:
        """Return `row` of `ranked` with each error-free rate replaced by the text of its 95 % bound for one seed."""
        metric = METRICS[self.metric]
        trial_columns = {"score": "independent_trials", "validation_score": "independent_validation_trials"}
        formatted_row = dict(row)
        for score_column, trial_column in trial_columns.items():
            if metric.is_error_free(row.get(score_column)):
                trial_counts = [point[trial_column] for point in self.points if trial_column in point]
                formatted_row[score_column] = metric.format_score(row[score_column], min(trial_counts, default=None))
        return formatted_row

    def _format_title(self) -> str:
        scored_count = sum("score" in row for row in self.points)
        return f"{self.task}: {METRICS[self.metric].label} at {scored_count} of {self.size} points"

    def _get_display_fields(self) -> dict[str, object]:
        labels = Labels.from_origins(self.origins)
        error_messages = [row["error"] for row in self.points if "error" in row]
        return {
            **{
                name: axis_values if len(axis_values) < 8 else [*axis_values[:3], "...", axis_values[-1]]
                for name, axis_values in self.axes.items()
            },
            "best": next(map(self.format_scores, self.ranked()), None),
            "failed": f"{len(error_messages)}; the first because {error_messages[0]}" if error_messages else None,
            "notes": labels.notes,
            "tags": labels.tags,
        }


def load_sweep(folder: str | Path) -> Sweep:
    """Load the points scored so far. The sweep may have been killed, or may still be running.

    Parameters
    ----------
    folder
        The sweep's output directory, `out`.

    Examples
    --------
    >>> import labrc
    >>> _ = labrc.sweep("memory", {"kappa": [0.3, 0.9]}, "ideal", nodes=50, out="night")
    >>> len(labrc.load_sweep("night").table)
    2
    """
    directory = Path(folder)
    request, entries = read_journal(directory)
    if "grid" not in request:
        raise InputError(f"{directory} holds a tuning, not a sweep")
    return build_sweep(
        request["task"], request["options"], Grid(dict(request["grid"])), entries, read_origins(directory)
    )


def build_sweep(
    task: str, options: Mapping[str, object], grid: Grid, entries: Sequence[Row], origins: list[Provenance]
) -> Sweep:
    entries = [flatten_readings(entry) for entry in entries]
    latest_entries = {entry["point"]: entry for entry in entries if not entry["reference"]}
    point_rows = [
        {"point": point_index, **grid.get_values(point_index), **latest_entries[point_index]}
        for point_index in sorted(latest_entries)
    ]
    reference_rows = [entry for entry in entries if entry["reference"]]
    seeded_components = origins[-1].get("seeded", []) if origins else list(SEEDED_COMPONENTS)
    return Sweep(
        task,
        grid.axes,
        point_rows + reference_rows,
        get_task_class(task).resolve_metric(options),
        seeded_components,
        origins,
    )
