"""One task on several reservoirs, with equal node counts and equal data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from labrc.core.errors import InputError
from labrc.core.progress import ProgressCallback
from labrc.core.provenance import Provenance, register_origin
from labrc.core.result_repr import ResultRepr
from labrc.learning.metrics import METRICS
from labrc.storage.figure_metadata import read_figure_metadata
from labrc.storage.records import flatten_readings
from labrc.studies.request import Request
from labrc.studies.sweep.executors import ExecutionOptions, score_points
from labrc.studies.sweep.grid import list_varied_components, parse_first_seed
from labrc.studies.sweep.point import Point, PointResult
from labrc.tasks import get_task_class

MAX_SEED_COUNT = 1000


class ComparedRow(PointResult, total=False):
    reservoir: str
    seed: int


class MeanScore(TypedDict):
    reservoir: str
    mean: float | None
    std: float | None
    seeds: int


@dataclass(frozen=True, repr=False)
class Comparison(ResultRepr):
    """The result of `labrc.compare`.

    Attributes
    ----------
    rows
        One row for each reservoir and seed, with its scores or its error.
    seeded
        The components (mask, data, noise) whose seed changes between a reservoir's rows.
    origins
        The labrc version, and each bench's instruments and calibration. A row's `origin` is a 1-based index into them.

    Examples
    --------
    >>> import labrc
    >>> result = labrc.compare("narma10", ["ideal", "network"], seeds=2, nodes=50)
    >>> [row["reservoir"] for row in result.summary()]
    ['ideal', 'network', 'linear baseline']
    """

    task: str
    rows: list[ComparedRow]
    metric: str
    seeded: list[str] = field(default_factory=list)
    origins: list[Provenance] = field(default_factory=list)

    @property
    def simulated(self) -> bool:
        return any(row.get("simulated") for row in self.rows)

    def scores(self) -> dict[str, list[float]]:
        """Return the scores of the successful seeds for each reservoir, followed by those of the baselines."""
        scores_by_reservoir: dict[str, list[float]] = {row["reservoir"]: [] for row in self.rows}
        baselines_by_seed: dict[int, list[float]] = {}
        for row in self.rows:
            if "score" in row:
                scores_by_reservoir[row["reservoir"]].append(row["score"])
                baselines_by_seed.setdefault(row["seed"], []).append(row["baseline"])
        # A seed's baselines differ only if one reservoir receives more inputs. The best baseline is then used.
        select_best = max if METRICS[self.metric].higher_is_better else min
        scores_by_reservoir["linear baseline"] = [
            select_best(seed_scores) for seed_scores in baselines_by_seed.values()
        ]
        last_value_by_seed = {row["seed"]: row["last_value"] for row in self.rows if "last_value" in row}
        if last_value_by_seed:
            scores_by_reservoir["last value"] = list(last_value_by_seed.values())
        return scores_by_reservoir

    def summary(self) -> list[MeanScore]:
        """Return the mean and standard deviation of each entry of `scores`."""
        return [
            MeanScore(
                reservoir=reservoir_name,
                mean=float(np.mean(seed_scores)) if seed_scores else None,
                std=float(np.std(seed_scores, ddof=1)) if len(seed_scores) > 1 else None,
                seeds=len(seed_scores),
            )
            for reservoir_name, seed_scores in self.scores().items()
        ]

    def format_score(self, score: float) -> str:
        """Return the text of a mean `score`. A rate with no errors is shown as its 95 % bound for one seed."""
        trial_counts = [row["independent_trials"] for row in self.rows if "independent_trials" in row]
        return METRICS[self.metric].format_score(score, min(trial_counts, default=None))

    def _format_title(self) -> str:
        return f"{self.task}: {METRICS[self.metric].label}, mean ± standard deviation"

    def _get_display_fields(self) -> dict[str, object]:
        scored_rows = [row for row in self.summary() if row["seeds"]]
        return {
            row["reservoir"]: self.format_score(row["mean"] or 0.0) + (f" ± {row['std']:.2g}" if row["std"] else "")
            for row in scored_rows
        }


def build_table_rows(comparison: Comparison) -> list[dict[str, object]]:
    """Return the rows of `comparison`, with a column for each setpoint and meter."""
    return [flatten_readings(row) for row in comparison.rows]


def build_figure_contents(comparison: Comparison) -> dict[str, object]:
    """Return the data that a figure stores.

    Instrument errors are redacted, because they may contain a lab's address.
    """
    rows = [{**row, "error": "an instrument failed"} if row.get("rig_failed") else row for row in comparison.rows]
    return {"rows": rows, "metric": comparison.metric, "seeded": comparison.seeded}


def load_comparison(figure_path: Path) -> Comparison:
    metadata = read_figure_metadata(figure_path)
    figure_contents: Any = metadata.get("contents")
    if not figure_contents:
        raise InputError(
            f"{figure_path} is a figure, and only a comparison is drawn again from one: "
            "give the run file or the study's directory"
        )
    return Comparison(metadata["title"], origins=metadata["origins"], **figure_contents)


def run_comparison(
    task: str,
    requests: Mapping[str, Request],
    common_options: Mapping[str, object],
    seed_count: int,
    worker_count: int | None,
    progress: ProgressCallback,
) -> Comparison:
    """Score `task` on each reservoir. `requests` maps a label to a rig and the options specific to it."""
    if not requests or not 1 <= seed_count <= MAX_SEED_COUNT:
        raise InputError(f"a comparison needs at least one reservoir, and 1 to {MAX_SEED_COUNT} seeds")
    shared_names = {"nodes", "seed", "data_seed", *get_task_class(task).model_fields} - {"inputs"}
    common_options = {**get_task_class(task).get_comparison_options(), **common_options}
    start_seed = parse_first_seed(common_options)
    experiments = []
    points: list[Point] = []
    rows: list[ComparedRow] = []
    for label, request in requests.items():
        conflicting_names = [option_name for option_name in request.options if option_name in shared_names]
        if conflicting_names:
            raise InputError(
                f"{', '.join(conflicting_names)} must be the same for all reservoirs, so {label} cannot have its own"
            )
        for seed in range(start_seed, start_seed + seed_count):
            points.append(
                Point(len(points), replace(request, options={**common_options, **request.options, "seed": seed}))
            )
            rows.append({"reservoir": label, "seed": seed})
        # reports an invalid option once, before any point runs
        experiments.append(points[-1].request.parse_experiment())
    finished_count = 0
    origins: list[Provenance] = []
    for point_result in score_points(points, ExecutionOptions(worker_count, skips_unreachable=True, progress=progress)):
        if not point_result.pop("reference"):
            point_index = point_result.pop("point")
            point_result["origin"] = register_origin(
                origins, points[point_index].request.build_origin(point_result.pop("provenance", {}))
            )
            rows[point_index] = {**rows[point_index], **point_result}
            finished_count += 1
        progress("comparing", finished_count - 1, len(points))
    return Comparison(
        task,
        rows,
        get_task_class(task).resolve_metric(common_options),
        list_varied_components(["seed"], experiments),
        origins,
    )
