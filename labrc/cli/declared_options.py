"""Generation of flags from the option declarations, and conversion of their values to keyword arguments."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from labrc.backends.settings import BACKENDS
from labrc.cli.parsed_options import OptionScope, ParsedOptions
from labrc.config.option_registry import (
    BACKEND_OPTIONS,
    READOUT_OPTIONS,
    TASK_OPTIONS,
    Option,
    collect_options,
    get_all_options,
    parse_typed_values,
)
from labrc.core.options import OptionGroup, reject_unknown_options
from labrc.readers.tables.options import TableOptions

_SETTINGS_HELP = "A file of the options below, as labrc tune writes it, or a run file. The command line overrides it."
_DRIVE_GROUPS = (
    OptionGroup.INPUT,
    OptionGroup.TIMING,
    OptionGroup.SERIES,
    OptionGroup.DATA,
    OptionGroup.CLASSIFY,
    OptionGroup.SEQUENCES,
)


@dataclass(frozen=True)
class _OptionSelection:
    options: Mapping[str, Option]
    reads_settings_file: bool = True
    visible_groups: tuple[OptionGroup, ...] = tuple(OptionGroup)


def _select_options(scope: OptionScope) -> _OptionSelection:
    virtual_options = collect_options({"virtual": BACKENDS["virtual"].settings})
    match scope:
        case "experiment":
            return _OptionSelection(get_all_options())
        # the other run options do not affect the drive, but are accepted so that a run's flags can be reused
        case "drive":
            run_options = collect_options(
                {"continuous": BACKENDS["continuous"].settings}, TASK_OPTIONS, READOUT_OPTIONS
            )
            return _OptionSelection(run_options, visible_groups=_DRIVE_GROUPS)
        case "reservoir":
            return _OptionSelection(collect_options(BACKEND_OPTIONS))
        case "panel":
            return _OptionSelection(virtual_options)
        case "calibration":
            return _OptionSelection({name: virtual_options[name] for name in ("nodes", "mismatch", "bench")}, False)
        case "analysis":
            return _OptionSelection(collect_options(READOUT_OPTIONS), False)
        case "new data":
            return _OptionSelection(collect_options({"a table": TableOptions}), False)


def build_parameters(scope: OptionScope) -> list[Any]:
    """Return the Click parameters that Typer generates for the options of `scope`."""
    option_selection = _select_options(scope)
    annotations = {
        name: _build_annotation(option, option_selection) for name, option in option_selection.options.items()
    }
    if option_selection.reads_settings_file:
        annotations["settings"] = Annotated[Path | None, typer.Option(help=_SETTINGS_HELP)]

    def template_command() -> None: ...

    keyword_only = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter(name, keyword_only, default=None, annotation=value_type)
        for name, value_type in annotations.items()
    ]
    vars(template_command).update(__signature__=inspect.Signature(parameters))
    template_command.__annotations__ = annotations
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(template_command)
    return typer.main.get_command(app).params


def _build_annotation(option: Option, option_selection: _OptionSelection) -> Any:
    is_repeated = get_origin(option.types[0]) is tuple
    is_builtin_type = option.types in ((int,), (float,), (bool,), (Path,)) and "str" not in option.accepts
    value_type: Any = list[str] if is_repeated else option.types[0] if is_builtin_type else str
    flag = typer.Option(
        option.flag,
        help=option.help_text + (" May be repeated." if is_repeated else ""),
        metavar="NAME" if is_repeated else None,
        show_default=False,
        rich_help_panel=option.metadata.group.value,
        hidden=option.metadata.group not in option_selection.visible_groups,
    )
    annotated_type: Any = Annotated
    return annotated_type[value_type | None, flag]


def resolve_options(arguments: Mapping[str, object], scope: OptionScope) -> ParsedOptions:
    """Convert command-line values to keyword arguments: merge the --settings file, and load a mask file."""
    command_line_options = {name: value for name, value in arguments.items() if value not in (None, [], ())}
    settings_file = command_line_options.pop("settings", None)
    file_options = _load_file_options(Path(str(settings_file)), scope) if settings_file else {}
    options = ParsedOptions(file_options | parse_typed_values(command_line_options))
    options.names_from_file = frozenset(file_options.keys() - command_line_options.keys())
    mask = options.get("mask")
    if isinstance(mask, str) and Path(mask).suffix:
        from labrc.readers.tables.files import read_table

        table = read_table(mask, TableOptions.parse({"encoding": options.get("encoding")}, "a mask file"))
        options["mask"] = table.get_numbers(list(table.numeric_columns))
    return options


def _load_file_options(path: Path, scope: OptionScope) -> dict[str, object]:
    """Load the options in the settings file `path`.

    A tuning's file includes task options, which a command without a task ignores. An unknown name is an error.
    """
    from labrc.storage.settings_file import load_settings

    ignored_names = collect_options(TASK_OPTIONS, READOUT_OPTIONS).keys() - _select_options(scope).options.keys()
    file_options = load_settings(path)
    reject_unknown_options(file_options, get_all_options(), f"a settings file such as {path}")
    return {name: value for name, value in file_options.items() if name not in ignored_names}


def flag_to_keyword(flag: str) -> str:
    normalized_flag = "--" + flag.strip().lstrip("-").lower().replace("_", "-")
    keywords_by_flag = {option.flag: name for name, option in get_all_options().items()}
    return keywords_by_flag.get(normalized_flag, normalized_flag[2:].replace("-", "_"))
