import pytest

from support import partial_rigs


@pytest.mark.long
@pytest.mark.calibrates
def test_calibrate_amplifier_driverless_and_python_rigs_reach_ideal_capacity(tmp_path):
    for capacity, ideal_capacity in (
        partial_rigs.evaluate_amplifier_rig(tmp_path),
        partial_rigs.evaluate_driverless_rig(tmp_path),
        partial_rigs.evaluate_python_rig(),
    ):
        assert capacity > max(0.9 * ideal_capacity, 5)
