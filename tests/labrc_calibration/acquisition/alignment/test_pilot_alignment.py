from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from labrc_calibration.acquisition.alignment.pilot_alignment import AlignmentError, align_record
from labrc_calibration.acquisition.frames import Frame, FrameLayout, PilotLevels
from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import Record

LAYOUT = FrameLayout(1e-6, 8e6, lead_slots=8, slots_per_symbol=1, symbol_count=1024, latencies_s=(0.0, 50e-6))
LATENCY_S = 13.37e-6
RESPONSE_S = 0.25e-6
OVERSAMPLING = 16


def build_frame(seed):
    return Frame.from_body(np.zeros(8000), LAYOUT, PilotLevels.create_generic(1.0), seed)


def synthesize_record(frame, clock_error=0.0):
    """Return `frame` after a latency, a sin² node, a first-order filter and additive noise."""
    step_s = 1 / (OVERSAMPLING * LAYOUT.sample_rate_hz)
    times_s = np.arange(0, LAYOUT.compute_record_duration_s(frame.body_slots), step_s)
    slot_indices = np.floor((times_s - LATENCY_S) / (LAYOUT.slot_s * (1 + clock_error))).astype(int)
    optical_power = np.sin(0.8 + 0.7 * frame.volts.take(slot_indices, mode="clip")) ** 2
    decay = np.exp(-step_s / RESPONSE_S)
    voltages_v = lfilter([1 - decay], [1, -decay], optical_power)[::OVERSAMPLING]
    voltages_v += np.random.default_rng(0).normal(0, 0.02, voltages_v.size)
    return Record(voltages_v, 1.0, 0.0, 1 / LAYOUT.sample_rate_hz, 0.0, -np.inf, np.inf)


FRAME = build_frame(seed=1)


@pytest.mark.parametrize("clock_error", [0.0, 200e-6, -200e-6])
def test_align_record_latency_and_clock_error_are_recovered(clock_error):
    alignment = align_record(synthesize_record(FRAME, clock_error), FRAME, RESPONSE_S, None, Tolerances())
    samples_per_slot = LAYOUT.slot_s * LAYOUT.sample_rate_hz * (1 + clock_error)
    expected_start = LATENCY_S * LAYOUT.sample_rate_hz + LAYOUT.body_start * samples_per_slot
    assert alignment.start == pytest.approx(expected_start, abs=0.2)
    assert alignment.samples_per_slot == pytest.approx(samples_per_slot, rel=3e-6)


def test_align_record_of_other_frame_returns_rejection():
    rejection = align_record(synthesize_record(build_frame(seed=2)), FRAME, RESPONSE_S, None, Tolerances())
    assert rejection.error_type is AlignmentError and "first pilot was not found" in rejection.reason


def test_align_record_missing_samples_returns_rejection():
    record = synthesize_record(FRAME)
    record = replace(record, codes=np.delete(record.codes, slice(40_000, 40_005)))
    rejection = align_record(record, FRAME, RESPONSE_S, clock_error=0.0, tolerances=Tolerances())
    assert rejection.error_type is AlignmentError and "samples are missing" in rejection.reason


def test_align_record_truncated_record_returns_rejection():
    record = synthesize_record(FRAME)
    rejection = align_record(replace(record, codes=record.codes[:-4000]), FRAME, RESPONSE_S, None, Tolerances())
    assert rejection == Rejection("the record ends before the end of its second pilot")
