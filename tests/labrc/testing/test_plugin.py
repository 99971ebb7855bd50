"""The pytest plugin."""

import pytest

from support.docs_examples import read_docs_example


@pytest.mark.long
def test_plugin_rig_option_runs_tests_on_rig_file(pytester, virtual_bench):
    pytester.makepyfile(
        """
        def test_rig_moves_switch(rig, request):
            assert request.config.getoption("rig") in (None, "lab.toml")
            rig.switch.move_to(2)

        def test_virtual_bench_starts_in_state_1(virtual_bench, request):
            assert request.config.getoption("--rig") is None
            assert virtual_bench.plant.switch_state == 1
        """
    )
    pytester.runpytest_subprocess().assert_outcomes(passed=2)
    assert virtual_bench.plant.switch_state == 1
    pytester.makefile(".toml", lab=virtual_bench.format_rig_toml())
    pytester.runpytest_subprocess("--rig", "lab.toml").assert_outcomes(passed=1, skipped=1)
    assert virtual_bench.plant.switch_state == 2
    arguments = ("--pyargs", "labrc.testing.conformance", "--rig", "lab.toml", "-k", "identifies or limits")
    pytester.runpytest_subprocess(*arguments).assert_outcomes(passed=6, skipped=1)  # the rig has no attenuator


def test_plugin_project_defines_rig_option_leaves_it_unchanged(pytester):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--rig')")
    pytester.makepyfile(
        "def test_option_keeps_value(request, virtual_bench): assert request.config.getoption('rig') == 'custom'"
    )
    pytester.runpytest_subprocess("--rig", "custom").assert_outcomes(passed=1)


@pytest.mark.long
def test_plugin_documented_example_tests_pass(pytester):
    pytester.makepyfile(read_docs_example("test_my_rig.py"))
    pytester.runpytest_subprocess().assert_outcomes(passed=2)
