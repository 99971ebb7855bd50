import pytest

from labrc.backends.settings import LiquidSettings
from labrc.storage.migrations import add_version_1_defaults
from labrc.tasks.memory import Memory
from labrc.tasks.narma import Narma10
from labrc.tasks.predict import Series


@pytest.mark.parametrize(
    ("options_class", "stored", "expected"),
    [
        (LiquidSettings, {"delay_ms": 2.0}, {"synapses": "static", "delay_ms": 2.0}),
        (Memory, {}, {"discount_chance": False}),
        (Series, {"fallback": True}, {"form": "levels", "keep_in_range": False, "fallback": True}),
        (Narma10, {"train": 5}, {"train": 5}),
    ],
)
def test_add_version_1_defaults_fills_only_omitted_options(options_class, stored, expected):
    assert add_version_1_defaults(options_class, stored) == expected
