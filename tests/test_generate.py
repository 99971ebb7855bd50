"""The files that docs/generate.py writes."""

import runpy
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_generated_files_match_generator_output():
    """If this fails, run `python docs/generate.py`."""
    generator = runpy.run_path(str(ROOT / "docs/generate.py"))
    assert generator["render_keywords_module"]() == (ROOT / "labrc/core/keywords.py").read_text("utf-8")
    assert generator["render_reference_page"]() == (ROOT / "docs/reference.md").read_text("utf-8")
    assert generator["render_tolerances_page"]() == (ROOT / "docs/tolerances.md").read_text("utf-8")
