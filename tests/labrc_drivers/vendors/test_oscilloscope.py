import pytest

from labrc_drivers import RecordError


def test_fetch_without_trigger_names_the_sync_cable(connect):
    _, rig = connect()
    rig.digitizer.configure(1e7, 1e-3, -1, 1)
    rig.digitizer.arm()
    with pytest.raises(RecordError, match=r"no trigger.*Sync"):
        rig.digitizer.fetch()
