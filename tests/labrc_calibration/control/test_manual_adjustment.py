import pytest

import labrc

from support import partial_rigs

MINIMAL_INSTRUMENTS = partial_rigs.MANUAL_INSTRUMENTS | {"switch": "none"}


@pytest.mark.calibrates
@pytest.mark.long
def test_manual_adjustment_timeout_reports_current_kappa_and_phi(connect, monkeypatch, capsys):
    monkeypatch.setattr("labrc_calibration.control.manual_adjustment._TIMEOUT_S", 2.0)
    _, rig = connect(instruments=MINIMAL_INSTRUMENTS)
    with pytest.raises(labrc.InstrumentError, match=r"ask for kappa = 0\.67\d and phi = 0\.44\d\nThe laser is not in"):
        labrc.open_reservoir(rig)
    assert "want 0.900: more light" in capsys.readouterr().err
