"""The interface through which a bench saves the records of a run and resumes from them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from labrc.core.provenance import Provenance

if TYPE_CHECKING:
    from labrc.demux.segment_record import SegmentRecord
    from labrc_drivers import Record


class RecordStore:
    """The storage for one run's records. This base class is empty and discards everything."""

    def load_records(self) -> Iterable["SegmentRecord"]:
        """Return the records that were saved before an interruption, in order. They are not acquired again."""
        return ()

    def save_provenance(self, provenance: Provenance) -> None:
        """Save `provenance`. A bench calls this when its calibration changes, before it saves the next record."""

    def save_record(self, segment_record: "SegmentRecord") -> None:
        """Save an accepted record. A bench calls this on a worker thread."""

    def save_rejected(self, record: "Record", reason: str) -> None:
        """Save a record that failed validation."""
