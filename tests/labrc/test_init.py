"""The public names, as editors and `help` see them."""

import doctest
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import labrc
import labrc_calibration
import labrc_drivers

ROOT = Path(__file__).parents[2]
PUBLIC_OBJECTS = {name: getattr(package, name) for package in (labrc_calibration, labrc) for name in package.__all__}


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_public_name_docstring_examples_pass(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LABRC_HOME", str(tmp_path))
    public_object = PUBLIC_OBJECTS[name]
    assert ">>>" in public_object.__doc__
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for example in doctest.DocTestFinder().find(public_object, name):
        runner.run(example)
    assert runner.tries > 0 and runner.failures == 0


@pytest.mark.parametrize(
    "name", [name for name, public_object in PUBLIC_OBJECTS.items() if inspect.isfunction(public_object)]
)
def test_public_function_docstring_describes_every_parameter(name):
    _, _, parameters_section = PUBLIC_OBJECTS[name].__doc__.partition("Parameters")
    parameters = inspect.signature(PUBLIC_OBJECTS[name]).parameters
    assert [parameter for parameter in parameters if parameter not in parameters_section.partition("Examples")[0]] == []


def test_exports_include_every_error_of_lower_packages():
    for package in (labrc_drivers, labrc_calibration):
        errors = {name for name in package.__all__ if name.endswith(("Error", "Warning"))}
        assert errors <= set(labrc.__all__)


@pytest.mark.long
def test_help_without_scikit_learn_lists_names_and_settings():
    program = """
import pydoc, sys
sys.modules["sklearn"] = None
import labrc
assert "ReservoirTransformer" in pydoc.render_doc(labrc)
assert "kappa" in pydoc.render_doc(labrc.open_reservoir)
try:
    labrc.ReservoirTransformer()
except labrc.MissingExtraError as error:
    print(error)
"""
    assert "sklearn" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_stub_editor_completion_lists_every_public_name():
    jedi = pytest.importorskip("jedi")
    script = jedi.Script("import labrc\nlabrc.", project=jedi.Project(ROOT))
    assert set(labrc.__all__) <= {completion.name for completion in script.complete()}
