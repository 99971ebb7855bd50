"""Task-independent measures of a reservoir. Each accepts any object with a `run(x)` that starts from a reset state."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement, groupby
from typing import Any, Protocol, TypedDict

import numpy as np
from scipy.linalg import svd, svdvals
from scipy.special import chdtri, eval_legendre

from labrc.backends.base import Backend
from labrc.backends.observer import remove_progress_bar
from labrc.core.labels import Labels
from labrc.core.problem import Problem
from labrc.core.progress import ProgressCallback, open_progress
from labrc.core.provenance import Provenance, build_origin
from labrc.core.result_repr import ResultRepr
from labrc.learning.evaluation.memory_capacity import compute_memory_function
from labrc.learning.evaluation.scoring import evaluate_problem
from labrc.learning.training import Training
from labrc.tasks.memory import Memory
from labrc.tasks.task import WASHOUT
from labrc_drivers import InputError

_MAX_DELAY_BY_DEGREE = {1: 300, 2: 40, 3: 16, 4: 9, 5: 7}  # gives about 800 targets for each degree
MAX_NODE_COUNT = 2500
_FALSE_POSITIVE_RATE = 1e-4
_RANK_TOLERANCE = 1e-3


class Runnable(Protocol):
    def run(self, x: Any, /) -> np.ndarray: ...


class CharacterSummary(TypedDict):
    memory_capacity: float
    capacity_by_degree: dict[int, float]
    total_capacity: float
    kernel_rank: int
    generalisation_rank: int
    consistency: float
    fading_time: int | None
    separation: float
    simulated: bool


def _draw_inputs(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng([seed, 3]).uniform(-1, 1, shape)


def memory_curve(reservoir: Runnable, seed: int = 0) -> np.ndarray:
    """Return m(lag) on held-out data, from lag 1 (the newest input) until it decays to zero.

    Its sum is the memory capacity.
    """
    problem: Problem = Memory().build_problem(seed, None)
    problem, outcome = evaluate_problem(problem, reservoir.run(problem.inputs), Training(), baseline=math.nan)
    return compute_memory_function(problem, problem.test, outcome.prediction)


def capacity_by_degree(
    reservoir: Runnable, inputs: int = 20_000, max_degree: int = 5, seed: int = 0
) -> dict[int, float]:
    """Return the information-processing capacity (Dambre et al. 2012) for each degree of Legendre polynomial.

    A target is included if its capacity is at least twice the level that chance exceeds with probability 1e-4. The mean
    chance capacity is subtracted. The total cannot exceed the number of nodes.
    """
    if not 1 <= max_degree <= max(_MAX_DELAY_BY_DEGREE) or inputs < 1000:
        raise InputError(f"the degree must be from 1 to {max(_MAX_DELAY_BY_DEGREE)}, with at least 1000 inputs")
    washout_steps = max(_MAX_DELAY_BY_DEGREE.values())
    input_series = _draw_inputs(seed, washout_steps + inputs)
    states = reservoir.run(input_series)[washout_steps:]
    left_vectors, singular_values, _ = svd(states - states.mean(axis=0), full_matrices=False)
    basis = left_vectors[:, singular_values > 1e-13 * np.linalg.norm(states)].astype(np.float32)
    rank = basis.shape[1]
    if 4 * rank > inputs:
        raise InputError(f"{rank} independent nodes need at least {4 * rank} inputs to tell capacity from chance")
    threshold = 2 * chdtri(max(rank, 1), _FALSE_POSITIVE_RATE) / inputs
    chance_capacity = rank / inputs
    legendre_by_degree = {
        degree: eval_legendre(degree, input_series).astype(np.float32) for degree in range(1, max_degree + 1)
    }

    def iterate_targets(degree: int) -> Iterator[Any]:
        for delays in combinations_with_replacement(range(_MAX_DELAY_BY_DEGREE[degree]), degree):
            yield math.prod(
                legendre_by_degree[len(list(repeated_delays))][washout_steps - delay : input_series.size - delay]
                for delay, repeated_delays in groupby(delays)
            )

    total_by_degree = {}
    for degree in legendre_by_degree:
        targets = np.array(list(iterate_targets(degree)))
        targets -= targets.mean(axis=1, keepdims=True)
        capacities = np.square(targets @ basis).sum(axis=1) / np.einsum("tn,tn->t", targets, targets)
        total_by_degree[degree] = float(
            ((capacities[capacities > threshold] - chance_capacity) / (1 - chance_capacity)).sum()
        )
    return total_by_degree


def _run_streams(reservoir: Runnable, streams: np.ndarray) -> np.ndarray:
    """Return states shaped (streams, inputs, nodes). The streams are concatenated into one run to save bench time."""
    return reservoir.run(np.append(np.zeros(WASHOUT), streams))[WASHOUT:].reshape(*streams.shape, -1)


def ranks(reservoir: Runnable, nodes: int, length: int = 30, common: int = 4, seed: int = 0) -> tuple[int, int]:
    """Return the kernel rank and the generalisation rank (Legenstein and Maass 2007).

    Both are ranks of the final states of many streams: independent streams, and streams that share their last `common`
    inputs. A singular value is counted if it exceeds the noise between two repeats, and 0.1 % of the kernel's largest
    singular value.
    """
    streams = _draw_inputs(seed, min(2 * nodes, 2000), length)
    similar_streams = streams.copy()
    similar_streams[:, -common:] = streams[0, -common:]
    kernel_states, repeated_states, generalisation_states = (
        _run_streams(reservoir, stream_set)[:, -1] for stream_set in (streams, streams, similar_streams)
    )
    singular_value_spectra = [
        svdvals(states - states.mean(axis=0)) for states in (kernel_states, generalisation_states)
    ]
    threshold = max(
        1.1 * svdvals(kernel_states - repeated_states)[0] / math.sqrt(2),
        _RANK_TOLERANCE * singular_value_spectra[0][0],
        1e-12,
    )
    return int((singular_value_spectra[0] > threshold).sum()), int((singular_value_spectra[1] > threshold).sum())


def consistency(reservoir: Runnable, inputs: int = 1000, seed: int = 0) -> float:
    """Return the correlation of two responses to one input after different histories. Noise and chaos lower it."""
    histories = _draw_inputs(seed, 2, WASHOUT)
    input_series = _draw_inputs(seed + 1, 400 + inputs)
    first_states, second_states = (reservoir.run(np.append(history, input_series))[-inputs:] for history in histories)
    first_states = first_states - first_states.mean(axis=0)
    second_states = second_states - second_states.mean(axis=0)
    return float(
        np.vdot(first_states, second_states) / (np.linalg.norm(first_states) * np.linalg.norm(second_states) + 1e-300)
    )


def fading_curve(reservoir: Runnable, steps: int = 100, trials: int = 30, seed: int = 0) -> np.ndarray:
    """Return the RMS distance between states at 0, 1, 2… inputs after two different histories become identical.

    The distance between two repeats of one history, which is noise, is subtracted.
    """
    streams = _draw_inputs(seed, trials, 30 + steps)
    other_streams = np.column_stack([_draw_inputs(seed + 1, trials, 30), streams[:, 30:]])
    first_states, repeated_states, second_states = (
        _run_streams(reservoir, stream_set)[:, 29:] for stream_set in (streams, streams, other_streams)
    )
    return np.sqrt(
        np.maximum(
            np.mean((first_states - second_states) ** 2, axis=(0, 2)) - np.mean((first_states - repeated_states) ** 2),
            0,
        )
    )


def fading_time(curve: np.ndarray) -> int | None:
    """Return the number of inputs after which `curve` stays below a fifth of its first value, or None if it never does."""
    indices_above_threshold = np.flatnonzero(curve > 0.2 * curve[0])
    step_count = int(indices_above_threshold.max(initial=-1)) + 1
    return step_count if step_count < curve.size else None


def separation_curve(reservoir: Runnable, inputs: int = 600, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the RMS distances between inputs and between their states (Maass et al. 2002).

    The first pair of distances is for two identical inputs.
    """
    input_series, other_series = _draw_inputs(seed, 2, WASHOUT + inputs)
    mixing_ratios = np.array([0, 0.03, 0.1, 0.3, 1])
    states = reservoir.run(input_series)[WASHOUT:]
    state_distances = [
        np.sqrt(
            np.mean(
                (reservoir.run(input_series + mixing_ratio * (other_series - input_series))[WASHOUT:] - states) ** 2
            )
        )
        for mixing_ratio in mixing_ratios
    ]
    return mixing_ratios * np.sqrt(np.mean((other_series - input_series) ** 2)), np.array(state_distances)


@dataclass(frozen=True, repr=False)
class Character(ResultRepr):
    """The result of `labrc.characterize`: the curves, and their `summary`. docs/studies.md defines each measure.

    Examples
    --------
    >>> import labrc
    >>> character = labrc.characterize(labrc.open_reservoir("network", nodes=10))
    >>> character.summary()["kernel_rank"] <= 10
    True
    """

    memory_curve: np.ndarray
    capacity_by_degree: dict[int, float]
    kernel_rank: int
    generalisation_rank: int
    consistency: float
    fading_curve: np.ndarray
    input_distances: np.ndarray
    state_distances: np.ndarray
    simulated: bool
    origins: list[Provenance] = field(default_factory=list)

    def summary(self) -> CharacterSummary:
        """Return the scalar measures.

        `separation` is 1 - d(0.1) / d(1), where d(r) is the state distance when the input moves a fraction r towards an
        unrelated input.
        """
        tenth_distance, full_distance = self.state_distances[[2, -1]]
        return {
            "memory_capacity": float(self.memory_curve.sum()),
            "capacity_by_degree": self.capacity_by_degree,
            "total_capacity": sum(self.capacity_by_degree.values()),
            "kernel_rank": self.kernel_rank,
            "generalisation_rank": self.generalisation_rank,
            "consistency": self.consistency,
            "fading_time": fading_time(self.fading_curve),
            "separation": float(1 - tenth_distance / full_distance) if full_distance else 0.0,
            "simulated": self.simulated,
        }

    def _format_title(self) -> str:
        return f"memory capacity {self.memory_curve.sum():.4g}"

    def _get_display_fields(self) -> dict[str, object]:
        return {name: value for name, value in self.summary().items() if name not in ("memory_capacity", "simulated")}


def check_node_count(nodes: int) -> None:
    if nodes > MAX_NODE_COUNT:
        raise InputError(f"{nodes} nodes are past the limit of {MAX_NODE_COUNT} for characterising")


def characterize(reservoir: Runnable, seed: int = 0, progress: ProgressCallback | None = None) -> Character:
    """Measure memory, processing capacity, ranks, consistency, fading memory and separation.

    Parameters
    ----------
    reservoir
        An open reservoir of up to 2500 nodes, or any object with a `run(x)` that starts from a reset state.
    seed
        The seed of the scalar input, which is uniform on [-1, 1].
    progress
        Called with the stage, the completed step count and the total step count.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("ideal", nodes=10, mode="elm") as reservoir:
    ...     round(labrc.characterize(reservoir).summary()["memory_capacity"], 1)
    1.0
    """
    with open_progress(progress) as report_progress:
        if not isinstance(reservoir, Backend):
            return _measure_character(reservoir, seed, report_progress)
        observer = remove_progress_bar(reservoir.observer)  # the reservoir's bar would overwrite this function's
        with reservoir.override_settings(reservoir.settings, observer):
            character = _measure_character(reservoir, seed, report_progress)
        return replace(character, origins=[build_origin(reservoir.name, reservoir.get_rig_provenance(), Labels())])


def _measure_character(reservoir: Runnable, seed: int, report_progress: ProgressCallback) -> Character:
    node_count = reservoir.run(np.zeros(1)).shape[1]
    check_node_count(node_count)
    report_progress("memory", 0, 6)
    memory_function = memory_curve(reservoir, seed=seed)
    report_progress("capacity", 1, 6)
    capacities = capacity_by_degree(reservoir, seed=seed)
    report_progress("ranks", 2, 6)
    kernel_rank, generalisation_rank = ranks(reservoir, node_count, seed=seed)
    report_progress("consistency", 3, 6)
    correlation = consistency(reservoir, seed=seed)
    report_progress("fading memory", 4, 6)
    fading_distances = fading_curve(reservoir, seed=seed)
    report_progress("separation", 5, 6)
    separation_distances = separation_curve(reservoir, seed=seed)
    simulated = getattr(reservoir, "simulated", True)
    return Character(
        memory_function,
        capacities,
        kernel_rank,
        generalisation_rank,
        correlation,
        fading_distances,
        *separation_distances,
        simulated,
    )
