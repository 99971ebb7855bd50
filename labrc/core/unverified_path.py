"""A stored data path whose contents no longer match the data that was used."""

from collections.abc import Mapping

from labrc.core.errors import InputError


class UnverifiedPath(str):
    """A path that raises only when it is used, because the caller may override it or may not need the data."""

    reason: str


def refuse_unverified_paths(options: Mapping[str, object]) -> None:
    """Raise InputError if any value of `options` is an `UnverifiedPath`."""
    for name, value in options.items():
        if isinstance(value, UnverifiedPath):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{value.reason}. Restore that file, or name the file to use with {flag}")
