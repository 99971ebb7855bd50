"""Resolution of a rig file's Python addresses to functions, QCoDeS parameters and PyMeasure properties.

"mylab:source.voltage" refers to mylab.py, beside the rig file or installed. "source.voltage" refers to an object that
was passed to `open_rig`.
"""

import inspect
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import reduce
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from labrc_drivers.errors import InstrumentError, LabrcError


@contextmanager
def wrap_errors(address: str) -> Iterator[None]:
    """Raise any foreign exception in the block as an InstrumentError that names `address`."""
    try:
        yield
    except LabrcError:
        raise
    except Exception as error:
        raise InstrumentError(f"{address} failed: {type(error).__name__}: {error}") from error


class PythonEndpoint:
    """A function, parameter or property that can be set, read or called."""

    def __init__(self, address: str, owner: Any, name: str) -> None:
        self.address = address
        self._owner = owner
        self._name = name
        self._is_property = inspect.isdatadescriptor(inspect.getattr_static(type(owner), name, None))
        if not (self._is_property or callable(getattr(owner, name))):
            raise InstrumentError(
                f"{address} is a {type(getattr(owner, name)).__name__}, and not a function, a parameter or a property: "
                f"name the one that labrc is to use, as in {address}.voltage"
            )

    @property
    def is_readable(self) -> bool:
        """Whether the endpoint can be read as well as set. A plain setter function cannot."""
        return self._is_property or getattr(getattr(self._owner, self._name), "gettable", False)

    def require_settable(self) -> Self:
        """Return this endpoint, or raise InstrumentError if its signature accepts no value."""
        if not self._is_property:
            try:
                inspect.signature(getattr(self._owner, self._name)).bind(0)
            except TypeError:
                raise InstrumentError(
                    f"{self.address} must take a value, and does not: wrap it in a function that does"
                ) from None
            except ValueError:  # a built-in function may have no signature
                pass
        return self

    def call(self, *arguments: object) -> Any:
        with wrap_errors(self.address):
            return getattr(self._owner, self._name)(*arguments)

    def write(self, value: object) -> None:
        if not self._is_property:
            self.call(value)
            return
        with wrap_errors(self.address):
            setattr(self._owner, self._name, value)

    def read(self) -> Any:
        with wrap_errors(self.address):
            return getattr(self._owner, self._name) if self._is_property else self.call()

    def read_number(self) -> float:
        with wrap_errors(self.address):
            measured_value = float(self.read())
            if not math.isfinite(measured_value):
                raise ValueError(f"it returned {measured_value}")
            return measured_value


@dataclass(frozen=True)
class AddressResolver:
    objects: Mapping[str, object] = field(default_factory=dict)
    directory: Path | None = None  # the rig file's directory

    def resolve_address(self, address: str) -> PythonEndpoint:
        module_name, _, attribute_path = address.strip().rpartition(":")
        *owner_names, attribute_name = attribute_path.split(".")
        root_name = [*owner_names, attribute_name][0]
        if not module_name and root_name not in self.objects:
            raise InstrumentError(
                f"there is no object {root_name!r}: open the rig with "
                f"labrc.open_rig(file, objects={{{root_name!r}: ...}}), or write its address as MODULE:{attribute_path}"
            )
        with wrap_errors(address):
            root_object = self._import_module(module_name) if module_name else SimpleNamespace(**self.objects)
            return PythonEndpoint(address, reduce(getattr, owner_names, root_object), attribute_name)

    def _import_module(self, module_name: str) -> object:
        if self.directory and str(self.directory) not in sys.path:
            sys.path.append(str(self.directory))
        return import_module(module_name.removesuffix(".py"))
