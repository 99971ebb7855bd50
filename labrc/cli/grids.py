"""Parsing of NAME=VALUE settings, and of the lists and ranges that define a sweep axis."""

import contextlib
import math

import numpy as np

from labrc.cli.declared_options import flag_to_keyword
from labrc.config.option_registry import get_all_options, parse_typed_values
from labrc.core.errors import InputError
from labrc.core.settings import parse_angle
from labrc.studies.sweep.grid import MAX_POINT_COUNT


def parse_setting(text: str) -> tuple[str, object]:
    name, value = _split_assignment(text)
    return name, _parse_value(name, value)


def parse_axis(text: str) -> tuple[str, list[object]]:
    """Return the name and values of a sweep axis.

    `kappa=0.5,0.9` is a list. `phi=0:pi:41` is 41 evenly spaced values, including both ends. `gamma=0.01:1:5:log` is 5
    geometrically spaced values.
    """
    name, values_text = _split_assignment(text)
    if ":" not in values_text:
        return name, [_parse_value(name, value) for value in values_text.split(",")]
    range_values = _parse_range(values_text)
    if range_values is None:
        raise InputError(f"{text!r} must have the form NAME=FIRST:LAST:COUNT, and :log needs FIRST and LAST above zero")
    option = get_all_options().get(name)
    if option and option.types == (int,):
        return name, list(dict.fromkeys(range_values.round().astype(int).tolist()))
    return name, [float(f"{value:.12g}") for value in range_values]


def _split_assignment(text: str) -> tuple[str, str]:
    name, separator, value = text.partition("=")
    if not separator:
        raise InputError(f"{text!r} must have the form NAME=VALUE; for several rigs or axes, repeat the option")
    return flag_to_keyword(name), value


def _parse_number(text: str) -> float | None:
    with contextlib.suppress(ValueError):
        return int(text)
    with contextlib.suppress(ValueError):
        return float(parse_angle(text))
    return None


def _parse_value(name: str, text: str) -> object:
    parsed_number = _parse_number(text)
    return text.strip() if parsed_number is None else parse_typed_values({name: parsed_number})[name]


def _parse_range(text: str) -> np.ndarray | None:
    range_fields = text.removesuffix(":log").split(":")
    parsed_numbers = [
        parsed_number
        for parsed_number in map(_parse_number, range_fields)
        if parsed_number is not None and math.isfinite(parsed_number)
    ]
    if len(range_fields) != 3 or len(parsed_numbers) != 3:
        return None
    start_value, stop_value, point_count = parsed_numbers
    if not isinstance(point_count, int) or not 1 <= point_count <= MAX_POINT_COUNT:
        return None
    if not text.endswith(":log"):
        return np.linspace(start_value, stop_value, point_count)
    return np.geomspace(start_value, stop_value, point_count) if min(start_value, stop_value) > 0 else None
