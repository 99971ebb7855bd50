"""Progress callbacks, and the default progress bar."""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressCallback = Callable[[str, int, int], None]  # (stage, completed steps, total steps or 0)

_BAR_WIDTH = 20
_REDRAW_INTERVAL_S = 0.1


def ignore_progress(stage: str, done: int = 0, total: int = 0) -> None:
    """Do nothing. This is the `ProgressCallback` of a job that reports no progress."""


def is_interactive() -> bool:
    """Return whether output goes to a terminal or a notebook."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel") or bool(sys.stderr and sys.stderr.isatty())


class ProgressBar:
    """A bar on standard error. It uses only carriage returns, which terminals and notebooks all support."""

    def __init__(self) -> None:
        self._stage: str | None = None
        self._start_s = 0.0
        self._last_draw_s = -math.inf
        self._line_length = 0

    def __call__(self, stage: str, done: int = 0, total: int = 0) -> None:
        now_s = time.monotonic()
        if stage == self._stage and now_s - self._last_draw_s < _REDRAW_INTERVAL_S:
            return
        if self._stage is None:
            self._start_s = now_s
        self._stage = stage
        self._last_draw_s = now_s
        bar_text = f" [{'#' * (_BAR_WIDTH * done // total):{_BAR_WIDTH}}] {done + 1}/{total}" if total else ""
        self._draw_line(f"labrc {now_s - self._start_s:3.0f} s: {stage}{bar_text}")

    def clear(self) -> None:
        if self._stage is not None:
            self._stage = None
            self._draw_line("")

    def _draw_line(self, text: str) -> None:
        text = text[: shutil.get_terminal_size((200, 0)).columns - 1]  # a wrapped line cannot be overwritten
        print(f"\r{text:{self._line_length}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._line_length = len(text)


@contextmanager
def open_progress(progress: ProgressCallback | None) -> Iterator[ProgressCallback]:
    """Yield `progress` if it is given, or else a bar in an interactive session, or else `ignore_progress`."""
    if progress or not is_interactive():
        yield progress or ignore_progress
        return
    progress_bar = ProgressBar()
    try:
        yield progress_bar
    finally:
        progress_bar.clear()
