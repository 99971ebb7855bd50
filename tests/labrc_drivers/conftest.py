import pytest

from labrc_drivers import Rig, RigFile


@pytest.fixture
def open_rig_with(virtual_bench):
    def open_rig_with(tables, **objects):
        return Rig(RigFile.parse(virtual_bench.rig() | tables, objects=objects), virtual_bench.clock)

    return open_rig_with
