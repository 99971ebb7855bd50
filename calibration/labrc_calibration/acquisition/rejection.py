"""The result of a failed record check, and the limit on the attempts to acquire one record."""

import logging
from dataclasses import dataclass

from labrc_drivers import RecordError, TransientError

log = logging.getLogger("labrc")

_MAX_ATTEMPT_COUNT = 4


@dataclass(frozen=True)
class Rejection:
    """The reason why a record is invalid. A check returns a `Rejection`, or None if the record passes."""

    reason: str
    error_type: type[TransientError] = RecordError  # This is raised if no attempt succeeds.
    may_be_noise: bool = False  # If True, hum or wander that the calibration lacks could cause this rejection.
    cause: TransientError | None = None  # This is the driver's error, if an instrument failed.

    @classmethod
    def from_error(cls, error: TransientError) -> Rejection:
        return cls(str(error), type(error), cause=error)


class AttemptCounter:
    """Counts the rejected attempts to acquire one record."""

    def __init__(self) -> None:
        self._rejection_count = 0

    @property
    def is_last_attempt(self) -> bool:
        return self._rejection_count == _MAX_ATTEMPT_COUNT - 1

    def count_rejection(self, rejection: Rejection) -> None:
        """Count `rejection`, and raise its `error_type` if no attempt remains."""
        if self.is_last_attempt:
            raise rejection.error_type(f"{rejection.reason} (tried {_MAX_ATTEMPT_COUNT} times)") from rejection.cause
        self._rejection_count += 1
        log.info("retrying the record: %s", rejection.reason)
