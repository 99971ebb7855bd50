"""Code examples from the manual."""

import re
from pathlib import Path


def read_docs_example(name):
    """Return the code block titled `name` in docs/testing.md."""
    docs = (Path(__file__).parents[2] / "docs" / "testing.md").read_text("utf-8")
    return re.search(rf"title={name}\n(.*?)```", docs, re.DOTALL)[1]
