import pytest

from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.control.record_schedule import RecordSchedule


@pytest.mark.parametrize(("has_converged", "expected_probe_count"), [(True, 1), (False, 6)])
def test_record_schedule_with_probe_ends_probing_at_convergence_or_limit(has_converged, expected_probe_count):
    run_step_detector = object()
    schedule = RecordSchedule("requested", "probe", run_step_detector)
    for probe_index in range(expected_probe_count):
        assert schedule.frame == "probe" and schedule.step_detector is not run_step_detector
        assert schedule.is_first_probe == (probe_index == 0)
        schedule.accept_probe(has_converged)
    assert schedule.frame == "requested" and schedule.step_detector is run_step_detector


def test_accept_probe_after_rejections_resets_attempt_count():
    schedule = RecordSchedule("requested", "probe", object())
    for _ in range(3):
        schedule.attempts.count_rejection(Rejection("dropout"))
    assert schedule.attempts.is_last_attempt
    schedule.accept_probe(has_converged=True)
    assert not schedule.attempts.is_last_attempt
