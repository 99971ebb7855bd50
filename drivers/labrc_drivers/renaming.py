"""File renaming with retries. On Windows, a virus scanner, sync client or viewer may briefly hold a file open."""

import time
from contextlib import suppress
from pathlib import Path

_RETRY_DELAYS_S = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)


def replace_file(source: Path, target: Path) -> None:
    """Rename `source` to `target`, replacing any existing file."""
    for delay_s in _RETRY_DELAYS_S:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(delay_s)
    source.replace(target)
