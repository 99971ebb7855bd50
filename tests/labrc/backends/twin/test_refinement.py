import pytest

import labrc

pytestmark = pytest.mark.calibrates


def test_refine_twin_held_out_record_explains_repeatable_variance(nonideal_bench):
    twin = labrc.refine_twin(nonideal_bench)
    assert 0.99 < twin.share_of_repeatable < 1.01 and twin.repeatable < 0.99
    assert twin.explained > twin.explained_before - 1e-3


def test_refine_twin_wrong_response_time_reduces_model_error(nonideal_bench, monkeypatch):
    calibration = nonideal_bench.calibration
    wrong_calibration = calibration.model_copy(update={"response_s": calibration.response_s.scaled(1.3)})
    monkeypatch.setattr(nonideal_bench.steering, "calibration", wrong_calibration)
    monkeypatch.setattr("labrc.backends.twin.builder._fit_higher_order_taps", lambda *arguments: None)
    twin = labrc.refine_twin(nonideal_bench)
    assert twin.repeatable - twin.explained < 0.7 * (twin.repeatable - twin.explained_before)


def test_refine_twin_software_backend_raises_input_error():
    with pytest.raises(labrc.InputError, match="no instruments"):
        labrc.refine_twin(labrc.open_reservoir("ideal"))
