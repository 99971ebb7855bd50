"""The default progress display."""

import io
import sys
from types import SimpleNamespace

import pytest

import labrc

SMALL_OPTIONS = {"nodes": 20, "train": 300, "validation": 100, "test": 100}


@pytest.mark.calibrates
def test_default_progress_shown_in_notebook_and_hidden_in_script(monkeypatch):
    monkeypatch.setattr("sys.stderr", stderr := io.StringIO())
    labrc.run_task("memory", "ideal", **SMALL_OPTIONS)
    assert stderr.getvalue() == ""
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=1)))
    with labrc.open_reservoir(nodes=20) as reservoir:
        assert "calibrating: transfer curve" in stderr.getvalue() and stderr.getvalue().endswith(" \r")
        labrc.sweep("memory", {"gamma": [0.1, 0.3]}, reservoir, **SMALL_OPTIONS)
    assert "sweeping [" in stderr.getvalue()
