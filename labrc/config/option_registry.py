"""The registry of all user options, collected from the declarations of backends, tasks and the readout."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from labrc.backends.settings import BACKENDS, RIG_FILE
from labrc.core.errors import InputError
from labrc.core.options import Declaration, OptionGroup, OptionMetadata, Options
from labrc.learning.training import Training
from labrc.tasks import TASKS

BACKEND_OPTIONS: Mapping[str, type[Options]] = {
    "a rig file": RIG_FILE.settings,
    **{name: kind.settings for name, kind in BACKENDS.items()},
}
TASK_OPTIONS: Mapping[str, type[Options]] = TASKS
READOUT_OPTIONS: Mapping[str, type[Options]] = {"every task": Training}


@dataclass(frozen=True)
class Option:
    name: str
    # keyed by the backend or task that declares it; their defaults may differ
    declarations: Mapping[str, Declaration]

    @property
    def declaration(self) -> Declaration:
        return next(iter(self.declarations.values()))

    @property
    def metadata(self) -> OptionMetadata:
        return self.declaration.metadata

    @property
    def types(self) -> tuple[Any, ...]:
        """The members of its declared type, without None."""
        annotation = self.declaration.field.annotation
        member_types = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
        return tuple(member_type for member_type in member_types if member_type is not NoneType)

    @property
    def choices(self) -> tuple[str, ...]:
        """The allowed values of a Literal option, or an empty tuple."""
        return get_args(self.types[0]) if len(self.types) == 1 and get_origin(self.types[0]) is Literal else ()

    @property
    def accepts(self) -> str:
        """The accepted types, as the text of a type annotation."""
        if self.metadata.accepts:
            return self.metadata.accepts
        type_names = ["str"] if self.choices else [member_type.__name__ for member_type in self.types]
        is_optional = NoneType in get_args(self.declaration.field.annotation)
        return " | ".join([*type_names, "None"] if is_optional else type_names)

    @property
    def flag(self) -> str:
        flag_name = self.name.replace("_", "-")
        return self.metadata.flag or (f"--{flag_name}/--no-{flag_name}" if self.types == (bool,) else f"--{flag_name}")

    @property
    def default(self) -> str:
        """The default as text: the first owner's, then any that differ. It is empty if there is none to show."""
        defaults = {
            owner_name: _format_default(declaration.field.default)
            for owner_name, declaration in self.declarations.items()
        }
        first_default = next(iter(defaults.values()))
        return "; ".join(
            [
                first_default,
                *(f"{owner_name} {value}" for owner_name, value in defaults.items() if value != first_default),
            ]
        )

    @property
    def help_text(self) -> str:
        """The description, with the allowed values, the unit and the default."""
        help_sentences = [self.metadata.description]
        if self.choices:
            help_sentences.append(f"One of {', '.join(self.choices)}.")
        if self.metadata.unit:
            help_sentences.append(f"In {self.metadata.unit}.")
        if self.default:
            help_sentences.append(f"Default {self.default}.")
        return " ".join(help_sentences)

    def parse_typed_value(self, value: object) -> object:
        """Return None if `value` is this option's placeholder for None, which TOML lacks, and otherwise `value`."""
        return None if isinstance(value, float) and value == self.metadata.none_as else value


def _format_default(default: object) -> str:
    if isinstance(default, float):
        return f"{default:.4g}"
    return str(default) if isinstance(default, int | str) else ""


def collect_options(*owners: Mapping[str, type[Options]]) -> dict[str, Option]:
    """Return the options that `owners` declare, ordered by group."""
    declarations_by_name: dict[str, dict[str, Declaration]] = {}
    for option_classes in owners:
        for owner_name, option_class in option_classes.items():
            for name, declaration in option_class.get_declarations().items():
                if not declaration.metadata.is_implied:
                    declarations_by_name.setdefault(name, {})[owner_name] = declaration
    options = [Option(name, declarations) for name, declarations in declarations_by_name.items()]
    options.sort(key=lambda option: list(OptionGroup).index(option.metadata.group))
    return {option.name: option for option in options}


@cache
def get_all_options() -> Mapping[str, Option]:
    return collect_options(BACKEND_OPTIONS, TASK_OPTIONS, READOUT_OPTIONS)


def parse_typed_values(typed_values: Mapping[str, object]) -> dict[str, object]:
    """Convert `typed_values` from a command line or TOML. Unknown names pass through, for their recipient to reject.

    `rig` and `rigs` are rejected here, because `run_task(task, **load_settings(path))` would otherwise open that rig.
    """
    for name in ("rig", "rigs"):
        if name in typed_values:
            raise InputError(
                f"{name} is not an option, so a settings file cannot set it: use --rig (in Python, {name}=)"
            )
    options = get_all_options()
    return {
        name: options[name].parse_typed_value(value) if name in options else value
        for name, value in typed_values.items()
    }


def to_typed_value(name: str, value: object) -> object:
    """Return `value` as a command line or TOML spells it. This is the inverse of `parse_typed_values`."""
    options = get_all_options()
    return options[name].metadata.none_as if value is None and name in options else value


def select_file_options(names: Iterable[str]) -> list[str]:
    options = get_all_options()
    return [name for name in names if name in options and options[name].metadata.is_file]
