"""The handlers of the panel's controls, independent of the window and the worker process."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from labrc.api.runs import run_task
from labrc.backends.base import OpenOptions
from labrc.backends.bench.reservoir import BenchReservoir
from labrc.backends.calibration_store import save_calibration
from labrc.backends.factory import get_bench_class, open_backend
from labrc.backends.observer import Observer
from labrc.backends.settings import BenchSettings
from labrc.core.errors import InconsistentError, InputError, RecordError, UnsafeStateError
from labrc.core.files import make_unique_path
from labrc.demux.segment_record import SegmentRecord
from labrc.panel.controls import get_control_values
from labrc.panel.events import LaserState, WorkerEvent
from labrc.panel.live_view import LiveView
from labrc_calibration import Guidance, calibrate
from labrc_drivers import Record, RigFile, turn_off
from labrc_drivers.safety.outputs import describe_disabled_outputs

_LIVE_INPUT = np.random.default_rng(0).uniform(-1, 1, 40)
_RECORD_FAILURE_TIMEOUT_S = 10.0  # turn the laser off after this long without a valid record


class PanelActions(Observer):
    def __init__(self, rig: str, settings: BenchSettings, emit_event: Callable[[WorkerEvent, Any], None]) -> None:
        self.rig = rig
        self.settings = settings
        self.emit_event = emit_event
        self.reservoir: BenchReservoir | None = None
        self._last_valid_settings = settings
        self._last_success_s = 0.0
        self._laser_may_be_on = False

    def start(self) -> BenchReservoir:
        if not self.reservoir:
            self._mark_laser_on()
            reservoir = open_backend(self.settings, OpenOptions(self.rig, self))
            assert isinstance(reservoir, BenchReservoir)
            self.reservoir = reservoir
            self.change_settings({})
            self.emit_event(WorkerEvent.MESSAGE, "Live [simulated]" if reservoir.simulated else "Live")
        return self.reservoir

    def change_settings(self, changed_settings: Mapping[str, Any]) -> None:
        try:
            new_settings = self.settings.with_changes(changed_settings, "the panel")
            if self.reservoir:
                self.reservoir.configure(**changed_settings)
            self.settings = new_settings
        finally:  # if the change was rejected, this restores the controls
            self.emit_event(WorkerEvent.SETTINGS, self.settings)
        self._last_success_s = time.monotonic()

    def calibrate(self) -> None:
        self.stop()
        self._mark_laser_on()
        with get_bench_class(self.rig).connect(self.rig, self.settings) as rig:
            path = save_calibration(calibrate(rig, announce=self.progress).calibration)
        self.start()
        self.emit_event(WorkerEvent.MESSAGE, f"Calibrated; saved {path}")

    def run_task(self, task: str) -> None:
        options: Any = {**get_control_values(self.settings), "trim": True}
        run = run_task(task, self.start(), out=make_unique_path(task, ".h5"), progress=self._show_progress, **options)
        self._last_success_s = time.monotonic()
        suffix = " [simulated]" if run.simulated else ""
        self.emit_event(WorkerEvent.MESSAGE, f"{run.headline()}{suffix}; saved {run.path}")

    def acquire_view(self) -> None:
        try:
            states = self.start().run(_LIVE_INPUT)
        except InputError as error:  # such as a gamma beyond the generator's voltage limit
            if get_control_values(self._last_valid_settings) == get_control_values(self.settings):
                raise RecordError(str(error)) from error
            self.change_settings(get_control_values(self._last_valid_settings))
            raise
        except InconsistentError as error:  # keep the laser on: kappa may be ramping down to a stable value
            self.emit_event(WorkerEvent.MESSAGE, str(error))
            states = self._latest_record.states()
        except RecordError as error:
            if time.monotonic() - self._last_success_s > _RECORD_FAILURE_TIMEOUT_S:
                raise
            self.emit_event(WorkerEvent.MESSAGE, str(error))
            return
        self._last_success_s = time.monotonic()
        self._last_valid_settings = self.settings
        self.emit_event(
            WorkerEvent.VIEW,
            LiveView.from_record(self._latest_record, states[-self._latest_record.inputs :], self.settings),
        )

    def stop(self) -> None:
        """Turn off the outputs that this panel turned on, and release the instruments."""
        reservoir = self.reservoir
        self.reservoir = None
        if reservoir:
            try:
                reservoir.rig.close(keep_warm=False)
            finally:
                reservoir.close()
        if self._laser_may_be_on:
            self._laser_may_be_on = False
            self.emit_event(WorkerEvent.LASER, self._laser_state_after_stop)

    def turn_all_off(self) -> None:
        """Turn every output off. Like `labrc off`, this includes a laser that another process turned on."""
        was_connected = self.reservoir is not None
        self.stop()
        if not was_connected and self._has_rig_file:
            turn_off(self.rig)
        self.emit_event(WorkerEvent.LASER, self._laser_state_after_stop)
        self.emit_event(WorkerEvent.MESSAGE, describe_disabled_outputs(self._roles))

    def handle_error(self, error: BaseException) -> None:
        """Report `error`. An InputError leaves a live rig running, and any other error turns it off."""
        text = " ".join([str(error) or "Interrupted", *getattr(error, "__notes__", ())])
        if not (self.reservoir and isinstance(error, InputError)):
            # A failed open has either shut the rig down or found it locked by another process.
            laser_state = (
                LaserState.UNKNOWN if self._has_rig_file and not self.reservoir else self._laser_state_after_stop
            )
            if isinstance(error, UnsafeStateError):
                laser_state = LaserState.UNSAFE
            self._laser_may_be_on = False
            try:
                self.stop()
            except UnsafeStateError as shutdown_error:
                text = f"{shutdown_error}. {text}"
                laser_state = LaserState.UNSAFE
            self.emit_event(WorkerEvent.LASER, laser_state)
        self.emit_event(WorkerEvent.MESSAGE, text)

    def taken(self, segment_record: SegmentRecord) -> None:
        self._latest_record = segment_record

    def guide(self, guidance: Guidance) -> None:
        self.emit_event(WorkerEvent.MESSAGE, f"By hand: {guidance}")

    def rejected(self, record: Record, reason: str) -> None:
        if record.is_clipped():
            self.emit_event(WorkerEvent.CLIPPED, None)

    def progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        if not self.reservoir:  # while live, progress would overwrite every other message
            self._show_progress(stage, done, total)

    @property
    def _has_rig_file(self) -> bool:
        """Whether `rig` is a rig file, whose instruments exist independently of the panel."""
        return Path(self.rig).is_file()

    @property
    def _roles(self) -> list[str]:
        if not self._has_rig_file:
            return ["laser", "awg"]
        try:
            return list(RigFile.load(self.rig).tables)
        except InputError:
            return []

    @property
    def _laser_state_after_stop(self) -> LaserState:
        """The laser's state after shutdown. It is unknown if the rig file lists no laser."""
        return LaserState.OFF if "laser" in self._roles else LaserState.UNKNOWN

    def _show_progress(self, stage: str, done: int = 0, total: int = 0) -> None:
        self.emit_event(WorkerEvent.MESSAGE, f"{stage} {done + 1}/{total}" if total else stage)

    def _mark_laser_on(self) -> None:
        self._laser_may_be_on = True
        self.emit_event(WorkerEvent.LASER, LaserState.ON)
