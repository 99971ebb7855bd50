"""Callbacks that report a bench's progress and records."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from labrc.core.progress import ProgressBar, ProgressCallback, ignore_progress, is_interactive

if TYPE_CHECKING:
    from labrc.demux.segment_record import SegmentRecord
    from labrc_calibration import Guidance
    from labrc_drivers import Record


class Observer:
    """Callbacks for a bench's progress and records. All except `guide` do nothing unless overridden.

    Examples
    --------
    >>> import labrc
    >>> class Counter(labrc.Observer):
    ...     record_count = 0
    ...     def taken(self, segment_record):
    ...         self.record_count += 1
    >>> counter = Counter()
    >>> with labrc.open_reservoir("virtual", observer=counter, repeats=3) as reservoir:
    ...     states = reservoir.run([0.1, 0.2])
    >>> counter.record_count
    3
    """

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        """Report that `done` of `total` steps of `stage` are complete. `total` is zero if it is unknown."""

    def paused(self) -> None:
        """Report that the bench has finished opening or has finished a run, successfully or not."""

    def guide(self, guidance: "Guidance") -> None:
        """Show a live reading to the operator of a manually adjusted rig. The default prints to standard error."""
        from labrc_calibration.control.manual_adjustment import print_guidance

        print_guidance(guidance)

    def taken(self, segment_record: "SegmentRecord") -> None:
        """Report a record that passed validation. This is called on a worker thread, before demultiplexing."""

    def earlier_records(self) -> Iterable["SegmentRecord"]:
        """Return records of the same inputs from before an interruption, in order. They are not acquired again."""
        return ()

    def rejected(self, record: "Record", reason: str) -> None:
        """Report a record that failed validation."""


class ProgressObserver(Observer):
    """Forwards a bench's progress to a job's `progress` callback."""

    def __init__(self, progress: ProgressCallback) -> None:
        self._progress = progress

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        self._progress(stage, done, total)

    def guide(self, guidance: "Guidance") -> None:
        if self._progress is ignore_progress:
            super().guide(guidance)
        else:
            self._progress(f"by hand: {guidance}", 0, 0)


class _ProgressBarObserver(ProgressObserver):
    def __init__(self) -> None:
        self._line = ProgressBar()
        super().__init__(self._line)

    def paused(self) -> None:
        self._line.clear()


def create_default_observer() -> Observer:
    """Return an observer that shows a progress bar in a terminal or notebook, and nothing elsewhere."""
    return _ProgressBarObserver() if is_interactive() else Observer()


def remove_progress_bar(observer: Observer) -> Observer:
    """Return a silent observer if `observer` is the default progress bar, and otherwise `observer`."""
    return Observer() if isinstance(observer, _ProgressBarObserver) else observer
