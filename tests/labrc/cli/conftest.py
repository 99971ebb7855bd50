import pytest

import labrc


@pytest.fixture
def forbid_work(monkeypatch):
    """Fail the test if the command creates a reservoir or opens a rig."""
    monkeypatch.setattr(
        labrc.Reservoir, "__init__", lambda *arguments, **settings: pytest.fail("a reservoir was created")
    )
    monkeypatch.setattr("labrc_drivers.Rig.__init__", lambda *arguments: pytest.fail("a rig was opened"))
