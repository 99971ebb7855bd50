"""Fixtures that give a test a virtual bench or, with `pytest --rig lab.toml`, real instruments.

pytest loads this in every project that has labrc installed, so labrc itself is imported only inside the fixtures.
"""

import argparse
from collections.abc import Generator, Iterator
from contextlib import suppress
from typing import Any

import pytest

_RIG_HELP = "labrc: run on the instruments in this rig file. It turns the laser on."
_RIG_OPTION_ADDED = pytest.StashKey[bool]()
_PARSER = pytest.StashKey[pytest.Parser]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--labrc-rig", metavar="FILE", help=f"{_RIG_HELP} Also --rig, unless your project has its own.")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """Add `--rig` only if it is on the command line and the project's conftest files do not define it."""
    yield
    _, unknown_arguments = parser.parse_known_and_unknown_args(args)
    if any(argument.partition("=")[0] == "--rig" for argument in unknown_arguments):
        parser.addoption("--rig", metavar="FILE", help=_RIG_HELP)
        early_config.stash[_RIG_OPTION_ADDED] = True
    early_config.stash[_PARSER] = parser


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "bench(**truth): labrc: settings of this test's virtual bench")
    if config.stash.get(_RIG_OPTION_ADDED, False):
        config.option.labrc_rig = config.option.rig


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config) -> None:
    """Define `--rig` for `getoption` if no conftest file did. They have all been loaded at this point."""
    if _PARSER in config.stash and not hasattr(config.option, "rig"):
        with suppress(ValueError, argparse.ArgumentError):  # the project defines --rig with another `dest`
            config.stash[_PARSER].addoption("--rig", default=config.option.labrc_rig)


@pytest.fixture
def bench_truth(request: pytest.FixtureRequest) -> Any:
    """Return the `Bench` to emulate, built from the arguments of the `bench` marker. Override it to supply another."""
    from labrc_sim import Bench

    marker = request.node.get_closest_marker("bench")
    return Bench(**marker.kwargs) if marker else Bench()


@pytest.fixture
def virtual_bench(
    bench_truth: Any,
    request: pytest.FixtureRequest,
    monkeypatch: pytest.MonkeyPatch,
    tmp_path_factory: pytest.TempPathFactory,
) -> Iterator[Any]:
    """Yield the simulator, or skip the test under --rig.

    `.plant` has the true physical state, `.clock` is simulated time, and `.inject` injects faults.
    """
    from labrc_sim import VirtualBench

    if request.config.getoption("labrc_rig"):
        pytest.skip("needs the simulator, and --rig points at instruments")
    # isolate the test from saved calibrations
    monkeypatch.setenv("LABRC_HOME", str(tmp_path_factory.mktemp("labrc")))
    with VirtualBench(bench_truth) as simulator:
        yield simulator


@pytest.fixture
def rig(request: pytest.FixtureRequest, bench_truth: Any) -> Iterator[Any]:
    """Yield the connected instruments. The laser and the generator are turned off after each test."""
    from labrc_drivers import Rig, RigFile

    rig_path = request.config.getoption("labrc_rig")
    if rig_path:
        connected_rig = Rig(rig_path)
    else:
        simulator = request.getfixturevalue("virtual_bench")
        rig_tables = simulator.rig()
        for role in simulator.servers:
            rig_tables[role]["timeout_s"] = 0.5  # injected faults cost real time
        connected_rig = Rig(RigFile.parse(rig_tables), simulator.clock)
    with connected_rig.mark_in_use():
        yield connected_rig
    connected_rig.close(keep_warm=False)


@pytest.fixture
def reservoir(rig: Any) -> Any:
    """Return a calibrated reservoir on `rig`, with the default settings, which are the paper's for memory capacity."""
    from labrc import open_reservoir

    return open_reservoir(rig)
