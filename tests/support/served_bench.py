"""A virtual bench that is served from another process."""

import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serve_bench(bench):
    """Run `labrc sim serve` for `bench` in another process, and yield the path of its rig file."""
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "bench.toml").write_text(bench.to_toml())
        command = [sys.executable, "-m", "labrc", "sim", "serve", "--bench", "bench.toml", "--rig-out", "rig.toml"]
        with subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL) as server:
            try:
                while not Path(directory, "rig.toml").exists() and server.poll() is None:
                    time.sleep(0.05)
                yield Path(directory, "rig.toml")
            finally:
                server.kill()
