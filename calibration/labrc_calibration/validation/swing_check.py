"""Model-free checks that the pilots' swing is constant within a record and during a run."""

import math

from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.acquisition.rejection import AttemptCounter, Rejection
from labrc_calibration.estimates import Estimate
from labrc_calibration.tolerances import Tolerances
from labrc_calibration.validation.dropout_detection import check_no_dropout


class SwingMonitor:
    """Checks the records of one run. Without a model of the node, only the pilots reveal a small change of power."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._reference_swing_v: Estimate | None = None

    def acquire(self, frame: Frame) -> AlignedRecord:
        attempt_counter = AttemptCounter()
        while isinstance(record_or_rejection := self._acquire_once(frame), Rejection):
            attempt_counter.count_rejection(record_or_rejection)
        self._reference_swing_v = self._reference_swing_v or estimate_pilot_swings_v(record_or_rejection)[0]
        return record_or_rejection

    def _acquire_once(self, frame: Frame) -> AlignedRecord | Rejection:
        record_or_rejection = self._recorder.acquire_once(frame)
        if isinstance(record_or_rejection, AlignedRecord) and (rejection := self._validate_record(record_or_rejection)):
            self._recorder.discard_record(record_or_rejection.record, rejection)
            return rejection
        return record_or_rejection

    def _validate_record(self, aligned_record: AlignedRecord) -> Rejection | None:
        tolerances = self._recorder.tolerances
        first_swing_v = estimate_pilot_swings_v(aligned_record)[0]
        reference_swing_v = self._reference_swing_v or first_swing_v
        return (
            check_pilots_agree(aligned_record, tolerances)
            or check_no_dropout(aligned_record, aligned_record.frame.body_v, tolerances)
            or _check_swing_unchanged(reference_swing_v, first_swing_v, "since the run's first record", tolerances)
        )


def check_pilots_agree(aligned_record: AlignedRecord, tolerances: Tolerances) -> Rejection | None:
    first_swing_v, second_swing_v = estimate_pilot_swings_v(aligned_record)
    return _check_swing_unchanged(first_swing_v, second_swing_v, "during the record", tolerances)


def _check_swing_unchanged(
    earlier_v: Estimate, later_v: Estimate, interval_text: str, tolerances: Tolerances
) -> Rejection | None:
    change_v = Estimate(later_v.value - earlier_v.value, later_v.error).add_uncertainty(earlier_v.error)
    if change_v.exceeds(tolerances.max_swing_change * earlier_v.value):
        return Rejection(
            f"the signal's amplitude changed by {change_v.value / earlier_v.value:+.1%} {interval_text}: check the "
            f"light and the node {tolerances.format_limits('max_swing_change')}"
        )
    return None


def estimate_pilot_swings_v(aligned_record: AlignedRecord) -> list[Estimate]:
    """Return the swing of each pilot. Feedback differs between pilots, and is treated as noise."""
    pilot_fits = [pilot.fit for pilot in aligned_record.alignment.pilots]
    symbol_count = aligned_record.frame.layout.symbol_count
    return [
        Estimate(1.0, math.sqrt(2 * (1 / pilot_fit.explained_fraction - 1) / symbol_count)).scaled(abs(pilot_fit.swing))
        for pilot_fit in pilot_fits
    ]
