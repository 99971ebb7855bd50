"""Compilation with numba, with a disk cache whose failure is never an error.

`numba.njit(cache=True)` raises if no cache directory is writable, if the disk is full, or if a cache file is damaged.
labrc_sim and labrc_calibration each have a copy of this module, because the two packages may share no code.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


class _FaultTolerantCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise almost any exception
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            super().save_overload(signature, compile_result)
        except Exception:  # a read-only directory, a full disk, or a damaged index that cannot be replaced
            # numba writes the index first, so it may point to a data file that was compiled from older source.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()


def compile_cached(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator like `numba.njit(cache=True, **options)`, which recompiles if the cache is unusable."""

    def decorate_function(function: Callable[..., Any]) -> Any:
        dispatcher = njit(**options)(function)
        with suppress(RuntimeError, OSError):  # no cache directory is writable
            dispatcher._cache = _FaultTolerantCache(function)
        return dispatcher

    return decorate_function
