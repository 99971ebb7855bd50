"""The record of opened rig files."""

import pytest

from labrc_drivers import RigFile
from labrc_drivers.opened_rigs import find_rig_mismatch, record_opened_rig

RIG_TEXT = """
[awg]
driver = "python"
address = "bench_module:play"
max_v = 2.0
max_rate_hz = 1e6
max_points = 100
[bias]
driver = "python"
address = "bench_package.bias:set_voltage"
min_v = -3.0
max_v = 3.0
[digitizer]
driver = "dho814"
address = "TCPIP::127.0.0.1::1::SOCKET"
"""


@pytest.fixture
def rig_path(tmp_path, monkeypatch):
    """A recorded rig file. Nothing connects to it."""
    monkeypatch.setenv("LABRC_HOME", str(tmp_path / "home"))
    path = tmp_path.resolve() / "lab" / "rig.toml"
    (path.parent / "bench_package").mkdir(parents=True)
    path.with_name("bench_module.py").write_text("")
    path.write_text(RIG_TEXT)
    record_opened_rig(RigFile.load(path))
    return path


@pytest.mark.parametrize(
    ("old", "new"), [("[awg]", "# comment\r\n[awg]"), ("max_v = 2.0", "max_v = 1"), ("min_v = -3.0", "min_v = -1.0")]
)
def test_find_rig_mismatch_comment_or_tighter_limit_is_accepted(rig_path, old, new):
    rig_path.write_text(RIG_TEXT.replace(old, new), newline="")
    assert find_rig_mismatch(str(rig_path)) is None


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("max_v = 2.0", "max_v = 2.5", "awg.max_v"),
        ("max_v = 2.0", "max_v = 2.0\ntimeout_s = 9.0", "awg.timeout_s"),
        ("min_v = -3.0", "min_v = -4.0", "bias.min_v"),
        ("::1::", "::2::", "digitizer.address"),
        ("bench_module:", "other_module:", "awg.address"),
    ],
)
def test_find_rig_mismatch_other_edit_is_named_until_reopened(rig_path, old, new, key):
    rig_path.write_text(RIG_TEXT.replace(old, new))
    assert key in find_rig_mismatch(str(rig_path))
    record_opened_rig(RigFile.load(rig_path))
    assert find_rig_mismatch(str(rig_path)) is None


@pytest.mark.parametrize("source", ["bench_module.py", "bench_package/bias.py", "bench_package.py"])
def test_find_rig_mismatch_module_replaced_or_added_is_named(rig_path, source):
    (rig_path.parent / source).write_text("# other code")
    assert source in find_rig_mismatch(str(rig_path))


def test_find_rig_mismatch_copy_in_other_directory_is_refused(rig_path, tmp_path):
    (tmp_path / "rig.toml").write_text(RIG_TEXT)
    assert "no record" in find_rig_mismatch(str(tmp_path / "rig.toml"))


def test_find_rig_mismatch_path_became_symlink_is_refused(rig_path, tmp_path):
    target = rig_path.rename(tmp_path / "rig.toml")
    assert "cannot be read" in find_rig_mismatch(str(rig_path))
    rig_path.symlink_to(target)
    assert "link" in find_rig_mismatch(str(rig_path))


@pytest.mark.parametrize("text", ["", "[]", '{"version": 2, "contents": {}}'])
def test_find_rig_mismatch_unreadable_record_is_refused(rig_path, tmp_path, text):
    (record_path,) = (tmp_path / "home" / "opened-rigs").iterdir()
    record_path.write_text(text)
    assert "no record" in find_rig_mismatch(str(rig_path))


def test_record_opened_rig_home_unwritable_only_logs(rig_path, monkeypatch, caplog):
    monkeypatch.setenv("LABRC_HOME", str(rig_path))
    record_opened_rig(RigFile.load(rig_path))
    assert "cannot record" in caplog.text
