import pytest

from labrc_calibration.acquisition.rejection import AttemptCounter, Rejection
from labrc_drivers import LinkError


def test_count_rejection_fourth_attempt_raises_error_type_with_cause():
    cause = LinkError("the reply timed out")
    attempt_counter = AttemptCounter()
    for _ in range(3):
        assert not attempt_counter.is_last_attempt
        attempt_counter.count_rejection(Rejection("the record is clipped"))
    assert attempt_counter.is_last_attempt
    with pytest.raises(LinkError, match=r"^the reply timed out \(tried 4 times\)$") as error_info:
        attempt_counter.count_rejection(Rejection.from_error(cause))
    assert error_info.value.__cause__ is cause
