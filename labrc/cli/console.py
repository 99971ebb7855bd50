"""Console output. Progress goes to standard error, so that standard output holds only results."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


@contextmanager
def display_progress() -> Iterator[Callable[..., None]]:
    """Yield a progress callback.

    On a terminal it draws a bar. Otherwise it prints a line for each stage, and for each 10 % of a long stage.
    """
    if not sys.stderr.isatty():
        last_logged = None

        def log_progress(stage: str, completed_count: int = 0, total: int = 0) -> None:
            nonlocal last_logged
            decile = 10 * completed_count // total if total else 0
            if last_logged != (stage, decile):
                last_logged = (stage, decile)
                print(f"{stage} {completed_count + 1}/{total}" if total else stage, file=sys.stderr, flush=True)

        yield log_progress
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
    )
    with progress.Progress(*columns, progress.TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("starting", total=None)

        def update_bar(stage: str, completed_count: int = 0, total: int = 0) -> None:
            bar.tasks[0].total = total or None
            bar.update(task, description=stage, completed=completed_count)

        yield update_bar


def print_result(line: str, simulated: bool) -> None:
    print(f"{line} [simulated]" if simulated else line)


def print_json(value: Any) -> None:
    print(json.dumps(value, default=_to_json_value))


def _to_json_value(value: Any) -> Any:
    """Convert an array, such as a user's mask, to a list, and any other value, such as a path, to a string."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def print_table(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    cell_rows = [list(header)]
    for row in rows:
        cell_rows.append([f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row])
    column_widths = [min(max(map(len, column)), 72) for column in zip(*cell_rows, strict=True)]
    for row in cell_rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, column_widths, strict=True)).rstrip())
