"""The scripts in examples/."""

import runpy
from pathlib import Path

import pytest

EXAMPLE_CHECKS = {
    "drifting_channel": lambda namespace: (
        max(namespace["errors"]["recursive least squares"], namespace["errors"]["delta rule"])
        < 0.01
        < namespace["errors"]["trained once"]
    ),
    "phase_scan": lambda namespace: namespace["capacities"]["0.1pi"] > 1.5 * namespace["capacities"]["0.4pi"],
    "spike_templates": lambda namespace: all(
        liquid_accuracy >= 0.9 and input_accuracy < liquid_accuracy - 0.1
        for liquid_accuracy, input_accuracy in (
            namespace["compare_accuracies"](1),
            namespace["compare_accuracies"](2, coding="spikes"),
        )
    ),
    "transfer_curve": lambda namespace: abs(namespace["fit"].v_pi_v - 4.6) < 0.02,
}


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "examples").glob("*.py")), ids=lambda path: path.stem
)
@pytest.mark.long
def test_example_script_run_gives_expected_result(path, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(path)])
    assert EXAMPLE_CHECKS[path.stem](runpy.run_path(str(path)))
