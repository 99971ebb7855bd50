"""The destination of the events that occur while a node moves or acquires."""

from dataclasses import dataclass

from labrc.backends.observer import Observer
from labrc.backends.record_store import RecordStore
from labrc_calibration import Guidance
from labrc_drivers import Record


@dataclass(frozen=True)
class NodeListener:
    """Forwards a node's events to the observer and the record store of one run.

    A node keeps it only during one call. A lasting reference cycle through the observer would keep the laser on after
    the reservoir is deleted.
    """

    observer: Observer
    store: RecordStore

    def show_guidance(self, guidance: Guidance) -> None:
        self.observer.guide(guidance)

    def report_rejection(self, record: Record, reason: str) -> None:
        self.store.save_rejected(record, reason)
        self.observer.rejected(record, reason)
