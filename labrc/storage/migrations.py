"""The values of options that files of format version 1 omit, because release 0.1.0 did not have them.

Later files store these options, and a stored value always takes precedence.
"""

from collections.abc import Mapping

from labrc.backends.settings import LiquidSettings
from labrc.core.settings import Settings
from labrc.tasks.memory import Memory
from labrc.tasks.predict import Predict
from labrc.tasks.task import Task

_VERSION_1_DEFAULTS: dict[type, dict[str, object]] = {
    LiquidSettings: {"synapses": "static", "delay_ms": 1.0},
    Memory: {"discount_chance": False},
    Predict: {"form": "levels", "keep_in_range": False, "fallback": False},
}


def add_version_1_defaults(
    options_class: type[Settings | Task], stored_options: Mapping[str, object]
) -> dict[str, object]:
    """Return the `stored_options` of a backend or task, with version 1's value for each omitted option."""
    defaults = next(
        (
            default_values
            for base_class, default_values in _VERSION_1_DEFAULTS.items()
            if issubclass(options_class, base_class)
        ),
        {},
    )
    return {**defaults, **stored_options}
