"""Generate labrc/core/keywords.py and two pages of docs from the options, the public names and the tolerances.

Run `python docs/generate.py` after changing an option, a public name or a tolerance. A test fails if a file is stale.
"""

import inspect
from collections.abc import Iterable
from pathlib import Path

import labrc
from labrc.config.option_registry import BACKEND_OPTIONS, READOUT_OPTIONS, TASK_OPTIONS, Option, collect_options
from labrc.core.options import OptionGroup
from labrc.readers.tables.options import TableOptions
from labrc_calibration.tolerances import Stage, Tolerances

ROOT = Path(__file__).parent.parent

_KEYWORDS_HEADER = '''"""The options as keywords, for editors and type checkers. docs/generate.py writes this file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from labrc_sim import Bench, Response


class Estimator(Protocol):
    def fit(self, states: Any, targets: Any, /) -> Any: ...
    def predict(self, states: Any, /) -> Any: ...
'''

_REFERENCE_HEADER = """# Reference

`docs/generate.py` writes this page from the code. For a name's parameters and an example, use `help(labrc.NAME)`.
The [glossary](glossary.md) explains the words.

An option is a keyword in Python and a flag on the command line. One that does not apply to your backend or task is
refused by name. Where tasks or backends have different defaults, the exceptions follow the first.
"""

_TOLERANCES_HEADER = """# Tolerances

`docs/generate.py` writes this page from the code. These limits accept or reject a calibration or a record. The rig file's
`[tolerances]` table overrides them, as [Calibration](calibration.md#tolerances) describes.

A larger `max_` value or a smaller `min_` value accepts more. Most measured values must also exceed four times their own
standard deviation to be rejected, so a limit below the rig's noise has no effect. "Empirical" means that the default has no
derivation: it suits the emulated benches. The allowed ranges are empirical too, and only exclude implausible values.
"""


def render_keywords_module() -> str:
    options_by_class = {
        "SettingKeywords(TypedDict, total=False)": collect_options(BACKEND_OPTIONS),
        "TableKeywords(TypedDict, total=False)": collect_options({"a table": TableOptions}),
        "TrainingKeywords(TypedDict, total=False)": collect_options(READOUT_OPTIONS),
        "ExperimentKeywords(SettingKeywords, TrainingKeywords, total=False)": collect_options(TASK_OPTIONS),
    }
    module_source = _KEYWORDS_HEADER
    for class_signature, options in options_by_class.items():
        module_source += f"\n\nclass {class_signature}:\n"
        module_source += "".join(f"    {name}: {option.accepts}\n" for name, option in options.items())
    return module_source


def render_reference_page() -> str:
    options = collect_options(BACKEND_OPTIONS, TASK_OPTIONS, READOUT_OPTIONS).values()
    sections = [_REFERENCE_HEADER]
    for group in OptionGroup:
        rows = [_build_option_row(option) for option in options if option.metadata.group is group]
        sections.append(_render_section(group.value, ["Keyword", "Flag", "Meaning", "For"], rows))
    public_objects = {name: getattr(labrc, name) for name in labrc.__all__}
    for title in ("Functions", "Classes", "Errors and warnings"):
        rows = [
            _build_name_row(name, public_object)
            for name, public_object in public_objects.items()
            if _get_section_title(public_object) == title
        ]
        sections.append(_render_section(title, ["Name", "What it is"], rows))
    return "\n".join(sections)


def render_tolerances_page() -> str:
    sections = [_TOLERANCES_HEADER]
    defaults = Tolerances().model_dump()
    for stage in Stage:
        rows = [
            [
                f"`{key}`",
                f"{defaults[key]:g}",
                declaration.unit,
                " to ".join(f"{limit:g}" for limit in declaration.limits),
                declaration.meaning,
                declaration.basis,
            ]
            for key, declaration in Tolerances.get_declarations().items()
            if declaration.stage is stage
        ]
        sections.append(_render_section(stage.value, ["Key", "Default", "Unit", "Range", "Limits", "Basis"], rows))
    return "\n".join(sections)


def _build_option_row(option: Option) -> list[str]:
    is_common_to_all_backends = option.declarations.keys() == BACKEND_OPTIONS.keys()
    applies_to = "every backend" if is_common_to_all_backends else ", ".join(option.declarations)
    return [f"`{option.name}`", f"`{option.flag}`", option.help_text, applies_to]


def _get_section_title(value: object) -> str:
    if not isinstance(value, type):
        return "Functions"
    return "Errors and warnings" if issubclass(value, Exception) else "Classes"


def _build_name_row(name: str, value: object) -> list[str]:
    summary = (inspect.getdoc(value) or "").partition("\n\n")[0].replace("\n", " ")
    if isinstance(value, type) and issubclass(value, Exception):
        summary += " A kind of " + " and ".join(f"`{base.__name__}`" for base in value.__bases__) + "."
    return [f"`labrc.{name}`", summary]


def _render_section(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"## {title}", "", *lines, ""])


if __name__ == "__main__":
    (ROOT / "labrc/core/keywords.py").write_text(render_keywords_module(), encoding="utf-8")
    (ROOT / "docs/reference.md").write_text(render_reference_page(), encoding="utf-8")
    (ROOT / "docs/tolerances.md").write_text(render_tolerances_page(), encoding="utf-8")
