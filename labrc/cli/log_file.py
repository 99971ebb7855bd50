"""The log file of `labrc --log`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from labrc import __version__
from labrc.core.errors import StorageError


class _LogFileHandler(logging.FileHandler):
    """A handler that warns once if a write fails. A failure must not abort the job or the laser's shutdown."""

    failure: BaseException | None = None
    has_started = False

    def handleError(self, record: logging.LogRecord) -> None:
        if self.has_started and not self.failure:
            print(f"warning: the log {self.baseFilename} is incomplete: {sys.exception()}", file=sys.stderr)
        self.failure = sys.exception()


@contextmanager
def log_to_file(path: Path) -> Iterator[None]:
    logger = logging.getLogger("labrc")
    previous_level = logger.level
    handler = _LogFileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        logger.info("labrc %s", __version__)
        if handler.failure:
            raise StorageError(f"cannot write {path}: {getattr(handler.failure, 'strerror', handler.failure)}")
        handler.has_started = True
        yield
    finally:
        logger.setLevel(previous_level)
        logger.removeHandler(handler)
        with suppress(OSError):
            handler.close()
