import pytest

import labrc

from support.nonideal_rigs import RANDOM_INPUTS


@pytest.mark.calibrates
@pytest.mark.long
def test_remeasure_drift_noise_hum_after_calibration_updates_noise_model(caplog):
    with labrc.open_reservoir(phi="0.07pi") as reservoir:
        plant = reservoir.simulator.plant
        plant.bench = plant.bench.model_copy(update={"phase_wander_rad": 0.02, "wander_hz": 40, "hum_v": (0.02,)})
        for _ in range(2):
            reservoir.run(RANDOM_INPUTS)
        assert "now counts as noise" in caplog.text
        assert reservoir.steering.calibration.phase_wander_rad.value == pytest.approx(0.02, rel=0.5)
