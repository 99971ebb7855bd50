import pytest

import labrc
from labrc_sim import Bench


@pytest.mark.parametrize("after", [8, 16, 28])
@pytest.mark.long
def test_transfer_curve_phase_step_during_sweep_reports_no_hysteresis(connect, after):
    simulator, rig = connect(Bench().with_snr(55))
    faults = []

    def inject_fault_once(step):
        if step == "transfer curve" and not faults:
            faults.append(simulator.inject("phase_step", size=0.05, after=after))

    calibration = labrc.calibrate(rig, diagnose=False, announce=inject_fault_once).calibration
    assert faults[0].count == 1 and abs(calibration.hysteresis_v.value) < 0.01
    assert calibration.v_pi_v.value == pytest.approx(simulator.bench.v_pi_v, rel=1e-3)
