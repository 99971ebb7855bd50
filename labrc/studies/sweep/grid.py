"""The points of a sweep: their option values and their measurement order."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from labrc.config.experiment import Experiment
from labrc.core.errors import InputError
from labrc.core.options import ChangeCost
from labrc.core.settings import SEEDED_COMPONENTS, Settings, parse_angle

MAX_POINT_COUNT = 10**6


@dataclass(frozen=True)
class Grid:
    """The values of each varied option. Points are indexed as in nested loops, with the last axis innermost."""

    axes: dict[str, list[object]]

    @classmethod
    def parse(
        cls, varied: Mapping[str, Iterable[object]], seeds: int | Iterable[int] | None, fixed: Mapping[str, object]
    ) -> Self:
        axes = {axis_name: _to_builtin_values(axis_values) for axis_name, axis_values in varied.items()}
        if "phi" in axes:
            axes["phi"] = [_parse_phase(value) for value in axes["phi"]]
        fixed_names = set(fixed) if seeds is None else {*fixed, "seed"}
        duplicate_names = sorted(axes.keys() & fixed_names)
        if duplicate_names:
            raise InputError(f"{', '.join(duplicate_names)} is both varied and given")
        if isinstance(seeds, int):
            start_seed = parse_first_seed(fixed)
            axes["seed"] = list(range(start_seed, start_seed + min(seeds, MAX_POINT_COUNT + 1)))
        elif seeds is not None:
            axes["seed"] = _to_builtin_values(seeds)
        if not axes or not 1 <= math.prod(map(len, axes.values())) <= MAX_POINT_COUNT:
            raise InputError(f"a sweep needs something to vary, and from 1 to {MAX_POINT_COUNT} points")
        return cls(axes)

    def get_values(self, number: int) -> dict[str, object]:
        point_values = {}
        for axis_name in reversed(self.axes):
            number, value_index = divmod(number, len(self.axes[axis_name]))
            point_values[axis_name] = self.axes[axis_name][value_index]
        return dict(reversed(point_values.items()))

    def order_points(self, settings_class: type[Settings], knob_names: Collection[str] = ()) -> list[int]:
        """Return the point indices in serpentine order, so that each step changes one option.

        Options with the highest `ChangeCost` change least often. Without instruments, the seed changes least often, so
        that consecutive points share their data.
        """
        declarations = settings_class.get_declarations()

        def get_change_cost(name: str) -> int:
            if not settings_class.has_instruments:
                return int(name in ("seed", "data_seed"))
            if name in knob_names:  # a knob, such as a temperature, may settle slowly
                return ChangeCost.SWITCH
            return declarations[name].cost if name in declarations else ChangeCost.NOTHING

        point_indices = [0]
        for name in sorted(self.axes, key=get_change_cost, reverse=True):
            offsets = [self._compute_stride(name) * value_index for value_index in self._sort_axis_indices(name)]
            extended_indices: list[int] = []
            for pass_index, point_index in enumerate(point_indices):
                ordered_offsets = reversed(offsets) if pass_index % 2 else offsets
                extended_indices.extend(point_index + offset for offset in ordered_offsets)
            point_indices = extended_indices
        return point_indices

    def _compute_stride(self, name: str) -> int:
        axis_names = list(self.axes)
        return math.prod(len(self.axes[inner_name]) for inner_name in axis_names[axis_names.index(name) + 1 :])

    def _sort_axis_indices(self, name: str) -> list[int]:
        """Return the indices of axis `name`, sorted by value if all its values are numbers."""
        numeric_values = [value for value in self.axes[name] if isinstance(value, int | float)]
        value_indices = range(len(self.axes[name]))
        return (
            sorted(value_indices, key=numeric_values.__getitem__)
            if len(numeric_values) == len(value_indices)
            else list(value_indices)
        )


def parse_first_seed(options: Mapping[str, object]) -> int:
    return Settings.parse({"seed": options.get("seed", 0)}, "a study").seed


def parse_data_seed(options: Mapping[str, object]) -> int:
    seed_options = {
        option_name: options[option_name] for option_name in ("seed", "data_seed") if option_name in options
    }
    return Settings.parse(seed_options, "a study").get_seed("data")


def list_varied_components(varied_names: Collection[str], experiments: Collection[Experiment]) -> list[str]:
    """Return the components (mask, data, noise) that the seeds in `varied_names` change. A bench's noise always changes."""

    def is_varied(component: str, settings: Settings) -> bool:
        if component == "noise" and settings.has_instruments:
            return True
        return f"{component}_seed" in varied_names or (
            "seed" in varied_names and getattr(settings, f"{component}_seed", None) is None
        )

    return [
        component
        for component in SEEDED_COMPONENTS
        if any(
            component in experiment.get_seeded_components() and is_varied(component, experiment.settings)
            for experiment in experiments
        )
    ]


def _to_builtin_values(values: Iterable[object]) -> list[object]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        return [values]
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _parse_phase(value: object) -> object:
    """Return `value` in radians, so that an axis given partly in units of π can be sorted and plotted."""
    try:
        return float(parse_angle(value)) if isinstance(value, str) else value
    except ValueError:
        raise InputError(f"phi = {value!r} is not an angle: give radians, or a form such as 0.4pi or pi/4") from None
