"""Execution of all jobs, and export of the figures, their data and the claims to a new directory."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import delayed

from labrc.api.reservoirs import open_reservoir
from labrc.backends.factory import get_settings_class
from labrc.core.files import reserve_outputs
from labrc.core.progress import ProgressCallback
from labrc.learning.metrics import compute_rate_interval
from labrc.paper.claims import Claim, check_claims
from labrc.paper.jobs import DATA_SET_FILES, Row, generate_bench_jobs, generate_model_jobs
from labrc.paper.plots import draw_figures
from labrc.plots.layout import write_figure
from labrc.storage.csv_writer import write_csv
from labrc.studies.workers import create_parallel
from labrc.tasks.channel import Channel
from labrc_drivers import InputError, LimitError

MISSING_DATA_MESSAGE = (
    "Fig. 6 needs {names} in --data-dir: a header, then a row for each patient with `label` and 7129 genes. They are "
    "data/golub.RData and data/shipp.RData of github.com/ramhiser/datamicroarray (Golub et al. 1999; Shipp et al. 2002)."
)


@dataclass(frozen=True)
class Reproduction:
    claims: list[Claim]
    remarks: list[str]
    simulated: bool


def reproduce_paper(
    output_directory: Path, rig: str | Path, data_directory: Path | None, quick: bool, progress: ProgressCallback
) -> Reproduction:
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.glob("[!.]*"))):
        raise InputError(
            f"{output_directory} is not an empty directory, and labrc never overwrites: choose another --out"
        )
    if data_directory and not data_directory.is_dir():
        raise InputError(f"--data-dir {data_directory} is not a directory")
    if not get_settings_class(rig).has_instruments:
        raise InputError(f"--rig is for the experimental points, so it must be a rig file or virtual, not {rig}")
    with reserve_outputs(output_directory / "claims.csv"):
        return _run_jobs_and_save(output_directory, rig, data_directory, quick, progress)


def _run_jobs_and_save(
    output_directory: Path, rig: str | Path, data_directory: Path | None, quick: bool, progress: ProgressCallback
) -> Reproduction:
    paths = {name: data_directory / file_name for name, file_name in DATA_SET_FILES.items()} if data_directory else {}
    data_paths = {name: path for name, path in paths.items() if path.is_file()}
    missing_files = [file_name for name, file_name in DATA_SET_FILES.items() if name not in data_paths]
    remarks = [MISSING_DATA_MESSAGE.format(names=" and ".join(missing_files))] if missing_files else []

    model_jobs = list(generate_model_jobs(data_paths, quick))
    bench_jobs = list(generate_bench_jobs(data_paths, quick))
    bench_rows = []
    with open_reservoir(rig) as reservoir:
        # The model runs in other processes while this process drives the bench.
        job_results = create_parallel(None, return_as="generator", pre_dispatch="all")(
            delayed(job.compute_rows)() for job in model_jobs
        )
        bench_noise = _measure_noise(reservoir)
        for job_index, job in enumerate(bench_jobs):
            progress("bench", job_index, len(bench_jobs))
            try:
                bench_rows += job.compute_rows(reservoir)
            except LimitError as error:
                remarks.append(f"Fig. {job.figure}, {job.series} at {job.x} is beyond this rig: {error}")
    model_rows = []
    for job_index, job_result in enumerate(job_results):
        progress("model", job_index, len(model_jobs))
        model_rows += job_result

    table = _summarize_rows(model_rows + bench_rows)
    claims = check_claims(table, bench_noise)
    write_csv(output_directory / "claims.csv", Claim._fields, claims)
    for name, figure in draw_figures(table, "simulated bench" if reservoir.simulated else "experiment"):
        figure_table = table[table.figure.str.startswith(name[-1])]
        write_csv(
            output_directory / f"{name}.csv",
            list(figure_table),
            figure_table.astype(object).where(figure_table.notna(), None).to_numpy().tolist(),
        )
        for suffix in (".pdf", ".png"):
            write_figure(figure, output_directory / f"{name}{suffix}", dpi=200)
    return Reproduction(claims, remarks, reservoir.simulated)


def _summarize_rows(rows: list[Row]) -> Any:
    """Return the mean, standard deviation and run count of each point, and the 95 % bound of each zero error rate."""
    table = pd.DataFrame(rows).groupby(["figure", "series", "condition", "x"], sort=False)["value"]
    table = table.agg(mean="mean", std="std", runs="count").reset_index()
    is_error_free = table.figure.str.startswith("5") & (table["mean"] == 0)
    table["bound"] = [
        compute_rate_interval(0, run_count * Channel().test)[1] if is_zero else math.nan
        for run_count, is_zero in zip(table.runs, is_error_free, strict=True)
    ]
    return table


def _measure_noise(reservoir: Any) -> dict[str, float]:
    inputs = np.random.default_rng(0).uniform(-1, 1, 300)
    calibration = reservoir.calibration
    shot_states = [reservoir.run(inputs) for _ in range(20)]
    noise_std = abs(calibration.noise_v.value * calibration.state_per_v) + 1e-12
    noise_reduction = np.std(shot_states[0] - shot_states[1]) / np.std(
        np.mean(shot_states[:10], axis=0) - np.mean(shot_states[10:], axis=0)
    )
    return {
        "snr_db": 10 * math.log10(np.mean(shot_states[0] ** 2) / noise_std**2),
        "gain_db": 20 * math.log10(noise_reduction),
    }
