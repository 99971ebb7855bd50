"""The runs that each figure needs. A job is a task with options, and produces rows of one long-format table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labrc.backends.factory import RigOrReservoir, use_backend
from labrc.config.experiment import Experiment
from labrc.core.labels import Labels
from labrc.core.progress import ignore_progress
from labrc.experiment.runner import run_experiment
from labrc.learning.evaluation.scoring import evaluate_problem
from labrc.learning.metrics import compute_squared_correlations

DATA_SET_FILES = {"leukemia": "leukemia.csv.gz", "dlbcl": "dlbcl.csv.gz"}
ARCHITECTURES: dict[str, dict[str, object]] = {
    "ESN": {"mode": "esn"},
    **{f"ELM d={d}": {"mode": "elm", "inputs": d} for d in (3, 6, 12)},
}
NOISE_OPTIONS: dict[str, dict[str, object]] = {"noise-free": {}, "40 dB": {"snr_db": 40}, "24 dB": {"snr_db": 24}}
PLOTTED_LAG_COUNT = 30


class Row(NamedTuple):
    figure: str
    series: str
    condition: str
    x: float
    value: float


@dataclass(frozen=True)
class Job:
    figure: str
    series: str
    condition: str  # the model's noise, or the bench's number of shots
    task: str
    options: dict[str, object]
    x: float | tuple[int, ...] = 0  # a tuple gives node counts that share one run

    def compute_rows(self, rig: RigOrReservoir = "ideal") -> list[Row]:
        return [Row(self.figure, self.series, self.condition, x, value) for x, value in self._compute_points(rig)]

    def _compute_points(self, rig: RigOrReservoir) -> list[tuple[float, float]]:
        # As in the paper, train with the pseudo-inverse, and sum the memory function (its Eq. 9) with no correction.
        options: dict[str, object] = self.options | {"ridge": 0.0}
        if self.task == "memory":
            options["discount_chance"] = False
        if isinstance(self.x, tuple):
            return _score_nested_elms(self.task, options, self.x)
        run = run_experiment(Experiment.parse(self.task, rig, options), rig, None, ignore_progress, Labels())
        if self.task == "memory":  # the total capacity is stored as lag 0
            memory_function = compute_squared_correlations(run.targets[run.problem.test], run.result.prediction)
            return [(0, run.score), *enumerate(memory_function[:PLOTTED_LAG_COUNT].tolist(), 1)]
        # The paper chooses γ on validation data and shows that error.
        score = run.result.validation_score if self.figure == "4a" else run.score
        assert score is not None
        return [(self.x, math.log10(score) if self.task == "mackey-glass" else score)]


def _score_nested_elms(
    task: str, options: dict[str, object], node_counts: tuple[int, ...]
) -> list[tuple[float, float]]:
    """Return (node count, score) pairs from one run.

    An ELM's nodes are independent, so the first D nodes of the largest ELM form an ELM of D nodes.
    """
    experiment = Experiment.parse(task, "ideal", options | {"nodes": max(node_counts)})
    problem = experiment.build_problem()
    with use_backend("ideal", experiment.settings) as reservoir:
        states = reservoir.run(problem.inputs)
    return [
        (node_count, evaluate_problem(problem, states[:, :node_count], experiment.training, np.nan)[1].score)
        for node_count in node_counts
    ]


def _repeat_over_seeds(job: Job, seed_count: int) -> Iterator[Job]:
    return (replace(job, options=job.options | {"seed": seed}) for seed in range(seed_count))


def generate_model_jobs(data_paths: dict[str, Path], quick: bool) -> Iterator[Job]:
    """Yield the jobs for the numerical model, with the paper's run counts. Fig. 4 states none, so its run count is 1."""
    memory_run_count, channel_run_count, mask_count = (2, 4, 2) if quick else (10, 100, 100)
    for noise_label, noise_options in NOISE_OPTIONS.items():
        for name, architecture in ARCHITECTURES.items():
            yield from _repeat_over_seeds(
                Job("3", name, noise_label, "memory", architecture | noise_options), memory_run_count
            )
        for phase_label in ("0.1pi", "0.6pi"):
            yield from _repeat_over_seeds(
                Job("3", f"ESN φ={phase_label}", noise_label, "memory", {"phi": phase_label, **noise_options}),
                memory_run_count,
            )

    gammas = (0.1, 0.3, 1, 5) if quick else (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 5)
    node_counts = (50, 246, 400) if quick else (25, 50, 100, 246, 400, 600, 800, 1100, 1500)
    for name, architecture in ARCHITECTURES.items():
        for noise_label, quantization_options in (("noise-free", {}), ("40 dB, 7 bits", {"snr_db": 40, "bits": 7})):
            options = architecture | quantization_options
            yield from (
                Job(
                    "4a", name, noise_label, "mackey-glass", options | {"nodes": node_counts[-1], "gamma": gamma}, gamma
                )
                for gamma in gammas
            )
            yield from (
                Job("4b", name, noise_label, "mackey-glass", options | {"nodes": node_count}, node_count)
                for node_count in node_counts
            )

    for snr_db in (16, 20, 24, 28):
        for name, mode in (("ESN", "esn"), ("ELM d=7", "elm")):
            options = {"mode": mode, "channel_snr_db": snr_db, "snr_db": 40}
            yield from _repeat_over_seeds(Job("5", name, "40 dB", "channel", options, snr_db), channel_run_count)
    for input_count in (3, 5, 6, 9):
        options = {"mode": "elm", "inputs": input_count, "snr_db": 40}
        yield from _repeat_over_seeds(
            Job("5 inputs", f"ELM d={input_count}", "40 dB", "channel", options, 28), max(channel_run_count // 5, 2)
        )

    for name, path in data_paths.items():
        for noise_label in ("noise-free", "40 dB"):
            yield from _repeat_over_seeds(
                Job(
                    "6",
                    name,
                    noise_label,
                    "classify",
                    {"data": path, **NOISE_OPTIONS[noise_label]},
                    tuple(range(100, 1401, 100)),
                ),
                mask_count,
            )


def generate_bench_jobs(data_paths: dict[str, Path], quick: bool) -> Iterator[Job]:
    """Yield a job for each of the paper's experimental points.

    The paper averages ten shots to reach 40 dB. The slot filter reduces noise, so the bench needs fewer.
    """
    repeat_count = 2 if quick else 5
    averaged_condition = f"bench, {repeat_count} shots"
    averaging_options = dict[str, object](repeats=repeat_count)
    yield Job("3", "ESN", "bench, 1 shot", "memory", {})
    yield Job("3", "ESN", averaged_condition, "memory", averaging_options)
    for name, architecture in ARCHITECTURES.items():
        if name != "ESN":
            yield Job("3", name, "bench, 1 shot", "memory", architecture)
        for node_count in ((246,) if name in ("ESN", "ELM d=6") else ()) if quick else (100, 246, 800):
            yield Job(
                "4b",
                name,
                averaged_condition,
                "mackey-glass",
                architecture | averaging_options | {"nodes": node_count},
                node_count,
            )
    for snr_db in (20,) if quick else (16, 20, 24, 28):
        for name, mode in (("ESN", "esn"), ("ELM d=7", "elm")):
            yield Job(
                "5",
                name,
                averaged_condition,
                "channel",
                averaging_options | {"mode": mode, "channel_snr_db": snr_db},
                snr_db,
            )
    for name, path in data_paths.items():
        for node_count in (800,) if quick else (200, 500, 800):
            yield from _repeat_over_seeds(
                Job(
                    "6",
                    name,
                    "bench, 10 shots",
                    "classify",
                    {"data": path, "nodes": node_count, "repeats": 10},
                    node_count,
                ),
                1 if quick else 4,
            )
