"""The figure of `labrc characterize`."""

from functools import partial
from typing import Any

import numpy as np

from labrc.plots.layout import Layout
from labrc.studies.characterize import Character


def build_character_layout(characterization: Character) -> Layout:
    title = f"Kernel rank {characterization.kernel_rank}, generalisation rank {characterization.generalisation_rank}, "
    title += f"consistency {characterization.consistency:.3f}"
    panels = [
        partial(draw_function, characterization)
        for draw_function in (_draw_memory, _draw_capacity_by_degree, _draw_fading_memory, _draw_separation)
    ]
    return Layout(title, panels, 2, characterization.simulated, characterization.origins)


def _draw_memory(characterization: Character, axes: Any) -> None:
    axes.plot(np.arange(1, characterization.memory_curve.size + 1), characterization.memory_curve, ".-")
    axes.set(title=f"Memory capacity {characterization.memory_curve.sum():.1f}", xlabel="lag k (inputs)", ylabel="m(k)")


def _draw_capacity_by_degree(characterization: Character, axes: Any) -> None:
    capacities = characterization.capacity_by_degree
    axes.bar(list(capacities), list(capacities.values()))
    axes.set(title=f"Processing capacity {sum(capacities.values()):.1f}", xlabel="degree", ylabel="capacity")


def _draw_fading_memory(characterization: Character, axes: Any) -> None:
    axes.plot(characterization.fading_curve, ".-")
    axes.set(title="Fading memory", xlabel="inputs since the histories met", ylabel="distance between states")


def _draw_separation(characterization: Character, axes: Any) -> None:
    axes.plot(characterization.input_distances, characterization.state_distances, "o-")
    axes.set(title="Separation", xlabel="distance between inputs", ylabel="distance between states", ylim=(0, None))
