"""Importing optional dependencies."""

from importlib import import_module
from typing import Any

from labrc.core.errors import MissingExtraError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module} ({error}). In labrc\'s directory, run: pip install ".[{extra}]"'
        ) from error
