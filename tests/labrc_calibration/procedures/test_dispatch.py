import pytest

import labrc
from labrc_sim import Bench


@pytest.mark.parametrize(
    ("bench_settings", "message"),
    [
        ({"miswiring": "dark_laser_fibre"}, "no light reaches the detector.*fibre"),
        ({"miswiring": "dark_delay_fibre"}, "delay fibre may be dark"),
        ({"miswiring": "switch_stuck_open"}, "switch stuck open"),
        ({"miswiring": "switch_stuck_open", "leakage": 0.01, "noise_v": 0}, "switch stuck open"),
        ({"miswiring": "switch_stuck_closed"}, "closed in both states.*stuck"),
        ({"miswiring": "swapped_digitizer_cables"}, "Sync is cabled to channel 2 and the detector to channel 1"),
        ({"miswiring": "swapped_modulator_cables"}, "swapped with the bias cable"),
        ({"miswiring": "unplugged_bias_cable"}, "bias cable may be unplugged"),
        ({"detector_saturation_mw": 4}, "detector may be saturated"),
        ({"detector_saturation_mw": 15}, "detector may be saturated"),
        ({"detector_saturation_mw": 28}, "detector may be saturated"),
        ({"kappa_per_mw": 0.02}, r"κ = 0\.9 needs 4\d(\.\d)? mW, beyond the laser's limit"),
        ({"v_pi_v": 60}, "too narrow"),
    ],
    ids=str,
)
@pytest.mark.calibrates
def test_calibrate_miswired_rig_raises_with_likely_cause(bench_settings, message):
    with pytest.raises(labrc.LabrcError, match=message):
        labrc.open_reservoir(bench=Bench(**bench_settings))


@pytest.mark.parametrize(
    ("bench_settings", "cause"),
    [
        ({"delay_s": 1e-6, "response_s": 50e-9, "monitor": None, "instruments": {"awg": "ni"}}, "faster generator"),
        ({"awg_points": 8000}, "memories"),
    ],
)
@pytest.mark.calibrates
def test_calibrate_unmeasurable_rig_raises_without_naming_fault(bench_settings, cause):
    with pytest.raises(labrc.CalibrationError, match=f"may have no fault.*{cause}") as error_info:
        labrc.open_reservoir(bench=Bench(**bench_settings))
    assert "dark" not in str(error_info.value) and "saturated" not in str(error_info.value)
