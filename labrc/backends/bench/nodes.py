"""The operations that depend on the type of nonlinear node. The rest of a bench only plays and records volts."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from labrc.backends.bench.listener import NodeListener
from labrc.backends.bench.planning import (
    Plan,
    check_drive_volts,
    convert_drive_to_volts,
    create_plan,
    get_operating_point,
)
from labrc.backends.bench.state_assembly import ConsistencyLimits
from labrc.backends.settings import BenchSettings
from labrc.core.drive import Drive
from labrc.core.errors import LimitError
from labrc.core.options import reject_unknown_options
from labrc_calibration import Calibration, Recorder, Steering
from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.recorder import AlignedRecord
from labrc_calibration.control.setpoints import apply_setpoints, check_setpoints
from labrc_calibration.results.base import BaseCalibration
from labrc_calibration.results.node_calibration import NodeCalibration
from labrc_calibration.routines.detector import find_current_range
from labrc_calibration.validation.deviation import StepDetector
from labrc_calibration.validation.swing_check import SwingMonitor, estimate_pilot_swings_v
from labrc_drivers import Rig

# A manually adjusted rig is calibrated again when κ exceeds the κ of its calibration by this factor.
_RECALIBRATION_KAPPA_RATIO = 2.0


@dataclass(frozen=True)
class Acquisition:
    """A validated record, the conversion of its volts to states, and its deviation from the operating point."""

    aligned: AlignedRecord
    state_per_v: float = 1.0
    state_zero_v: float = 0.0
    state_scale: float = 1.0
    onset_s: float = 0.0
    phase_error_rad: float = 0.0
    kappa_error: float = 0.0


class Node(ABC):
    """Owns a rig's calibration and operating point. Construction and the `check_` methods change no output."""

    calibration_type: ClassVar[type[BaseCalibration]]
    measures_drift: ClassVar[bool]  # If True, every record measures the deviation of φ and κ.
    requires_settings_to_calibrate: ClassVar[bool]

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.recorder = Recorder(rig)
        self._has_timing = False

    @property
    @abstractmethod
    def calibration(self) -> Any:
        """The calibration that the next record is validated against, or None before `set_calibration`."""

    def set_calibration(self, calibration: Any) -> None:
        self.recorder = calibration.recorder(self.rig)
        self._has_timing = True

    def assume_timing(self, delay_s: float, response_s: float) -> None:
        """Plan with this τ and T until there is a calibration."""
        self.recorder = self.recorder.knowing(delay_s=delay_s, response_s=response_s)
        self._has_timing = True

    def check_feasible(self, settings: BenchSettings, drive: Drive | None = None) -> None:
        """Raise InputError if the rig cannot run with `settings` or, if it is given, cannot play `drive`.

        A limit that depends on the calibration is checked only if there is a calibration.
        """
        reject_unknown_options(settings.knobs, self.rig.knobs, "this rig's knobs")
        for name, value in settings.knobs.items():
            self.rig.file.knobs[name].check_range(name, value)
        self._check_operating_point(settings)
        if self._has_timing:
            self.create_plan(settings)
        if drive is not None:
            self.check_drive(drive, settings)

    def check_drive(self, drive: Drive, settings: BenchSettings) -> None:
        """Raise LimitError if the generator cannot play `drive`. This is the last step of `check_feasible`."""
        for _, block in drive.iterate_blocks():
            try:
                self.convert_to_volts(block, settings)
            except LimitError:
                break
        else:
            return
        # The rejected block with the peak row added, so that the error quotes the peak of the whole drive.
        self.convert_to_volts(np.vstack([block, drive.find_peak_row()]), settings)

    def create_plan(self, settings: BenchSettings) -> Plan:
        return create_plan(settings, self.recorder, self.calibration)

    def prepare_calibration(self, settings: BenchSettings) -> None:  # noqa: B027 (optional)
        """Set the outputs that the calibration does not set itself."""

    def needs_recalibration(self, settings: BenchSettings) -> bool:
        """Return whether the calibration is too imprecise for `settings`, to which the node has just moved."""
        return False

    def compute_untrimmed_power_mw(self) -> float | None:
        """Return the power that the calibration alone would set, or None if the power is never trimmed."""
        return None

    @abstractmethod
    def convert_to_volts(self, drive_rows: np.ndarray, settings: BenchSettings) -> np.ndarray:
        """Return the generator voltages for `drive_rows`, or raise LimitError."""

    @abstractmethod
    def is_at(self, settings: BenchSettings) -> bool: ...

    @abstractmethod
    def move_to(self, settings: BenchSettings, listener: NodeListener) -> None: ...

    @abstractmethod
    def invalidate_estimates(self) -> None:
        """Discard the estimate of the operating point, after an external change such as a knob's."""

    @abstractmethod
    def restore_bias(self, bias_v: float) -> None:
        """Return to `bias_v` after the source lost its setpoint. The optical power is not changed."""

    @abstractmethod
    def begin_run(self, settings: BenchSettings) -> None:
        """Reset the validation state that the records of one run share."""

    @abstractmethod
    def get_consistency_limits(self, settings: BenchSettings) -> ConsistencyLimits:
        """Return the expected agreement between records under the current calibration."""

    def acquire(self, frame: Frame, listener: NodeListener) -> Acquisition:
        """Play `frame` and return a valid record. Each rejected attempt is reported to `listener`."""
        self.recorder.on_rejected = listener.report_rejection
        try:
            return self._acquire_valid_record(frame, listener)
        finally:
            self.recorder.on_rejected = None

    @abstractmethod
    def _acquire_valid_record(self, frame: Frame, listener: NodeListener) -> Acquisition: ...

    @abstractmethod
    def _check_operating_point(self, settings: BenchSettings) -> None: ...


class ModulatorNode(Node):
    """A Mach-Zehnder modulator, held at κ and φ by `steering`, which exists once there is a calibration."""

    calibration_type = Calibration
    measures_drift = True
    requires_settings_to_calibrate = False
    steering: Steering

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self._is_calibrated = False

    @property
    def calibration(self) -> Calibration | Any:
        return self.steering.calibration if self._is_calibrated else None

    def set_calibration(self, calibration: Calibration) -> None:
        super().set_calibration(calibration)
        self.steering = Steering(self.recorder, calibration)
        self._is_calibrated = True

    def check_drive(self, drive: Drive, settings: BenchSettings) -> None:
        if self._is_calibrated:
            super().check_drive(drive, settings)

    def needs_recalibration(self, settings: BenchSettings) -> bool:
        """A manually adjusted rig was calibrated at whatever power it had, and a low power gives large errors."""
        calibrated_kappa = self.calibration.compute_kappa(self.rig.light.commanded_mw)
        return not self.rig.light.is_settable and settings.kappa > _RECALIBRATION_KAPPA_RATIO * calibrated_kappa

    def compute_untrimmed_power_mw(self) -> float | None:
        return self.steering.compute_untrimmed_power_mw() if self.rig.light.is_settable else None

    def convert_to_volts(self, drive_rows: np.ndarray, settings: BenchSettings) -> np.ndarray:
        return convert_drive_to_volts(drive_rows, self.steering, settings.gamma)

    def is_at(self, settings: BenchSettings) -> bool:
        return self.steering.is_at(get_operating_point(settings))

    def move_to(self, settings: BenchSettings, listener: NodeListener) -> None:
        self.steering.trim = settings.trim
        with self._send_guidance_to(listener):
            self.steering.move_to(get_operating_point(settings))

    def invalidate_estimates(self) -> None:
        self.steering.invalidate_estimates()

    def restore_bias(self, bias_v: float) -> None:
        assert self.steering.tuner
        self.steering.tuner.ramp_from_below(bias_v)

    def begin_run(self, settings: BenchSettings) -> None:
        self.steering.trim = settings.trim
        self._step_detector = StepDetector()

    def get_consistency_limits(self, settings: BenchSettings) -> ConsistencyLimits:
        message_subject = f"at κ = {settings.kappa:g} and φ = {settings.phi:.3f} the loop"
        wander_rms = self.calibration.compute_state_wander(settings.kappa)
        return ConsistencyLimits(settings.kappa, settings.kappa, wander_rms, message_subject, remedy="Lower κ")

    def _acquire_valid_record(self, frame: Frame, listener: NodeListener) -> Acquisition:
        with self._send_guidance_to(listener):
            aligned_record, deviation = self.steering.acquire(frame, self._step_detector)
        return Acquisition(
            aligned_record,
            self.calibration.state_per_v,
            self.calibration.compute_state_zero_v(self.steering.point.kappa),
            onset_s=self.calibration.onset_s,
            phase_error_rad=deviation.phase_rad.value,
            kappa_error=deviation.gain.value,
        )

    @contextmanager
    def _send_guidance_to(self, listener: NodeListener) -> Iterator[None]:
        adjuster = self.steering.manual_adjuster
        default_show = adjuster.show
        adjuster.show = listener.show_guidance
        try:
            yield
        finally:
            adjuster.show = default_show

    def _check_operating_point(self, settings: BenchSettings) -> None:
        if self._is_calibrated:
            steering = copy.copy(self.steering)  # The range of κ depends on `trim`, which a check must not change.
            steering.trim = settings.trim
            steering.check_reachable(get_operating_point(settings))


class GenericNode(Node):
    """A node without a model. It is calibrated at its first settings, because at others it may give no signal."""

    calibration_type = NodeCalibration
    measures_drift = False
    requires_settings_to_calibrate = True

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig)
        self._calibration: NodeCalibration | None = None
        self._operating_point_key: tuple[object, ...] = ()
        self._swing_v = 1.0

    @property
    def calibration(self) -> NodeCalibration | None:
        return self._calibration

    def set_calibration(self, calibration: NodeCalibration) -> None:
        super().set_calibration(calibration)
        self._calibration = calibration

    def prepare_calibration(self, settings: BenchSettings) -> None:
        apply_setpoints(self.rig, settings.power_mw, settings.bias_v)

    def convert_to_volts(self, drive_rows: np.ndarray, settings: BenchSettings) -> np.ndarray:
        check_drive_volts(drive_rows, self.rig, settings.gamma)
        return drive_rows

    def is_at(self, settings: BenchSettings) -> bool:
        return self._operating_point_key == self._get_operating_point_key(settings) and self.rig.light.is_commanded_on

    def move_to(self, settings: BenchSettings, listener: NodeListener) -> None:
        assert self.calibration
        self._operating_point_key = ()
        apply_setpoints(self.rig, settings.power_mw, settings.bias_v)
        self.calibration.set_loop_state(self.rig, settings.mode == "esn")
        # The signal amplitude at the new setpoints is unknown, so find the range again, starting from the default.
        wide_range_recorder = self.recorder.knowing(range_v=Recorder(self.rig).setup.range_v)
        self.recorder = self.recorder.knowing(range_v=find_current_range(wide_range_recorder))
        aligned_record = self.recorder.acquire(self.recorder.frame(np.empty(0)))
        self._swing_v = estimate_pilot_swings_v(aligned_record)[0].value
        self._operating_point_key = self._get_operating_point_key(settings)

    def invalidate_estimates(self) -> None:
        self._operating_point_key = ()

    def restore_bias(self, bias_v: float) -> None:
        self.rig.bias.ramp_to(bias_v)

    def begin_run(self, settings: BenchSettings) -> None:
        self._swing_monitor = SwingMonitor(self.recorder)

    def get_consistency_limits(self, settings: BenchSettings) -> ConsistencyLimits:
        return ConsistencyLimits(self._swing_v, math.inf, 0.0, "at these settings the loop", remedy="Lower its gain")

    def _acquire_valid_record(self, frame: Frame, listener: NodeListener) -> Acquisition:
        return Acquisition(self._swing_monitor.acquire(frame), state_scale=self._swing_v)

    def _check_operating_point(self, settings: BenchSettings) -> None:
        check_setpoints(self.rig, settings.power_mw, settings.bias_v)

    def _get_operating_point_key(self, settings: BenchSettings) -> tuple[object, ...]:
        return settings.power_mw, settings.bias_v, settings.mode, self.rig.turn_off_count


_NODE_CLASSES: dict[str, type[Node]] = {"modulator": ModulatorNode, "other": GenericNode}


def create_node(rig: Rig) -> Node:
    """Return an uncalibrated node of the type that the rig file names."""
    return _NODE_CLASSES[rig.file.loop.node](rig)
