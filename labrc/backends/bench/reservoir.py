"""The backend for instruments. Real and emulated instruments take the same path through it."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from labrc.backends.base import BenchBackend, OpenOptions
from labrc.backends.bench.frame_cache import FrameCache
from labrc.backends.bench.listener import NodeListener
from labrc.backends.bench.nodes import Acquisition, ModulatorNode, create_node
from labrc.backends.bench.planning import Plan
from labrc.backends.bench.reset_recovery import acquire_at_setpoints, find_reset_roles
from labrc.backends.bench.state_assembly import StateAssembler
from labrc.backends.bench.telemetry import TelemetryLog, read_meters
from labrc.backends.measurement import Measurement
from labrc.backends.observer import Observer
from labrc.backends.record_store import RecordStore
from labrc.backends.settings import BenchSettings
from labrc.core.drive import Drive
from labrc.core.errors import InputError, InstrumentError
from labrc.core.provenance import Provenance
from labrc.core.settings import Settings
from labrc.demux.segment_record import SegmentRecord
from labrc_calibration import Calibration, Steering, calibrate
from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.results.base import BaseCalibration
from labrc_drivers import Rig


class _CachedPlan(NamedTuple):
    settings: Settings
    calibration: BaseCalibration
    plan: Plan


class BenchReservoir(BenchBackend):
    """Runs inputs on a rig. `_measure` is the entry point of a run, and the methods below it are in call order."""

    settings: BenchSettings

    def __init__(self, settings: Settings, options: OpenOptions, rig: Rig) -> None:
        """Calibrate the connected `rig` and, unless `options.is_idle`, move to the operating point."""
        super().__init__(settings, options)
        self.rig = rig
        self._is_borrowed = rig is options.rig
        self._open_time_s = rig.clock.now()
        self._exit_stack = ExitStack()
        self._frame_cache = FrameCache()
        self._cached_plan: _CachedPlan | None = None
        self._planning_kappa = 0.0
        self._is_state_unknown = False  # After an instrument error, no cached instrument state is valid.
        try:
            with rig.mark_in_use():
                self.simulated = rig.simulated
                self._open_node(options)
        except BaseException:
            self.close()
            raise
        finally:
            self.observer.paused()

    @classmethod
    @abstractmethod
    def connect(cls, rig: str | Path, settings: Settings) -> Rig:
        """Connect to the instruments, without calibrating or changing any output."""

    @classmethod
    def load_saved_calibration(cls, rig: Rig) -> BaseCalibration | None:
        """Return the saved calibration that opening `rig` would start from, if there is one."""
        return None

    @classmethod
    def measure_planning_calibration(cls, settings: Settings) -> BaseCalibration | None:
        """Return an unsaved calibration, or None if measuring one would need real instruments."""
        return None

    @property
    def calibration(self) -> Calibration | Any:
        """The node's calibration. A generic node has a NodeCalibration."""
        return self.node.calibration

    @property
    def modulator(self) -> ModulatorNode:
        if not isinstance(self.node, ModulatorNode):
            raise InputError('this needs a model of the node, and labrc has none for node = "other"')
        return self.node

    @property
    def steering(self) -> Steering:
        return self.modulator.steering

    @property
    def plan(self) -> Plan:
        cached_plan = self._cached_plan
        if not (cached_plan and cached_plan.settings is self.settings and cached_plan.calibration is self.calibration):
            plan = self.node.create_plan(self.settings.copy_with_min_kappa(self._planning_kappa))
            cached_plan = self._cached_plan = _CachedPlan(self.settings, self.calibration, plan)
        return cached_plan.plan

    @property
    def record_count(self) -> int:
        return self.node.recorder.record_count

    def get_time_s(self) -> float:
        return self.rig.clock.now()

    def get_provenance(self) -> Provenance:
        return {"theta_s": self.plan.layout.slot_s, **self.get_rig_provenance()}

    def get_rig_provenance(self) -> Provenance:
        provenance: Provenance = {
            "instruments": self.rig.identities,
            "tolerances": self.node.recorder.tolerances.model_dump(),
        }
        if self.calibration is not None:
            provenance["calibration"] = self.calibration.model_dump(mode="json")
        return provenance

    def check_inputs(self, inputs: np.ndarray) -> None:
        self.node.check_drive(self._build_drive(inputs), self.settings)

    @contextmanager
    def override_settings(self, settings: Settings, observer: Observer) -> Iterator[None]:
        """An idle bench with a generic node is calibrated here, at its first `settings`, which turns the laser on."""
        with self.rig.mark_in_use(), super().override_settings(settings, observer):
            self._ensure_calibrated()
            yield

    @contextmanager
    def plan_for_sweep(self, max_kappa: float) -> Iterator[None]:
        self._planning_kappa = max_kappa
        self._cached_plan = None
        self.rig.awg.keeps_waveforms = True
        try:
            yield
        finally:
            self._planning_kappa = 0.0
            self._cached_plan = None
            self.rig.awg.keeps_waveforms = False

    def close(self) -> None:
        if self._is_closed:
            return
        super().close()
        with self._exit_stack:
            if self._is_borrowed:
                self.rig.disable_outputs()
            else:
                self.rig.close()

    def __enter__(self) -> Self:
        self._exit_stack.enter_context(self.rig.mark_in_use())
        return self

    def _open_node(self, options: OpenOptions) -> None:
        if self.settings.node != self.rig.file.loop.node:
            raise InputError(
                f'the settings have node = "{self.settings.node}", but the rig has node = "{self.rig.file.loop.node}"'
            )
        self.node = create_node(self.rig)
        if options.calibration or not self.node.requires_settings_to_calibrate:
            self.node.set_calibration(options.calibration or self._calibrate())
        if not options.is_idle:
            self._apply_settings(None)
            self._ensure_calibrated()
            self._move_to_operating_point(self._create_listener(RecordStore()))

    def _ensure_calibrated(self) -> None:
        """Calibrate at the current settings if there is no calibration, and check the settings against the result."""
        if self.calibration is None:
            self.node.prepare_calibration(self.settings)
            self.node.set_calibration(self._calibrate())
            self.node.check_feasible(self.settings)

    def _calibrate(self) -> Any:
        initial_calibration = self.load_saved_calibration(self.rig)
        return calibrate(
            self.rig, initial_calibration, diagnose=False, announce=self._report_calibration_step
        ).calibration

    def _report_calibration_step(self, step: str) -> None:
        self.observer.progress(f"calibrating: {step}")

    def _create_listener(self, store: RecordStore) -> NodeListener:
        return NodeListener(self.observer, store)

    def _apply_settings(self, previous: object) -> None:
        """Only check the settings. The rig moves at the next run, so that consecutive changes cost one ramp."""
        self.node.check_feasible(self.settings)
        self._cached_plan = None

    def _restore_settings(self, settings: Settings) -> None:
        """Restore `settings` without a check, because the rig may have been stopped."""
        assert isinstance(settings, BenchSettings)
        self.settings = settings

    def _measure(self, drive: Drive, store: RecordStore) -> Measurement:
        listener = self._create_listener(store)
        try:
            with self.rig.mark_in_use():
                self.node.check_drive(drive, self.settings)
                self._move_to_operating_point(listener)
                return self._record_drive(drive, store, listener)
        except InstrumentError:
            self._is_state_unknown = True
            raise
        finally:
            self.observer.paused()

    def _move_to_operating_point(self, listener: NodeListener) -> None:
        self._set_knobs()
        if self._is_state_unknown:
            self.node.recorder.invalidate_waveform()
            self.rig.digitizer.invalidate_configuration()
            self.node.invalidate_estimates()
        if self._is_state_unknown or not self.node.is_at(self.settings) or find_reset_roles(self.rig):
            self.observer.progress("ramping")
            with self._track_calibration(listener.store):
                self.node.move_to(self.settings, listener)
                if self.node.needs_recalibration(self.settings):
                    self.node.set_calibration(self._calibrate())
                    self.node.move_to(self.settings, listener)
        self._is_state_unknown = False

    def _set_knobs(self) -> None:
        """Ramp the knobs that the settings name, and check that the others are within their limits."""
        for name, value in self.settings.knobs.items():
            if not self.rig.knobs[name].is_at(value):
                self.observer.progress(f"setting {name}")
                self.rig.knobs[name].ramp_to(value)
                self.node.invalidate_estimates()
        for name, knob in self.rig.knobs.items():
            if name not in self.settings.knobs and (current_value := knob.read_value()) is not None:
                knob.config.check_range(f"{name}, as it was left", current_value)

    def _record_drive(self, drive: Drive, store: RecordStore, listener: NodeListener) -> Measurement:
        settings = self.settings
        self.node.begin_run(settings)
        consistency_limits = self.node.get_consistency_limits(settings)
        assembler = StateAssembler(drive.shape[0], settings, self.plan.warm_up_inputs, consistency_limits)
        for segment_record in chain(store.load_records(), self.observer.earlier_records()):
            assembler.add_record(segment_record)
        telemetry_log = TelemetryLog(self.node.measures_drift)
        # A worker thread saves and demultiplexes each record while the rig acquires the next.
        with ThreadPoolExecutor(1) as executor:
            pending_future: Future[None] | None = None
            for segment_record in self._acquire_missing_records(drive, assembler, listener):
                if pending_future:
                    pending_future.result()
                telemetry_log.add_record(segment_record)
                assembler.limits = self.node.get_consistency_limits(settings)
                pending_future = executor.submit(self._process_record, segment_record, store, assembler)
            if pending_future:
                pending_future.result()
        if assembler.needs_replay:
            self._check_replay(drive, assembler, listener)
        return Measurement(
            assembler.states,
            assembler.state_noise / math.sqrt(settings.repeats),
            telemetry_log.summarize_trimming(self.node.compute_untrimmed_power_mw()),
            telemetry_log.summarize_telemetry(),
        )

    def _acquire_missing_records(
        self, drive: Drive, assembler: StateAssembler, listener: NodeListener
    ) -> Iterator[SegmentRecord]:
        """Yield a record for each segment and repeat that `assembler` did not have at the start."""
        repeat_count = self.settings.repeats
        completed_repeats = {segment: set(repeats) for segment, repeats in assembler.repeats_by_segment.items()}
        planned_segments = [
            segment for gap in assembler.find_gaps() for segment in self.plan.split_into_segments(gap.stop, gap.start)
        ]
        segments = sorted([*completed_repeats, *planned_segments], key=lambda segment: segment.start)
        for index, segment in enumerate(segments):
            missing_repeats = [
                repeat for repeat in range(repeat_count) if repeat not in completed_repeats.get(segment, ())
            ]
            if missing_repeats:
                frame = self._build_frame(drive, segment)
            for repeat in missing_repeats:
                self.observer.progress("recording", index * repeat_count + repeat, len(segments) * repeat_count)
                yield self._acquire_segment(frame, segment, repeat, listener)

    def _build_frame(self, drive: Drive, segment: range) -> Frame:
        rows = drive.compute_rows(segment.start - self.plan.get_warm_up_inputs(segment), segment.stop)
        body_v = self.node.convert_to_volts(rows, self.settings).reshape(-1)
        return self._frame_cache.get_frame(body_v, self.plan.layout, self.node.recorder)

    def _acquire_segment(self, frame: Frame, segment: range, repeat: int, listener: NodeListener) -> SegmentRecord:
        with self._track_calibration(listener.store):
            acquisition = acquire_at_setpoints(self.node, frame, listener)
        return self._build_segment_record(acquisition, segment, repeat, read_meters(self.rig))

    def _build_segment_record(
        self, acquisition: Acquisition, segment: range, repeat: int, meters: dict[str, float]
    ) -> SegmentRecord:
        calibration = self.calibration
        record = acquisition.aligned.record
        alignment = acquisition.aligned.alignment
        first_slot = self.plan.get_warm_up_inputs(segment) * self.settings.nodes
        # Each slot is read early by the onset, so that a state contains no signal from the next node.
        start_sample = alignment.get_sample_position(first_slot) - acquisition.onset_s / record.interval_s
        return SegmentRecord(
            record,
            first_input=segment.start,
            inputs=len(segment),
            repeat=repeat,
            nodes=self.settings.nodes,
            start_sample=start_sample,
            samples_per_node=alignment.samples_per_slot,
            response_s=calibration.settling_s + acquisition.onset_s,
            noise_v=calibration.noise_v.value,
            state_per_v=acquisition.state_per_v,
            state_zero_v=acquisition.state_zero_v,
            alignment_quality=alignment.quality,
            phase_error_rad=acquisition.phase_error_rad,
            kappa_error=acquisition.kappa_error,
            time_s=self.rig.clock.now() - self._open_time_s,
            loop_response_s=calibration.response_s.value,
            state_scale=acquisition.state_scale,
            meters=meters,
            setpoints=self.node.recorder.last_setpoints,
        )

    def _process_record(self, segment_record: SegmentRecord, store: RecordStore, assembler: StateAssembler) -> None:
        """Save the record before demultiplexing it, so that it is kept even if the consistency check fails."""
        store.save_record(segment_record)
        self.observer.taken(segment_record)
        assembler.add_record(segment_record)

    def _check_replay(self, drive: Drive, assembler: StateAssembler, listener: NodeListener) -> None:
        """Acquire the last inputs again, after a different history, and check that their states agree."""
        last_inputs = range(max(drive.shape[0] - assembler.overlap_inputs, 0), drive.shape[0])
        replay_record = self._acquire_segment(self._build_frame(drive, last_inputs), last_inputs, 0, listener)
        assembler.limits = self.node.get_consistency_limits(self.settings)
        assembler.check_replay(last_inputs.start, replay_record.states())

    @contextmanager
    def _track_calibration(self, store: RecordStore) -> Iterator[None]:
        """Save a calibration that replaces the current one inside the block, even if the block then raises."""
        previous_calibration = self.calibration
        try:
            yield
        finally:
            if self.calibration is not previous_calibration:
                self._save_changed_calibration(store)

    def _save_changed_calibration(self, store: RecordStore) -> None:
        store.save_provenance(self.get_provenance())
