from pathlib import Path

from labrc.core.files import write_text


def test_replace_file_transient_permission_error_is_retried(tmp_path, monkeypatch):
    pending_errors, replace = [PermissionError(13, "in use")] * 2, Path.replace

    def replace_after_errors(source, target):
        if pending_errors:
            raise pending_errors.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_after_errors)
    write_text(tmp_path / "output.txt", "content")
    assert (tmp_path / "output.txt").read_text() == "content"
