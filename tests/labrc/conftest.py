"""Fixtures that the tests of several subpackages share."""

import numpy as np
import pytest


@pytest.fixture
def classify_options(tmp_path):
    """Return the options of `classify` for two classes that are linearly separable."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(120) % 2
    rows = [f"{label + rng.normal(0, 0.02)},{label + rng.normal(0, 0.02)},{'ab'[label]}" for label in labels]
    path = tmp_path / "data.csv"
    path.write_text("\n".join(["x,y,label", *rows]))
    return {"data": path, "targets": "label", "nodes": 10}
