"""Waveform playback and signal recording, with the checks that every record must pass."""

import copy
import logging
import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, TypedDict, Unpack

import numpy as np

from labrc_calibration.acquisition.alignment.pilot_alignment import Alignment, AlignmentError, align_record
from labrc_calibration.acquisition.frames import Frame, FrameLayout, PilotLevels
from labrc_calibration.acquisition.rejection import AttemptCounter, Rejection
from labrc_calibration.acquisition.time_scale import MIN_DELAY_SLOTS, ProbeClock, choose_initial_slot_s
from labrc_calibration.estimates import Estimate
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import InstrumentError, Record, Rig, TransientError

log = logging.getLogger("labrc")

_MAX_RECORD_SAMPLES = 25e6  # This bounds memory use and the data lost to one fault.
# `_MAX_RECORD_DURATION_S` bounds the drift of a slow rig, because no trimming occurs during a record.
_MAX_RECORD_DURATION_S = 200.0
_ALWAYS_ALLOWED_BODY_SLOTS = 60_000
# A record of this length measures the clock error accurately enough to track it.
_CLOCK_BASELINE_SLOTS = 50_000
_MAINS_CYCLES_S = 0.1  # This is an integer number of cycles at both 50 and 60 Hz.
_MAX_IDLE_SLOTS = 1e5
_MAX_SWEEP_V_PI = 3
_DEFAULT_LATENCY_RANGE_S = (-20e-6, 200e-6)
_IDLE_WAVEFORM_V = np.zeros(16)


@dataclass(frozen=True)
class RecordingSetup:
    """The recording parameters of a rig. The defaults suit an uncalibrated rig."""

    probe: ProbeClock  # `probe` is the timing of the routines' probe waveforms.
    response_s: float  # `response_s` is the time constant of the loop.
    direct_response_s: float  # `direct_response_s` is the time constant from generator to digitiser.
    range_v: tuple[float, float] = (-4.0, 4.0)  # `range_v` is the digitiser's vertical range.
    delay_s: float = 0.0
    latency_s: Estimate | None = None
    # `clock_error` is the fraction by which the digitiser's clock is faster.
    clock_error: float | None = None
    pilot_levels: PilotLevels | None = None


class _SetupChanges(TypedDict, total=False):
    probe: ProbeClock
    response_s: float
    direct_response_s: float
    range_v: tuple[float, float]
    delay_s: float
    latency_s: Estimate | None
    clock_error: float | None
    pilot_levels: PilotLevels | None


@dataclass(frozen=True)
class AlignedRecord:
    frame: Frame
    record: Record
    alignment: Alignment

    def estimate_quantization_error_v(self) -> float:
        """Return the RMS quantisation error for a constant signal, reduced to the extent that noise dithers it."""
        record = self.record
        if record.codes.dtype.kind == "f":
            return 0.0
        subsampled_codes = record.codes[:: record.codes.size // 1000 + 1].astype(int)
        step_v = abs(record.volts_per_code) * int(np.gcd.reduce(np.diff(subsampled_codes)))
        return max(step_v - 1.5 * self.estimate_idle_noise_v().value, 0.0) / math.sqrt(12)

    def estimate_idle_noise_v(self) -> Estimate:
        """Return the noise of one sample, estimated from the idle interval before the first pilot."""
        stop_index = int(self.alignment.get_sample_position(-self.frame.layout.pilot_slots - 1))
        volts = self.record.volts(max(stop_index - 20_000, 0), stop_index)
        noise_v = float(np.diff(volts).std()) / math.sqrt(2)
        return Estimate(noise_v, noise_v / math.sqrt(volts.size))


@dataclass
class _SharedState:
    """The last instrument settings and results, shared by a recorder and all its copies."""

    loaded_waveform_v: np.ndarray | None = None
    turn_off_count: int = 0  # `turn_off_count` is `rig.turn_off_count` when the waveform was loaded.
    generator_setpoints: dict[str, float] = field(default_factory=dict)
    last_fingerprint: bytes = b""
    frame_count: int = 0
    record_count: int = 0
    setpoints: dict[str, float] = field(default_factory=dict)


class Recorder:
    """Records from a rig. It widens its vertical range after clipping, and tracks the clock error.

    Parameters
    ----------
    rig
        An open rig, which the recorder does not close. Its rig file gives the attribute `tolerances`.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     dark_v = Recorder(rig).knowing(range_v=(-0.5, 0.5)).level()
    >>> abs(dark_v.value) < 0.01
    True
    """

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.tolerances = Tolerances.from_rig_file(rig.file)
        self.on_rejected: Callable[[Record, str], None] | None = None
        probe_clock = ProbeClock.find_nearest(choose_initial_slot_s(rig.file.loop), rig)
        self._setup = RecordingSetup(probe_clock, probe_clock.settled_response_s, probe_clock.settled_response_s)
        self._shared_state = _SharedState()

    @property
    def setup(self) -> RecordingSetup:
        return self._setup

    @property
    def probe_slot_s(self) -> float:
        return self._setup.probe.slot_s

    @property
    def sweep_amplitude_v(self) -> float:
        """The amplitude of a generator sweep: `max_v`, limited to _MAX_SWEEP_V_PI times the rig file's `rf_v_pi_v`."""
        rf_v_pi_v = self.rig.file.loop.rf_v_pi_v or math.inf
        return min(self.rig.awg.config.max_v, _MAX_SWEEP_V_PI * rf_v_pi_v)

    @property
    def record_count(self) -> int:
        return self._shared_state.record_count

    @property
    def last_setpoints(self) -> dict[str, float]:
        """The rig's setpoints during the last record. Trimming may have changed them since."""
        return self._shared_state.setpoints

    def knowing(self, **measured: Unpack[_SetupChanges]) -> Self:
        """Return a copy of this recorder whose setup has the values in `measured`. This recorder is unchanged."""
        recorder = copy.copy(self)
        recorder._setup = replace(self._setup, **measured)
        return recorder

    def copy_with_probe_slot(self, slot_s: float) -> Self:
        """Return a copy whose probe slots last about `slot_s`. Its response times are limited to settle within one slot."""
        probe_clock = self._setup.probe
        if abs(slot_s / probe_clock.slot_s - 1) > 1e-6 or probe_clock.is_sparse:
            probe_clock = ProbeClock.find_nearest(slot_s, self.rig, self._setup.delay_s / MIN_DELAY_SLOTS)
        response_s = min(self._setup.response_s, probe_clock.settled_response_s)
        direct_response_s = min(self._setup.direct_response_s, probe_clock.settled_response_s)
        return self.knowing(probe=probe_clock, response_s=response_s, direct_response_s=direct_response_s)

    def build_layout(self, slot_s: float | None = None, sample_rate_hz: float | None = None) -> FrameLayout:
        """Return a frame layout. `slot_s` and `sample_rate_hz` default to those of the probe.

        The lead-in lasts one round trip, so that the feedback during the first pilot comes from a recorded signal.
        """
        setup = self._setup
        slot_s = slot_s or setup.probe.slot_s
        earliest_s, latest_s = self._compute_latency_range_s()
        return FrameLayout(
            slot_s,
            sample_rate_hz or setup.probe.sample_rate_hz,
            lead_slots=math.ceil((setup.delay_s + 2 * max(-earliest_s, 0)) / slot_s) + 4,
            slots_per_symbol=math.ceil(3 * max(setup.response_s, setup.direct_response_s) / slot_s),
            symbol_count=self.get_pilot_levels().symbol_count,
            latencies_s=(earliest_s, latest_s),
            max_clock_error=self.tolerances.max_clock_error_ppm / 1e6,
        )

    def compute_max_body_slots(self, layout: FrameLayout | None = None) -> int:
        """Return the maximum number of slots between the pilots that fits in both instruments' memories."""
        layout = layout or self.build_layout()
        digitizer_limit_s = self.rig.digitizer.longest_record_s(layout.sample_rate_hz)
        drift_limit_s = max(_MAX_RECORD_DURATION_S, layout.compute_record_duration_s(_ALWAYS_ALLOWED_BODY_SLOTS))
        max_duration_s = min(digitizer_limit_s, _MAX_RECORD_SAMPLES / layout.sample_rate_hz, drift_limit_s)
        return layout.compute_max_body_slots(max_duration_s, self.rig.awg.max_points())

    def frame(self, body_v: np.ndarray, layout: FrameLayout | None = None) -> Frame:
        """Return a frame with `body_v`, one voltage per slot, between two new pilots."""
        self._shared_state.frame_count += 1
        seed = zlib.crc32(np.ascontiguousarray(body_v).data, self._shared_state.frame_count)
        return Frame.from_body(body_v, layout or self.build_layout(), self.get_pilot_levels(), seed)

    def acquire(self, frame: Frame) -> AlignedRecord:
        """Play `frame` and return its aligned record. A rejected record is acquired again."""
        attempt_counter = AttemptCounter()
        while isinstance(attempt_result := self.acquire_once(frame), Rejection):
            attempt_counter.count_rejection(attempt_result)
        return attempt_result

    def acquire_once(self, frame: Frame) -> AlignedRecord | Rejection:
        """Play `frame` once, and return its aligned record or the reason for which it was discarded."""
        record = self._capture_frame(frame)
        if isinstance(record, Rejection):
            return record
        alignment_result = self._align_record(record, frame)
        if isinstance(alignment_result, Rejection):
            self.discard_record(record, alignment_result)
        else:
            self._update_clock_error(alignment_result)
        return alignment_result

    def try_acquire(self, frame: Frame) -> AlignedRecord | None:
        """Play `frame` and return its aligned record, or None if alignment fails, which is a valid result in a search."""
        attempt_counter = AttemptCounter()
        while True:
            record = self._capture_frame(frame)
            if isinstance(record, Rejection):
                attempt_counter.count_rejection(record)
                continue
            alignment_result = self._align_record(record, frame)
            if isinstance(alignment_result, AlignedRecord):
                return alignment_result
            if alignment_result.error_type is AlignmentError:
                log.debug("alignment failed with slot_s=%.3g: %s", frame.layout.slot_s, alignment_result.reason)
                return None
            self.discard_record(record, alignment_result)
            attempt_counter.count_rejection(alignment_result)

    def discard_record(self, record: Record, rejection: Rejection) -> None:
        """Report `record` to `on_rejected`, and force an upload, because the generator may have lost its waveform."""
        self.invalidate_waveform()
        if self.on_rejected:
            self.on_rejected(record, rejection.reason)

    def has_loaded(self, frame: Frame) -> bool:
        return self._is_waveform_loaded(frame.volts)

    def invalidate_waveform(self) -> None:
        """Force the next record to upload its waveform, even if the generator already has it."""
        self._shared_state.loaded_waveform_v = None
        self.rig.awg.forget_waveforms()

    def record_volts(self, waveform_v: np.ndarray = _IDLE_WAVEFORM_V, duration_s: float | None = None) -> np.ndarray:
        """Return the detector voltage while `waveform_v` plays without pilots. By default the generator is idle."""
        return self._record_unaligned(waveform_v, self.build_layout(), duration_s or 900 * self.probe_slot_s).volts()

    def record_mains_cycles(self, sample_count: int) -> Record:
        """Record about `sample_count` samples with the generator idle, over whole mains cycles unless the rig is fast."""
        duration_s = min(_MAINS_CYCLES_S, _MAX_IDLE_SLOTS * self.probe_slot_s)
        rate_hz = self.rig.digitizer.rate_for(sample_count / duration_s)
        return self._record_unaligned(_IDLE_WAVEFORM_V, self.build_layout(sample_rate_hz=rate_hz), duration_s)

    def level(self) -> Estimate:
        """Return the mean detector voltage with the generator idle, averaged over mains cycles."""
        volts = self.record_mains_cycles(10_000).volts()
        half_means_v = [half_v.mean() for half_v in np.array_split(volts, 2)]
        return Estimate(float(volts.mean()), float(volts.std()) / math.sqrt(volts.size)).add_uncertainty(
            np.ptp(half_means_v) / 5
        )

    def get_pilot_levels(self) -> PilotLevels:
        return self._setup.pilot_levels or PilotLevels.create_generic(self.sweep_amplitude_v)

    def _is_waveform_loaded(self, volts: np.ndarray) -> bool:
        return (
            self._shared_state.loaded_waveform_v is volts
            and self._shared_state.turn_off_count == self.rig.turn_off_count
        )

    def _compute_latency_range_s(self) -> tuple[float, float]:
        """Return the latency range to search. A measured latency narrows it, or it would dominate a fast rig's records."""
        slot_s = self.probe_slot_s
        latency_s = self._setup.latency_s
        if latency_s is None:
            return min(_DEFAULT_LATENCY_RANGE_S[0], -8 * slot_s), max(_DEFAULT_LATENCY_RANGE_S[1], 30 * slot_s)
        margin_s = max(16 * latency_s.error, min(-_DEFAULT_LATENCY_RANGE_S[0], 300 * slot_s), 8 * slot_s)
        return latency_s.value - margin_s, latency_s.value + margin_s

    def _update_clock_error(self, aligned_record: AlignedRecord) -> None:
        slot_s = aligned_record.frame.layout.slot_s
        if (
            self._setup.clock_error is not None
            and aligned_record.frame.body_slots * slot_s > _CLOCK_BASELINE_SLOTS * self.probe_slot_s
        ):
            clock_error = aligned_record.alignment.samples_per_slot * aligned_record.record.interval_s / slot_s - 1
            self._setup = replace(self._setup, clock_error=clock_error)

    def _align_record(self, record: Record, frame: Frame) -> AlignedRecord | Rejection:
        alignment_result = align_record(
            record, frame, self._setup.direct_response_s, self._setup.clock_error, self.tolerances
        )
        return (
            alignment_result
            if isinstance(alignment_result, Rejection)
            else AlignedRecord(frame, record, alignment_result)
        )

    def _record_unaligned(self, volts: np.ndarray, layout: FrameLayout, duration_s: float) -> Record:
        attempt_counter = AttemptCounter()
        while isinstance(attempt_result := self._capture_record(volts, layout, duration_s), Rejection):
            attempt_counter.count_rejection(attempt_result)
        return attempt_result

    def _capture_frame(self, frame: Frame) -> Record | Rejection:
        return self._capture_record(frame.volts, frame.layout, frame.layout.compute_record_duration_s(frame.body_slots))

    def _capture_record(self, volts: np.ndarray, layout: FrameLayout, duration_s: float) -> Record | Rejection:
        """Make one attempt, and return a record that is neither clipped nor stale, or the reason for the failure."""
        try:
            record = self._play_and_fetch(volts, layout, duration_s)
        except TransientError as error:
            self.invalidate_waveform()
            return Rejection.from_error(error)
        if rejection := _check_clipping(record):
            self._widen_range(record)
        else:
            rejection = self._check_staleness(record)
        if rejection:
            self.discard_record(record, rejection)
        return rejection or record

    def _play_and_fetch(self, volts: np.ndarray, layout: FrameLayout, duration_s: float) -> Record:
        rig = self.rig
        if not self._is_waveform_loaded(volts):
            self._shared_state.loaded_waveform_v = None
            self._shared_state.turn_off_count = rig.turn_off_count
            actual_rate_hz = rig.awg.load(volts, 1 / layout.slot_s)
            if abs(actual_rate_hz * layout.slot_s - 1) > 1e-6:
                raise InstrumentError(
                    f"the generator plays {actual_rate_hz:.9g} Sa/s instead of the requested "
                    f"{1 / layout.slot_s:.9g} Sa/s"
                )
            self._shared_state.loaded_waveform_v = volts
            peak_v = float(max(volts.max(), -volts.min()))
            self._shared_state.generator_setpoints = {"awg_rate_hz": actual_rate_hz, "awg_peak_v": peak_v}
        low_v, high_v = self._setup.range_v
        digitizer_setpoints = {
            "digitizer_rate_hz": layout.sample_rate_hz,
            "digitizer_low_v": low_v,
            "digitizer_high_v": high_v,
        }
        self._shared_state.setpoints = rig.setpoints() | self._shared_state.generator_setpoints | digitizer_setpoints
        rig.digitizer.configure(layout.sample_rate_hz, duration_s, *self._setup.range_v)
        rig.digitizer.arm()
        rig.awg.fire()
        self._shared_state.record_count += 1
        record = rig.digitizer.fetch()
        rig.light.check()
        return record

    def _widen_range(self, clipped_record: Record) -> None:
        low_v, high_v = self._setup.range_v
        span_v = (clipped_record.highest_code - clipped_record.lowest_code) * abs(clipped_record.volts_per_code)
        self._setup = replace(self._setup, range_v=(low_v - span_v / 2, high_v + span_v / 2))

    def _check_staleness(self, record: Record) -> Rejection | None:
        # Noise makes any two real records differ, unless both are constant.
        subsampled_codes = record.codes[:: max(record.codes.size // 65536, 1)]
        previous_fingerprint = self._shared_state.last_fingerprint
        self._shared_state.last_fingerprint = subsampled_codes.tobytes()
        if self._shared_state.last_fingerprint == previous_fingerprint and np.unique(subsampled_codes).size > 2:
            return Rejection("the record is stale: it is identical to the previous record")
        return None


def _check_clipping(record: Record) -> Rejection | None:
    if not record.is_clipped():
        return None
    low_v, high_v = sorted(
        record.zero_v + record.volts_per_code * code for code in (record.lowest_code, record.highest_code)
    )
    return Rejection(f"the record is clipped: the detector voltage exceeded the range {low_v:.3g} to {high_v:.3g} V")
