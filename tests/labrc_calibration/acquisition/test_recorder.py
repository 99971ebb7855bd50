from dataclasses import replace

import numpy as np
import pytest

import labrc

from support.bench_states import INPUTS, compute_state_errors

CORRUPTIONS_BY_MESSAGE = {
    "clipped": lambda record: replace(record, codes=np.where(np.arange(record.codes.size) == 9999, 0, record.codes)),
    "ends before": lambda record: replace(record, codes=record.codes[:-50_000]),
    "alignment failed": lambda record: replace(record, codes=record.codes[::-1]),
    "samples are missing": lambda record: replace(record, codes=np.delete(record.codes, slice(500_000, 500_040))),
}


def corrupt_records(monkeypatch, reservoir, corrupt_record, max_count):
    """Apply `corrupt_record` to the next `max_count` long records, and return the list that collects the results."""
    fetch = reservoir.rig.digitizer.fetch
    corrupted_records = []

    def fetch_corrupted():
        record = fetch()
        if len(corrupted_records) < max_count and record.codes.size > 10**6:
            corrupted_records.append(record := corrupt_record(record))
        return record

    monkeypatch.setattr(reservoir.rig.digitizer, "fetch", fetch_corrupted)
    return corrupted_records


@pytest.mark.parametrize("message", CORRUPTIONS_BY_MESSAGE)
def test_acquire_corrupted_record_retries_or_raises_record_error(monkeypatch, message):
    corrupt_record = CORRUPTIONS_BY_MESSAGE[message]
    with labrc.open_reservoir("virtual") as reservoir:
        with monkeypatch.context() as patch:
            corrupted_records = corrupt_records(patch, reservoir, corrupt_record, max_count=1)
            assert compute_state_errors(reservoir).std() < 0.04 and corrupted_records
        corrupt_records(monkeypatch, reservoir, corrupt_record, max_count=99)
        with pytest.raises(labrc.RecordError, match=message):
            reservoir.run(INPUTS[:600])


def test_acquire_stale_record_raises_record_error(monkeypatch):
    records = []

    def repeat_first_record(record):
        records.append(record)
        return records[0]

    with labrc.open_reservoir("virtual") as reservoir:
        corrupt_records(monkeypatch, reservoir, repeat_first_record, max_count=99)
        reservoir.run(INPUTS[:600])
        with pytest.raises(labrc.RecordError, match="stale"):
            reservoir.run(INPUTS[:600])


@pytest.mark.calibrates
def test_acquire_fibre_dark_after_calibration_raises():
    with labrc.open_reservoir() as reservoir:
        plant = reservoir.simulator.plant
        plant.bench = plant.bench.model_copy(update={"miswiring": "dark_laser_fibre"})
        with pytest.raises(labrc.LabrcError, match="light may be too weak"):
            reservoir.run([0.0, 1.0])
