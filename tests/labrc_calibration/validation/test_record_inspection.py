import pytest

import labrc
from labrc_drivers import RecordError

from support.nonideal_rigs import RANDOM_INPUTS


@pytest.mark.parametrize(("mode", "miswiring"), [("esn", "dark_delay_fibre"), ("elm", "switch_stuck_closed")])
@pytest.mark.calibrates
def test_check_model_loop_state_changed_after_calibration_raises(mode, miswiring):
    with labrc.open_reservoir(mode=mode) as reservoir:
        plant = reservoir.simulator.plant
        plant.bench = plant.bench.model_copy(update={"miswiring": miswiring})
        with pytest.raises(labrc.LabrcError, match=r"no longer.*calibration"):
            reservoir.run([0.0, 1.0])


@pytest.mark.calibrates
def test_check_small_signal_loop_gain_change_within_pilot_tolerance_raises():
    with labrc.open_reservoir(phi="0.6pi") as reservoir:
        plant = reservoir.simulator.plant
        plant.bench = plant.bench.model_copy(update={"kappa_per_mw": 1.045 * plant.bench.kappa_per_mw})
        with pytest.raises(RecordError, match=r"second measurement.* \+[345]\.\d% in κ"):
            reservoir.run(RANDOM_INPUTS)
