"""The sequence of records in one call of `Steering.acquire`: any probes, and then the requested frame."""

from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.rejection import AttemptCounter
from labrc_calibration.validation.deviation import StepDetector

_MAX_PROBE_COUNT = 6


class RecordSchedule:
    """Holds the frame to play next, and the count of its attempts. `probe_frame` is None if no probe is due."""

    def __init__(self, requested_frame: Frame, probe_frame: Frame | None, step_detector: StepDetector) -> None:
        self.attempts = AttemptCounter()
        self._requested_frame = requested_frame
        self._probe_frame = probe_frame
        self._run_step_detector = step_detector
        self._probe_step_detector = StepDetector()
        self._probe_count = 0

    @property
    def frame(self) -> Frame:
        return self._probe_frame or self._requested_frame

    @property
    def step_detector(self) -> StepDetector:
        """The step detector for `frame`. Probes have a separate one, because they are not records of the run."""
        return self._probe_step_detector if self.is_probe else self._run_step_detector

    @property
    def is_probe(self) -> bool:
        return self._probe_frame is not None

    @property
    def is_first_probe(self) -> bool:
        return self.is_probe and self._probe_count == 0

    def accept_probe(self, has_converged: bool) -> None:
        """Count a valid probe. Probing ends when the drift estimates have converged, or at _MAX_PROBE_COUNT."""
        self.attempts = AttemptCounter()
        self._probe_count += 1
        if has_converged or self._probe_count == _MAX_PROBE_COUNT:
            self._probe_frame = None
