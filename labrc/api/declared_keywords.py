"""A decorator for public functions whose `**keywords` are declared options.

It lists the options in the docstring, and suggests a correction for a misspelt parameter.
"""

import inspect
import textwrap
from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import Any, cast

from labrc.config.option_registry import Option, collect_options
from labrc.core.errors import InputError
from labrc.core.options import Options, suggest_name

_INDENT = "    "


def accept_options[F: Callable[..., object]](*option_classes: Mapping[str, type[Options]]) -> Callable[[F], F]:
    """Return a decorator for a function that accepts every option in `option_classes`."""
    options = collect_options(*option_classes)

    def decorate(function: F) -> F:
        parameters = inspect.signature(function).parameters.values()
        parameter_names = [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]
        known_names = {*parameter_names, *options}

        @wraps(function)
        def wrapper(*arguments: Any, **keywords: Any) -> object:
            # Only misspelt parameters are rejected here. The option parser, which knows the backend and task, rejects
            # the rest.
            for keyword_name in keywords.keys() - known_names:
                for suggestion in set(suggest_name(keyword_name, known_names)).intersection(parameter_names):
                    raise InputError(
                        f"{keyword_name} does not apply to {function.__name__}. Did you mean {suggestion}?"
                    )
            return function(*arguments, **keywords)

        if function.__doc__:  # docstrings are None under python -OO
            wrapper.__doc__ = _insert_options_section(function.__doc__, options.values())
        return cast(F, wrapper)

    return decorate


def _insert_options_section(docstring: str, options: Iterable[Option]) -> str:
    lines = ["Other Parameters", "----------------"]
    for option in options:
        lines.append(f"{option.name} : {option.accepts}")
        lines.append(textwrap.fill(option.help_text, 112, initial_indent=_INDENT, subsequent_indent=_INDENT))
    description, heading, examples = inspect.cleandoc(docstring).partition("Examples\n")
    return description + "\n".join(lines) + "\n\n" + heading + examples
