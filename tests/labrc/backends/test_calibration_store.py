import pytest

import labrc
from labrc.backends.calibration_store import load_latest_calibration
from labrc_calibration import Estimate
from labrc_sim import Bench


@pytest.fixture(scope="module")
def calibration():
    with labrc.open_rig(bench=Bench(hysteresis_v=0.3)) as rig:
        return labrc.calibrate(rig).calibration


@pytest.fixture(autouse=True)
def _use_empty_home(tmp_path, monkeypatch):
    monkeypatch.setenv("LABRC_HOME", str(tmp_path))


def test_load_latest_calibration_other_instruments_returns_none(connect, calibration):
    _, other_rig = connect(seed=99)
    path = labrc.save_calibration(calibration)
    assert labrc.load_calibration(path) == load_latest_calibration(calibration.identities) == calibration
    assert load_latest_calibration(other_rig.identities) is None
    with pytest.raises(labrc.InputError, match="other instruments"):
        labrc.calibrate(other_rig, calibration)


def test_load_latest_calibration_truncated_or_newer_format_file_skips_it(calibration):
    path = labrc.save_calibration(calibration)
    path.with_name("9999-newer.json").write_text(path.read_text().replace('"version": 2', '"version": 3'))
    path.with_name("9999-truncated.json").write_text(path.read_text()[:100])
    assert load_latest_calibration(calibration.identities) == calibration
    with pytest.raises(labrc.InputError, match="version"):
        labrc.load_calibration(path.with_name("9999-newer.json"))


def test_save_calibration_same_time_keeps_both_files(calibration):
    revised_calibration = calibration.model_copy(update={"phase_wander_rad": Estimate(0.02, 0.006)})
    saved_paths = [
        labrc.save_calibration(revision) for revision in (calibration, revised_calibration, revised_calibration)
    ]
    assert [labrc.load_calibration(path) for path in saved_paths] == [
        calibration,
        revised_calibration,
        revised_calibration,
    ]
    assert saved_paths[1] == saved_paths[2]
