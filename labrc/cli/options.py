"""Options that several commands share. `declared_options` generates the options of an experiment."""

import inspect
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from labrc.cli.parsed_options import OptionScope

RIG_HELP = "A rig file, or virtual, continuous, ideal, network or liquid."
TASK_HELP = (
    "memory, mackey-glass, channel, narma10, lorenz, parity, waveforms, or with --data predict, series, classify or "
    "sequences."
)

Rig = Annotated[str, typer.Option("--rig", metavar="RIG", help=RIG_HELP)]
BenchRig = Annotated[str, typer.Option("--rig", metavar="RIG", help="A rig file, or virtual.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
TaskName = Annotated[str, typer.Argument(metavar="TASK", help=TASK_HELP)]
OutputDirectory = Annotated[
    Path | None, typer.Option(help="The output directory. Reuse it to resume. Default: a new one in ./runs.")
]
WorkerCount = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Cores to use for simulated points. Default: all.")
]

Notes = Annotated[
    str, typer.Option("--note", "--notes", help="Free text to store with the result.", show_default=False)
]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="A tag for labrc list. May be repeated.")]

CommandFunction = Callable[..., None]


def add_declared_options(scope: OptionScope) -> Callable[[CommandFunction], CommandFunction]:
    """Return a decorator that adds the declared options of `scope` to a command, which receives them as `options`."""

    def decorate(command: CommandFunction) -> CommandFunction:
        explicit_parameters = {
            name: parameter for name, parameter in inspect.signature(command).parameters.items() if name != "options"
        }

        @wraps(command)
        def wrapper(**arguments: Any) -> None:
            from labrc.cli.declared_options import resolve_options
            from labrc_drivers import InputError
            from labrc_drivers.signals import install_termination_handlers

            install_termination_handlers()  # on SIGTERM, save partial results and release the output paths
            declared_arguments = {name: value for name, value in arguments.items() if name not in explicit_parameters}
            options = resolve_options(declared_arguments, scope)
            try:
                command(options=options, **{name: arguments[name] for name in explicit_parameters})
            except InputError as error:
                rejected_names = str(error).partition(" do")[0].split(", ")
                if "not apply" in str(error) and options.names_from_file.intersection(rejected_names):
                    error.add_note(
                        f"That comes from {declared_arguments['settings']}, which was made for another task or backend."
                    )
                raise

        vars(wrapper).update(__signature__=inspect.Signature(list(explicit_parameters.values())), option_scope=scope)
        return wrapper

    return decorate


class Command(TyperCommand):
    """A command that loads its declared options only when invoked, so that `labrc --help` and `labrc off` start
    quickly.
    """

    _has_declared_options = False

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        scope = getattr(self.callback, "option_scope", None)
        if scope and not self._has_declared_options:
            from labrc.cli.declared_options import build_parameters

            self.params.extend(build_parameters(scope))
            self._has_declared_options = True
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            print("Interrupted.", *getattr(interrupt, "__notes__", ()), sep="\n", file=sys.stderr)
            raise

    def format_options(self, ctx: Any, formatter: Any) -> None:
        help_sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            group_name = getattr(parameter, "rich_help_panel", None)
            if row:
                help_sections.setdefault(group_name or f"{parameter.param_type_name.title()}s", []).append(row)
        for heading, rows in help_sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
