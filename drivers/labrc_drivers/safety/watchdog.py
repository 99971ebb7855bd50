"""Start a rig's watchdog and restart it if it is killed. `watchdog_process.py` is the watchdog itself.

The watchdog reads a pipe from its owner. The first line is its configuration. An owner that closes its rig sends a
second line, with the roles that it has left safe. The operating system closes the pipe on any termination
of the owner, and the watchdog then turns off every other role.
"""

import json
import os
import subprocess
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO

from labrc_drivers.errors import InstrumentError, WatchdogWarning
from labrc_drivers.roles import Config
from labrc_drivers.safety.claim import Holder

READY_MARKER = b"the watchdog is ready"  # followed by a JSON list of its limitations
# macOS 15 may deny the local network to a process whose parent application has ended, but keeps its open connections.
CONNECTS_EARLY = sys.platform == "darwin"
_START_TIMEOUT_S = 60.0

_pipes: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()


def _close_inherited_pipes() -> None:
    """Close the pipes in a forked child, which could otherwise keep them open after the owner has ended."""
    for pipe in _pipes:
        pipe.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_pipes)


class Watchdog:
    """The owner's handle on the watchdog of `outputs`. `on_restart_failure` gets the cause if a restart fails."""

    def __init__(
        self, outputs: Mapping[str, Config], holder: Holder, on_restart_failure: Callable[[str], None]
    ) -> None:
        tables = {role: config.model_dump(exclude_unset=True) for role, config in outputs.items()}
        self._configuration = {"tables": tables, "holder": asdict(holder), "connect_early": CONNECTS_EARLY}
        self._on_restart_failure = on_restart_failure
        self._failure = ""
        self._limitations: list[str] = []
        self._has_reported = threading.Event()
        self._pipe_lock = threading.Lock()
        self._pipe: IO[bytes] | None = None
        self._is_closed = False
        threading.Thread(target=self._supervise, name="labrc watchdog", daemon=True).start()

    def wait_until_ready(self) -> None:
        """Raise InstrumentError if the watchdog does not start, and warn of anything that it cannot protect against."""
        if not self._has_reported.wait(_START_TIMEOUT_S):
            raise InstrumentError(f"the rig's watchdog did not start within {_START_TIMEOUT_S:g} s")
        if self._failure:
            raise InstrumentError(self._failure)
        for limitation in self._limitations:
            warnings.warn(limitation, WatchdogWarning, stacklevel=1)

    def close(self, safe_roles: Iterable[str]) -> None:
        """Make the watchdog turn off every output that is not in `safe_roles`, and exit."""
        with self._pipe_lock:
            self._is_closed = True
            if self._pipe:
                self._send(list(safe_roles))
                self._pipe.close()

    def _send(self, message: object) -> None:
        assert self._pipe
        with suppress(OSError, ValueError):  # the watchdog has exited, and its stdout contains the cause
            self._pipe.write(json.dumps(message).encode() + b"\n")

    def _supervise(self) -> None:
        while not self._is_closed:
            try:
                self._run_watchdog()
            except OSError as error:
                self._failure = f"the rig's watchdog could not be started: {error}"
                if self._has_reported.is_set():
                    self._on_restart_failure(self._failure)
                self._has_reported.set()
                return
            self._configuration["connect_early"] = False  # connecting during a run would disturb the owner's queries

    def _run_watchdog(self) -> None:
        """Start one watchdog process and return when it has ended. Raise OSError if it never became ready."""
        with self._pipe_lock:
            if self._is_closed:
                return
            launcher = _start_launcher()
            assert launcher.stdin and launcher.stdout
            self._pipe = launcher.stdin
            _pipes.add(self._pipe)
            self._send(self._configuration)
        with launcher:
            launcher.wait()
            last_line = b"it exited with no output"
            for line in launcher.stdout:
                if READY_MARKER in line:
                    self._limitations = json.loads(line.partition(READY_MARKER)[2])
                    self._has_reported.set()
                    launcher.stdout.read()
                    return
                last_line = line
        if not self._is_closed:
            raise OSError(last_line.decode(errors="replace").strip())


def _start_launcher() -> subprocess.Popen[bytes]:
    search_path = os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path)  # for the owner's own drivers
    environment = os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"}
    interpreter = sys.executable
    if sys.platform == "win32":
        # A virtual environment's python.exe runs the interpreter in a job of its own, which would hide the caller's
        # job from the watchdog. multiprocessing bypasses it in the same way.
        interpreter = sys._base_executable  # type: ignore[attr-defined]
        environment["__PYVENV_LAUNCHER__"] = sys.executable
    detach_command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("detach.py"))]
    watchdog_command = [interpreter, "-P", "-m", "labrc_drivers.safety.watchdog_process"]
    return subprocess.Popen(
        [*detach_command, *watchdog_command],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
