"""Running a sweep over any options and seeds, on any backend."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from labrc.backends.factory import get_knob_names, get_settings_class
from labrc.config.experiment import Experiment
from labrc.core.errors import InputError
from labrc.core.provenance import Provenance
from labrc.core.settings import SEEDED_COMPONENTS
from labrc.storage.journal import Journal
from labrc.storage.run_remarks import describe_mask
from labrc.studies.request import Request, check_data_unchanged
from labrc.studies.sweep.executors import ExecutionOptions, score_points
from labrc.studies.sweep.feasibility import InfeasiblePointError
from labrc.studies.sweep.grid import Grid, list_varied_components, parse_data_seed
from labrc.studies.sweep.loop_check import check_sweep_loop
from labrc.studies.sweep.point import Point
from labrc.studies.sweep.result import Sweep, build_sweep
from labrc.tasks import get_task_class

_MAX_SAMPLE_COUNT = 20  # values of each axis that are parsed before its name is reported as invalid


def run_sweep(
    request: Request,
    grid: Grid,
    output_directory: Path | None,
    execution: ExecutionOptions,
    *,
    keep_runs: bool,
    on_end: Callable[[Sweep], None],
) -> Sweep:
    """Score the points of `grid` that the journal lacks. `on_end` receives the partial sweep, even after an error."""
    if keep_runs and not output_directory:
        raise InputError("keep_runs needs an output directory: give out")
    origin_fields = _build_origin_fields(_add_selection_options(request), grid)
    grid_points = _build_points(request, grid)
    data_digests = request.compute_data_digests(grid.axes)
    # The grid is stored as pairs, because point indices depend on the order of the axes.
    with Journal(
        output_directory, {**request.to_journal_request(grid.axes), "grid": list(grid.axes.items())}
    ) as journal:
        runs_directory = output_directory / "runs" if output_directory and keep_runs else None
        points_by_index = {point.number: replace(point, runs_directory=runs_directory) for point in grid_points}
        scored_indices = [entry["point"] for entry in journal.entries if not (entry["reference"] or "error" in entry)]
        finished_indices = set(scored_indices)
        pending_points = [
            point for point_index, point in points_by_index.items() if point_index not in finished_indices
        ]
        if pending_points:
            journal.check_resumable()
        if pending_points and scored_indices:
            _check_same_scoring(request, grid, journal)
        if not pending_points:
            journal.add_labels(request.build_origin({}))
        execution = replace(execution, check_loop=partial(check_sweep_loop, request, journal, points_by_index))
        try:
            for point_result in score_points(
                pending_points, execution, [points_by_index[point_index] for point_index in scored_indices]
            ):
                check_data_unchanged(data_digests)  # each point reads its data again
                origin_index = journal.add_origin(
                    request.build_origin(point_result.pop("provenance", {})) | origin_fields
                )
                journal.add({**point_result, "origin": origin_index, "time": time.strftime("%Y-%m-%dT%H:%M:%S")})
                finished_indices.add(point_result["point"])
                execution.progress("sweeping", len(finished_indices) - 1, len(grid_points))
        except InfeasiblePointError:
            journal.discard_request()
            raise
        finally:
            sweep = build_sweep(request.task, request.options, grid, journal.entries, journal.origins)
            on_end(sweep)
    if journal.origins:
        for remark in describe_mask(
            _parse_sample_experiments(_add_selection_options(request), grid)[0], journal.origins[-1]
        ):
            logging.getLogger("labrc").warning("%s", remark)
    return sweep


def _check_same_scoring(request: Request, grid: Grid, journal: Journal) -> None:
    """Raise InputError if release 0.2.0 scored the journal's points differently."""
    if not journal.has_origin_from_0_2_0:
        return
    experiment = _parse_sample_experiments(_add_selection_options(request), grid)[0]
    if experiment.task.name == "classify" or experiment.build_problem().folds:
        raise InputError(
            f"{journal.directory} was begun by labrc 0.2.0, which scored {request.task} differently, so its points cannot be "
            f"ranked with new ones: choose another --out. labrc report {journal.directory} shows what it has"
        )


def plan_points(request: Request, grid: Grid) -> list[Point]:
    _parse_sample_experiments(_add_selection_options(request), grid)
    return _build_points(request, grid)


def _build_points(request: Request, grid: Grid) -> list[Point]:
    request = _add_selection_options(request)
    points = []
    for point_index in grid.order_points(get_settings_class(request.rig), get_knob_names(request.rig)):
        point_values = grid.get_values(point_index)
        points.append(Point(point_index, replace(request, options={**request.options, **point_values}), point_values))
    return points


def _parse_sample_experiments(request: Request, grid: Grid) -> list[Experiment]:
    """Parse a sample of the grid's points, so that a misspelt option name is reported once, before the sweep starts.

    A single invalid value fails only the points that use it.
    """
    if "metric" in grid.axes:
        raise InputError("scores by different metrics cannot be ranked: give one metric")
    errors = []
    experiments = []
    max_axis_length = max(map(len, grid.axes.values()))
    for sample_index in range(min(max_axis_length, _MAX_SAMPLE_COUNT)):
        try:
            experiments.append(
                request.parse_experiment(
                    {name: axis_values[-1 - sample_index % len(axis_values)] for name, axis_values in grid.axes.items()}
                )
            )
        except InputError as error:
            errors.append(error)
    if not experiments:
        raise errors[0]
    for component in SEEDED_COMPONENTS:
        if f"{component}_seed" in grid.axes and not any(
            component in experiment.get_seeded_components() for experiment in experiments
        ):
            raise InputError(f"{component}_seed would change nothing: this sweep draws no {component}")
    return experiments


def _build_origin_fields(request: Request, grid: Grid) -> Provenance:
    """Return the fields that a sweep adds to each of its origins."""
    experiments = _parse_sample_experiments(request, grid)
    first_options, *other_options = (experiment.to_stored_options() for experiment in experiments)
    shared_options = {
        name: value
        for name, value in first_options.items()
        if all(sample_options.get(name) == value for sample_options in other_options)
    }
    varied_names = [name for name, axis_values in grid.axes.items() if len(axis_values) > 1]
    return {"options": shared_options, "seeded": list_varied_components(varied_names, experiments)}


def _add_selection_options(request: Request) -> Request:
    selection_options = get_task_class(request.task).get_selection_options(parse_data_seed(request.options))
    return replace(request, options={**selection_options, **request.options})
