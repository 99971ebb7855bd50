"""Every `python` and `sh` block in the docs runs, in order, in one empty directory for each page."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CURRENT_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED_PAGES = sorted((ROOT / "tests/released").glob("*-examples/*.md"))
CODE_BLOCK = re.compile(r"^```(python|sh|toml)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read_examples(page):
    return CODE_BLOCK.findall(page.read_text("utf-8"))


def list_distinct_pages():
    """Return the pages with examples, omitting a released page whose examples equal those of an earlier page."""
    pages_by_examples = {}
    for page in CURRENT_PAGES + RELEASED_PAGES:
        pages_by_examples.setdefault(tuple(read_examples(page)), page)
    return [page for examples, page in pages_by_examples.items() if examples]


def create_test_case(page):
    is_long = page in RELEASED_PAGES or page.name in ("tutorial.md", "calibration.md")
    return pytest.param(page, marks=[pytest.mark.long] * is_long, id=f"{page.parent.name}/{page.name}")


@pytest.mark.parametrize(("release", "example_count"), [("0.1.0", 23), ("0.2.0", 45)])
def test_released_examples_are_all_selected(release, example_count):
    pages = [page for page in RELEASED_PAGES if page.parent.name == f"{release}-examples"]
    examples = [example for page in pages for example in read_examples(page)]
    assert len(examples) == example_count
    assert set(examples) <= {example for page in list_distinct_pages() for example in read_examples(page)}


@pytest.mark.parametrize("page", [create_test_case(page) for page in list_distinct_pages()])
def test_page_examples_run(page, cli):
    namespace = {}
    for language, title, code in read_examples(page):
        if title:
            Path(title).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "sh":
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "labrc" and cli(*arguments)[0] == 0, line


@pytest.mark.parametrize("page", CURRENT_PAGES, ids=lambda page: page.name)
def test_page_link_targets_exist(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
