import os
import signal
import uuid
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the suite already runs in two processes
# A shell ignores these signals in background jobs, and subprocesses would inherit that signal disposition.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGQUIT"):
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture(autouse=True, scope="session")
def _isolate_home_directory(tmp_path_factory):
    """Use temporary home and lock directories, so that tests do not read or change the user's saved calibrations."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("LABRC_HOME", str(tmp_path_factory.mktemp("home")))
        monkeypatch.setenv("LABRC_LOCK_DIRECTORY", str(tmp_path_factory.mktemp("locks")))
        yield


@pytest.fixture(autouse=True)
def lock_directory(tmp_path_factory, monkeypatch):
    """Emulators reuse loopback ports, so a shared directory would show one test the watchdog reports of another."""
    directory = tmp_path_factory.getbasetemp() / "locks" / uuid.uuid4().hex
    monkeypatch.setenv("LABRC_LOCK_DIRECTORY", str(directory))
    return directory


@cache
def _get_cached_calibration(bench):
    from labrc_calibration import calibrate
    from labrc_drivers import Rig, RigFile
    from labrc_sim import VirtualBench

    with VirtualBench(bench) as simulator, Rig(RigFile.parse(simulator.rig()), simulator.clock) as rig:
        return calibrate(rig, diagnose=False).calibration


@pytest.fixture(autouse=True)
def _reuse_calibration_unless_marked(request, monkeypatch):
    """Calibrate each virtual bench once per process, unless the test has the marker `calibrates`."""
    if not request.node.get_closest_marker("calibrates"):
        patch_target = "labrc.backends.bench.virtual.VirtualReservoir._calibrate"
        monkeypatch.setattr(patch_target, lambda reservoir: _get_cached_calibration(reservoir.simulator.bench))


@pytest.fixture
def shared_data():
    data_directory = Path(__file__).parents[2] / "shared" / "data"
    if not data_directory.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return data_directory


@pytest.fixture
def connect():
    """Return a function that opens a (simulator, rig) pair for bench options. Both are closed after the test."""
    from labrc_drivers import Rig, RigFile
    from labrc_sim import Bench, VirtualBench

    open_resources = []

    def connect(bench=None, tables=None, **bench_options):
        simulator = VirtualBench(bench or Bench(**bench_options))
        open_resources.append(simulator)
        rig_tables = simulator.rig()
        for role, table_overrides in (tables or {}).items():
            rig_tables[role] |= table_overrides
        open_resources.append(rig := Rig(RigFile.parse(rig_tables), simulator.clock))
        return simulator, rig

    yield connect
    for resource in reversed(open_resources):
        resource.close()


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Return a function that runs `labrc ...` in this process, in an empty directory.

    The function returns (exit message or 0, standard output).
    """
    from labrc.cli.app import main

    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        monkeypatch.setattr("sys.argv", ["labrc", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capsys.readouterr().out

    return run_command
