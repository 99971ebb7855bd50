"""The declaration of options. Flags, help, sweep axes, searches, the panel and the reference page derive from it.

    kappa: Annotated[float, Field(gt=0), OptionMetadata("Loop gain.", OptionGroup.OPERATING_POINT)] = 0.9

`Field` has the limits, and `OptionMetadata` is required. `SearchRange` or `SearchChoices` makes `tune` search the
option, and `ChangeCost` orders a sweep.
"""

import difflib
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import cache
from typing import Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic.fields import FieldInfo

from labrc_drivers.errors import InputError, format_validation_error

CASE_INSENSITIVE = BeforeValidator(lambda text: str(text).lower())


class OptionGroup(Enum):
    """Headings in `--help` and on the reference page, in their order there."""

    INPUT = "Nodes and input"
    OPERATING_POINT = "Operating point"
    TIMING = "Timing"
    RECORDING = "Recording"
    SIMULATION = "Simulation"
    NETWORK = "Rate network"
    LIQUID = "Liquid"
    SERIES = "Series tasks"
    DATA = "Your own data"
    CLASSIFY = "Classifying"
    SEQUENCES = "Sequences"
    READOUT = "Readout"


@dataclass(frozen=True)
class OptionMetadata:
    description: str
    group: OptionGroup
    unit: str = ""
    symbol: str = ""  # its symbol in the paper; the panel has a control for each number with a symbol
    axis: str = ""  # the axis label, if it is neither the symbol nor the name
    flag: str = ""  # the command-line flag, if it differs from the name
    accepts: str = ""  # the accepted types, if they are wider than the declared type
    is_file: bool = False  # it names a file, whose contents must be unchanged when a study resumes
    is_hardware: bool = False  # it describes the simulated rig itself, so an open reservoir keeps its value
    is_implied: bool = False  # the rig determines it, so it is stored but is not a user option
    none_as: float | None = None  # the value that stands for None on a command line or in TOML


@dataclass(frozen=True)
class SearchRange:
    """The numeric range that `tune` searches."""

    low: float
    high: float
    log: bool = False
    is_integer: bool = False

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int | float) and self.low <= value <= self.high


@dataclass(frozen=True)
class SearchChoices:
    """The categorical values that `tune` searches."""

    choices: tuple[str, ...]

    def __contains__(self, value: object) -> bool:
        return value in self.choices


SearchSpace = dict[str, SearchRange | SearchChoices]


class ChangeCost(IntEnum):
    """The cost of changing a setting on a bench. A sweep changes the most expensive setting least often."""

    NOTHING = 0
    BIAS = 1
    LASER = 2
    SWITCH = 3
    REOPENING = 4


@dataclass(frozen=True)
class Declaration:
    name: str
    field: FieldInfo
    metadata: OptionMetadata
    search: SearchRange | SearchChoices | None
    cost: ChangeCost

    @property
    def limits(self) -> tuple[float, float]:
        """The minimum and maximum of a numeric option. Either may be infinite."""
        minimum = max((self._get_bounds("ge") + self._get_bounds("gt")), default=-math.inf)
        maximum = min((self._get_bounds("le") + self._get_bounds("lt")), default=math.inf)
        return minimum, maximum

    @property
    def includes_minimum(self) -> bool:
        return not self._get_bounds("gt")

    def _get_bounds(self, kind: str) -> list[float]:
        return [getattr(annotation, kind) for annotation in self.field.metadata if hasattr(annotation, kind)]


class FrozenModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Options(FrozenModel):
    """A set of declared options."""

    @classmethod
    def parse(cls, values: Mapping[str, object], owner: str) -> Self:
        """Validate the user's `values`. `owner` names their recipient in error messages."""
        reject_unknown_options(values, cls.model_fields, owner)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            raise InputError(format_validation_error(error)) from None

    @classmethod
    def select_options(cls, values: Mapping[str, object]) -> dict[str, object]:
        """Return the items of `values` that are options of this class."""
        return {name: value for name, value in values.items() if name in cls.model_fields}

    @classmethod
    def get_declarations(cls) -> Mapping[str, Declaration]:
        return _build_declarations(cls)

    @classmethod
    def get_search_space(cls) -> SearchSpace:
        return {name: declaration.search for name, declaration in cls.get_declarations().items() if declaration.search}

    def get_explicit_values(self) -> dict[str, object]:
        """Return the options that were set explicitly, in declaration order."""
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}

    def with_changes(self, changes: Mapping[str, object], owner: str) -> Self:
        return self.parse({**self.get_explicit_values(), **changes}, owner)


@cache
def _build_declarations(model: type[Options]) -> dict[str, Declaration]:
    declarations = {}
    for name, field in model.model_fields.items():
        metadata = _find_annotation(field, OptionMetadata)
        if metadata is None:
            raise TypeError(f"{model.__name__}.{name} needs an OptionMetadata(...) in its annotation")
        search_annotation = _find_annotation(field, SearchRange) or _find_annotation(field, SearchChoices)
        declarations[name] = Declaration(
            name, field, metadata, search_annotation, _find_annotation(field, ChangeCost) or ChangeCost.NOTHING
        )
    return declarations


def _find_annotation[T](field: FieldInfo, kind: type[T]) -> T | None:
    """Return the last annotation of type `kind` on `field`, so that a subclass's annotation overrides an inherited one."""
    return next((annotation for annotation in reversed(field.metadata) if isinstance(annotation, kind)), None)


def reject_unknown_options(values: Iterable[str], known_names: Collection[str], owner: str) -> None:
    unknown_names = [name for name in values if name not in known_names]
    if not unknown_names:
        return
    message = f"{', '.join(unknown_names)} {'does' if len(unknown_names) == 1 else 'do'} not apply to {owner}"
    suggestions = [suggested_name for name in unknown_names for suggested_name in suggest_name(name, known_names)]
    if suggestions:
        raise InputError(f"{message}. Did you mean {', '.join(suggestions)}?")
    raise InputError(f"{message}, which takes: {', '.join(known_names)}")


def suggest_name(name: str, known_names: Collection[str]) -> list[str]:
    """Return a list of the closest of `known_names` to `name`, or an empty list if none is close."""
    name = name.lower().replace("-", "_")
    prefixed_names = [
        known_name for known_name in known_names if known_name.startswith(f"{name}_")
    ]  # for example, snr_db for snr
    return prefixed_names[:1] or difflib.get_close_matches(name, known_names, n=1, cutoff=0.7)
