"""Runtime checks of the return types of a third-party driver's methods."""

import math
from collections.abc import Callable
from functools import cache, wraps
from numbers import Real
from typing import Any

import numpy as np

from labrc_drivers.errors import InstrumentError
from labrc_drivers.roles import Record

_NUMBER_TYPES = (Real, np.bool_)  # text is rejected, because the reply "0" would be true
_EXPECTED_TYPES: dict[type, tuple[Any, str]] = {
    float: (_NUMBER_TYPES, "a number"),
    int: (_NUMBER_TYPES, "a number"),
    bool: (_NUMBER_TYPES, "True or False"),
    Record: (Record, "a Record"),
}


@cache
def add_return_checks(driver: Any) -> Any:
    """Return a subclass of `driver` that checks each abstract method's result against the role's annotation."""
    class_namespace: dict[str, object] = {"__module__": driver.__module__, "__doc__": driver.__doc__}
    for base_class in driver.__mro__:
        for method_name in getattr(base_class, "__abstractmethods__", ()):
            return_type = getattr(getattr(base_class, method_name), "__annotations__", {}).get("return")
            if return_type in _EXPECTED_TYPES:
                class_namespace[method_name] = _wrap_method(driver, method_name, return_type)
    return type(driver)(driver.__name__, (driver,), class_namespace)


def _wrap_method(driver: Any, name: str, return_type: type) -> Callable[..., object]:
    accepted_types, description = _EXPECTED_TYPES[return_type]

    @wraps(getattr(driver, name))
    def call_and_check(self: object, *arguments: object, **keywords: object) -> object:
        return_value = getattr(super(add_return_checks(driver), self), name)(*arguments, **keywords)
        if not isinstance(return_value, accepted_types) or (
            isinstance(return_value, float) and math.isnan(return_value)
        ):
            raise InstrumentError(f"{driver.__name__}.{name}() must return {description}, not {return_value!r:.60}")
        if isinstance(return_value, Record) and not isinstance(return_value.codes, np.ndarray):
            raise InstrumentError(f"{driver.__name__}.{name}() must return a Record whose codes are a NumPy array")
        return int(return_value) if return_type is int else return_value  # ask_number returns a float

    return call_and_check
