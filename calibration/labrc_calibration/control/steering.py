"""Closed-loop control of κ, φ and the mode on a calibrated rig."""

import logging
import math

from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.control.drift_filter import DriftKalmanFilter
from labrc_calibration.control.drift_noise_estimation import remeasure_drift_noise
from labrc_calibration.control.manual_adjustment import ManualAdjuster
from labrc_calibration.control.operating_point import OperatingPoint
from labrc_calibration.control.record_schedule import RecordSchedule
from labrc_calibration.estimates import Estimate
from labrc_calibration.modulator.bias_tuner import BiasTuner
from labrc_calibration.modulator.model import Conditions
from labrc_calibration.modulator.pilots import may_oscillate
from labrc_calibration.modulator.small_signal import build_small_signal_frame
from labrc_calibration.results.calibration import Calibration
from labrc_calibration.validation.deviation import Deviation, StepDetector
from labrc_calibration.validation.record_inspection import RecordInspection
from labrc_drivers import LimitError, RecordError, TransientError

log = logging.getLogger("labrc")

_PHASE_DEADBAND_RAD = 0.002
_GAIN_DEADBAND = 0.003
_TARGET_TRIM_STD = 0.004  # This is a standard deviation, in radians or as a fraction of κ.
# `_PHASE_DRIFT_RAD_PER_S` is the fastest drift that trimming is designed to track within the wander.
_PHASE_DRIFT_RAD_PER_S = 3e-4
_GAIN_DRIFT_PER_S = 1e-4
_TRIM_WARNING_THRESHOLD = 0.1  # A larger relative change of the power is logged as a warning.
_MAX_MEASUREMENT_AGE_S = 60.0
_PROBE_SLOTS = 12_000
_MAX_RESTART_COUNT = 4  # This limits the operator prompts and noise measurements for one record.
_UNSET_POINT = OperatingPoint(0.0, 0.0, closed=False)


class PowerOutOfRangeError(RecordError, LimitError):
    """The optical power has changed by more than the laser can compensate. It may recover, so the record is retried."""


class Steering:
    """Sets and holds an operating point. The pilots of every record measure φ and κ.

    With `trim`, both are corrected before the next record, never during one. An operator is guided to adjust any value
    that labrc cannot set.

    Parameters
    ----------
    recorder
        The result of `calibration.recorder(rig)`.
    calibration
        The calibration of that rig. The attribute `calibration` is replaced when records show more hum or wander
        than it covers, so read the attribute each time instead of keeping a copy.
    trim
        If False, φ and κ are only measured.

    Examples
    --------
    >>> import labrc, numpy as np
    >>> with labrc.open_rig("virtual") as rig:
    ...     calibration = labrc.calibrate(rig, diagnose=False).calibration
    ...     steering = Steering(calibration.recorder(rig), calibration)
    ...     steering.move_to(OperatingPoint(kappa=0.5, phi=1.0, closed=True))
    ...     aligned, deviation = steering.acquire(steering.recorder.frame(np.zeros(100)))
    >>> deviation.exceeds()
    False
    """

    def __init__(self, recorder: Recorder, calibration: Calibration, trim: bool = True) -> None:
        self.recorder = recorder
        self.calibration = calibration
        self.trim = trim
        self.rig = recorder.rig
        self.manual_adjuster = ManualAdjuster(recorder)
        self.tuner: BiasTuner | None = None
        if not self.manual_adjuster.is_phi_manual:
            self.tuner = BiasTuner(self.rig.bias, calibration.v_pi_v, calibration.null_v, calibration.hysteresis_v)
        self._turn_off_count = self.rig.turn_off_count
        self.point = _UNSET_POINT
        # `_gain` is the received power divided by the power that the calibration predicts.
        self._gain = 1.0
        self._last_reported_gain = 1.0
        self._phase_filter = DriftKalmanFilter(_PHASE_DRIFT_RAD_PER_S)
        self._gain_filter = DriftKalmanFilter(_GAIN_DRIFT_PER_S)
        self._last_measurement_s = -math.inf
        self._has_moved = False

    def compute_kappa_range(self) -> tuple[float, float]:
        """Return the minimum and maximum reachable κ, at the last measured optical gain."""
        return self._compute_kappa_range_at(self._gain)

    def compute_untrimmed_power_mw(self) -> float:
        """Return the power setpoint that the calibration gives for the operating point, without trimming."""
        return self.calibration.compute_power_mw(self.point.kappa)

    def compute_drive_v_per_rad(self) -> float:
        """Return the generator volts per radian. An inverting amplifier negates input and bias: sin² is even, so Eq. 7
        holds.
        """
        return self.calibration.amplifier_sign / self.calibration.rf_rad_per_v

    def check_reachable(self, point: OperatingPoint) -> None:
        """Raise LimitError if the rig cannot reach `point`."""
        self.calibration.check_mode("esn" if point.closed else "elm")
        self._select_gain(point.kappa)
        try:
            if self.tuner:
                self.tuner.voltage_for(self._compute_bias_phase(point))
        except LimitError as error:
            raise LimitError(f"φ = {point.phi:.3g} is out of reach at κ = {point.kappa:g}: {error}") from None

    def can_reach(self, point: OperatingPoint) -> bool:
        min_kappa, max_kappa = self.compute_kappa_range()
        return min_kappa <= point.kappa <= max_kappa and (
            not self.tuner or self.tuner.can_reach(self._compute_bias_phase(point))
        )

    def is_at(self, point: OperatingPoint) -> bool:
        return (
            point == self.point and self.rig.light.is_commanded_on and self._turn_off_count == self.rig.turn_off_count
        )

    def invalidate_estimates(self) -> None:
        """Discard the drift estimates after an external change, so that a probe precedes the next record."""
        self._last_measurement_s = -math.inf
        self._phase_filter.reset_estimate()
        self._gain_filter.reset_estimate()

    def move_to(self, point: OperatingPoint) -> None:
        self.check_reachable(point)
        self._turn_off_count = self.rig.turn_off_count
        self.point = _UNSET_POINT
        self._has_moved = True
        self._phase_filter.reset_estimate()
        self._gain_filter.reset_estimate()
        # Open the loop, so that it starts from zero feedback and cannot oscillate during the move.
        if self.rig.controls_role("switch"):
            self.calibration.set_loop_state(self.rig, is_closed=False)
        self._gain = self._select_gain(point.kappa)
        self.rig.light.ramp_to(self._compute_power_mw(point.kappa))
        if self.tuner:
            self.tuner.set_phase(self._compute_bias_phase(point))
        if point.closed or not self.rig.controls_role("switch"):
            self.calibration.set_loop_state(self.rig, point.closed)
        self.manual_adjuster.guide_operator_to(point, self._build_conditions(point), self.calibration)
        self.point = point

    def acquire(self, frame: Frame, step_detector: StepDetector | None = None) -> tuple[AlignedRecord, Deviation]:
        """Return a record of `frame` at the operating point, and its deviation.

        Each iteration plays one frame, which is a probe if one is due. A manual adjustment or an update of the noise
        model restarts the schedule. The records of one run share one `step_detector`.
        """
        step_detector = step_detector or StepDetector()
        schedule = None
        restart_count = 0
        while restart_count < _MAX_RESTART_COUNT:
            schedule = schedule or RecordSchedule(frame, self._build_probe_if_due(frame), step_detector)

            # Acquire one record of the scheduled frame.
            aligned_record = self.recorder.acquire_once(schedule.frame)
            if isinstance(aligned_record, Rejection):
                schedule.attempts.count_rejection(aligned_record)
                continue

            # Validate before correcting, because a pilot with a dropout would cause a wrong correction.
            inspection = RecordInspection.from_record(
                aligned_record, self.calibration, self._build_conditions(self.point), self.recorder.tolerances
            )
            rejection = self._validate_record(inspection, schedule.step_detector)

            # Correct, and verify that the record was taken at the operating point.
            if self.trim and not rejection:
                if self.manual_adjuster.is_needed_for(inspection.compute_mean_deviation()):
                    self._prompt_operator()
                    schedule, restart_count = None, restart_count + 1
                    continue
                rejection = self._correct_deviation(inspection) or self._check_operating_point(inspection)
            if schedule.is_first_probe and not rejection:
                rejection = inspection.check_small_signal()

            # Retry a rejected record, advance the schedule after a probe, or return the requested record.
            if rejection:
                self.recorder.discard_record(aligned_record.record, rejection)
                if rejection.may_be_noise and schedule.attempts.is_last_attempt and self._update_noise_model():
                    schedule, restart_count = None, restart_count + 1
                else:
                    schedule.attempts.count_rejection(rejection)
            elif schedule.is_probe:
                schedule.accept_probe(self._has_converged())
            else:
                return inspection.refine_alignment(), inspection.compute_mean_deviation()
        raise RecordError(
            f"the rig has left its operating point {_MAX_RESTART_COUNT} times in a row: it drifts too quickly "
            f"{self.recorder.tolerances.format_limits('max_manual_error', 'max_phase_error_rad', 'max_kappa_error')}"
        )

    def _prompt_operator(self) -> None:
        self.manual_adjuster.guide_operator_to(self.point, self._build_conditions(self.point), self.calibration)
        self.invalidate_estimates()

    def _update_noise_model(self) -> bool:
        """Measure hum and wander again, and return whether the calibration was updated.

        Variation that is present in every record is noise and not a fault. The loop's self-oscillation is neither.
        """
        if may_oscillate(self.calibration.model, self._build_conditions(self.point)):
            return False
        updated_calibration = remeasure_drift_noise(self.calibration, self.recorder, self._build_conditions(self.point))
        if updated_calibration:
            self.calibration = updated_calibration
            log.warning(
                "the rig has more hum or wander than its calibration showed, which now counts as noise: "
                "%.2g rad, %.2g %% of the light and %.2g V",
                updated_calibration.phase_wander_rad.value,
                100 * updated_calibration.power_wander.value,
                updated_calibration.slow_noise_v.value,
            )
        return updated_calibration is not None

    def _build_probe_if_due(self, frame: Frame) -> Frame | None:
        """Return a probe frame after a move or a long pause. A probe costs less than rejecting `frame` for drift."""
        # Skip the probe after a move if it would force another upload of a long frame.
        is_unverified_move = self._has_moved and not self.recorder.has_loaded(frame)
        self._has_moved = False
        if self.trim and (
            is_unverified_move or self.rig.clock.now() - self._last_measurement_s > _MAX_MEASUREMENT_AGE_S
        ):
            return build_small_signal_frame(self.recorder, self.calibration.model, _PROBE_SLOTS)
        return None

    def _has_converged(self) -> bool:
        """Return whether the rig's wander has averaged out of the drift estimates."""
        return max(self._phase_filter.estimate.error, self._gain_filter.estimate.error) < _TARGET_TRIM_STD

    def _validate_record(self, inspection: RecordInspection, step_detector: StepDetector) -> Rejection | None:
        if rejection := inspection.check_model():
            return rejection
        if rejection := inspection.check_stability():
            step_detector.record_rejection(inspection.compute_deviation(0))
            return rejection
        return None if self.trim else step_detector.check_deviation(inspection.compute_deviation(0))

    def _correct_deviation(self, inspection: RecordInspection) -> Rejection | None:
        """Update the drift estimates, and trim the bias and the power. Return a rejection if trimming fails."""
        self._last_measurement_s = self.rig.clock.now()
        deviation = inspection.compute_mean_deviation()
        self._phase_filter.add_measurement(deviation.phase_rad, self._last_measurement_s)
        self._gain_filter.add_measurement(deviation.gain, self._last_measurement_s)
        try:
            self._trim_bias()
            if self.rig.light.is_settable and abs(self._gain_filter.estimate.value) > _GAIN_DEADBAND:
                return self._trim_power(self._gain_filter.estimate)
        except TransientError as error:
            return Rejection.from_error(error)
        return None

    def _trim_bias(self) -> None:
        phase_rad = self._phase_filter.estimate.value
        if self.tuner and abs(phase_rad) > _PHASE_DEADBAND_RAD:
            self.tuner.null_v -= self.calibration.amplifier_sign * phase_rad * 2 / math.pi * self.tuner.v_pi_v
            self.tuner.set_phase(self.tuner.find_nearest_reachable_phase(self._compute_bias_phase(self.point)))
            self._phase_filter.register_correction()

    def _check_operating_point(self, inspection: RecordInspection) -> Rejection | None:
        """Return a rejection if φ or κ was out of tolerance. Raise LimitError if the point has become unreachable."""
        # Check each pilot too: an offset within tolerance plus an undetected step could exceed the tolerance.
        deviation, *pilot_deviations = map(
            self.manual_adjuster.mask_manual_deviation,
            (inspection.compute_mean_deviation(), inspection.compute_deviation(0), inspection.compute_deviation(1)),
        )
        for candidate_deviation in (deviation, *pilot_deviations):
            if (
                candidate_deviation.exceeds()
                if candidate_deviation is deviation
                else candidate_deviation.gain.exceeds(self.recorder.tolerances.max_kappa_error)
            ):
                self.check_reachable(self.point)
                return Rejection(
                    f"the rig does not hold its operating point: φ is off by {candidate_deviation.phase_rad.value:.3f} rad "
                    f"and κ by {candidate_deviation.gain.value:.1%} "
                    f"{self.recorder.tolerances.format_limits('max_phase_error_rad', 'max_kappa_error')}",
                    may_be_noise=True,
                )
        return None

    def _trim_power(self, deviation: Estimate) -> Rejection | None:
        """Correct the power for `deviation`. A loss beyond the laser's range changes no setpoint: a fibre may be
        unplugged.
        """
        kappa = self.point.kappa
        gain = kappa * (1 + deviation.value) / self.calibration.compute_kappa(self.rig.light.commanded_mw)
        min_kappa, max_kappa = self._compute_kappa_range_at(gain)
        if min_kappa <= kappa <= max_kappa:
            self._gain = gain
            self._gain_filter.register_correction()
            self.rig.light.ramp_to(self._compute_power_mw(kappa))
            self._warn_if_trim_is_large()
        elif deviation.exceeds(self.recorder.tolerances.max_kappa_error):
            return Rejection(self._format_range_error(kappa, gain), PowerOutOfRangeError)
        return None

    def _warn_if_trim_is_large(self) -> None:
        if abs(self._gain / self._last_reported_gain - 1) > _TRIM_WARNING_THRESHOLD:
            self._last_reported_gain = self._gain
            log.warning(
                "trimming has set the light to %.3g mW to hold κ = %g; the calibration expected %.3g mW",
                self.rig.light.commanded_mw,
                self.point.kappa,
                self.compute_untrimmed_power_mw(),
            )

    def _build_conditions(self, point: OperatingPoint) -> Conditions:
        return self.calibration.build_conditions(point.kappa, self._compute_bias_phase(point), point.closed)

    def _compute_bias_phase(self, point: OperatingPoint) -> float:
        """Return the bias phase at which the loop has the same equilibrium as Eq. 7 at `point`."""
        calibration = self.calibration
        loop_rad = calibration.build_conditions(point.kappa, 0.0, point.closed).loop_rad
        return calibration.model.compute_bias_phase(
            calibration.amplifier_sign * point.compute_equilibrium_phase(), loop_rad
        )

    def _compute_kappa_range_at(self, gain: float) -> tuple[float, float]:
        min_kappa, max_kappa = (
            gain * self.calibration.compute_kappa(power_mw) for power_mw in self.rig.light.get_power_limits_mw()
        )
        return max(min_kappa, 0.0), max_kappa

    def _select_gain(self, kappa: float) -> float:
        """Return the last measured optical gain or, if that makes `kappa` unreachable, the calibrated gain of 1.

        A transient loss may have ended, and the next pilot measures the actual gain.
        """
        for gain in (self._gain, 1.0) if self.trim else (self._gain,):
            min_kappa, max_kappa = self._compute_kappa_range_at(gain)
            if min_kappa <= kappa <= max_kappa:
                return gain
        raise LimitError(self._format_range_error(kappa, self._gain))

    def _format_range_error(self, kappa: float, gain: float) -> str:
        min_kappa, max_kappa = self._compute_kappa_range_at(gain)
        requirement_text = self.rig.light.describe_limit_violation(self.calibration.compute_power_mw(kappa / gain))
        loss_text = f"; {1 - gain:.0%} of the light has been lost since calibration" if gain < 0.95 else ""
        return f"κ = {kappa:g} needs {requirement_text}. This rig reaches κ = {min_kappa:.2f} to {max_kappa:.2f}{loss_text}"

    def _compute_power_mw(self, kappa: float) -> float:
        low_mw, high_mw = self.rig.light.get_power_range_mw()
        # The clamp only absorbs rounding error.
        return min(max(self.calibration.compute_power_mw(kappa / self._gain), low_mw), high_mw)
