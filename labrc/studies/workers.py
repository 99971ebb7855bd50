"""Worker processes that exit when their parent process does."""

import os
import threading
import time
from contextlib import suppress
from typing import Any

import psutil
from joblib import Parallel
from joblib.externals.loky import ProcessPoolExecutor

_POLL_INTERVAL_S = 0.2


def create_parallel(worker_count: int | None, **options: Any) -> Parallel:
    """Return a joblib `Parallel` with `worker_count` processes, or one for each core if that is None."""
    return Parallel(worker_count or -1, initializer=_start_parent_monitor, initargs=(os.getpid(),), **options)


def create_process_pool(worker_count: int) -> ProcessPoolExecutor:
    """Return a loky pool. Unlike the standard library's pool, it does not import the user's main script again."""
    return ProcessPoolExecutor(
        worker_count, initializer=_start_parent_monitor, initargs=(os.getpid(),), env={"OPENBLAS_NUM_THREADS": "1"}
    )


def _start_parent_monitor(parent_pid: int) -> None:
    def monitor_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent_process = psutil.Process(parent_pid)
            while parent_process.is_running() and parent_process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_POLL_INTERVAL_S)
        os._exit(1)

    threading.Thread(target=monitor_parent, daemon=True).start()
