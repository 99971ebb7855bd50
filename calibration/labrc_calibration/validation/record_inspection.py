"""Estimation of the operating point from a record, and checks that the rig still matches its calibration."""

import math
from dataclasses import dataclass, replace

from labrc_calibration.acquisition.recorder import AlignedRecord
from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.estimates import Estimate
from labrc_calibration.modulator.model import Conditions
from labrc_calibration.modulator.pilots import PilotMeasurement, fit_pilot, may_oscillate
from labrc_calibration.modulator.small_signal import estimate_small_signal
from labrc_calibration.results.calibration import Calibration
from labrc_calibration.tolerances import Tolerances
from labrc_calibration.validation.deviation import Deviation
from labrc_calibration.validation.stability_check import check_stability

_HIGHPASS_STATE_ERROR = 0.01  # This is a fraction of the swing.


@dataclass(frozen=True)
class RecordInspection:
    aligned: AlignedRecord
    calibration: Calibration
    expected: Conditions
    pilots: tuple[PilotMeasurement, PilotMeasurement]
    tolerances: Tolerances

    @classmethod
    def from_record(
        cls, aligned_record: AlignedRecord, calibration: Calibration, expected: Conditions, tolerances: Tolerances
    ) -> RecordInspection:
        model = calibration.model
        first_pilot = fit_pilot(aligned_record, 0, model, expected, calibration.noise_v.value)
        updated_conditions = replace(
            expected, phase_rad=first_pilot.conditions.phase_rad, swing_v=first_pilot.conditions.swing_v
        )
        second_pilot = fit_pilot(aligned_record, 1, model, updated_conditions, calibration.noise_v.value)
        # The high-pass state is estimated from the record, which includes mains hum.
        if model.loop.highpass_hz:
            state_error = math.hypot(calibration.slow_noise_v.value / expected.swing_v, _HIGHPASS_STATE_ERROR)
            second_pilot = replace(
                second_pilot, phase_error_rad=math.hypot(second_pilot.phase_error_rad, state_error * expected.loop_rad)
            )
        return cls(aligned_record, calibration, expected, (first_pilot, second_pilot), tolerances)

    def refine_alignment(self) -> AlignedRecord:
        """Return the record realigned by the pilot fits.

        The fits model the feedback, so they are more precise than `align_record`.
        """
        alignment = self.aligned.alignment
        layout = self.aligned.frame.layout
        first_offset, second_offset = (pilot.offset_samples.value for pilot in self.pilots)
        slot_correction = (second_offset - first_offset) / (layout.pilot_slots + self.aligned.frame.body_slots)
        refined_start = alignment.start + first_offset + slot_correction * layout.pilot_slots / 2
        return replace(
            self.aligned,
            alignment=replace(
                alignment, start=refined_start, samples_per_slot=alignment.samples_per_slot + slot_correction
            ),
        )

    def compute_deviation(self, pilot_index: int) -> Deviation:
        return Deviation.from_pilot(self.pilots[pilot_index], self.expected, self.calibration, self.tolerances)

    def compute_mean_deviation(self) -> Deviation:
        """Return the mean over both pilots. The errors are a single pilot's, because the wander may be the same in both."""
        first_deviation, second_deviation = self.compute_deviation(0), self.compute_deviation(1)
        difference = second_deviation.subtract(first_deviation)
        return Deviation(
            _combine_measurements(first_deviation.phase_rad, difference.phase_rad),
            _combine_measurements(first_deviation.gain, difference.gain),
            self.tolerances,
        )

    def check_model(self) -> Rejection | None:
        """Return a rejection if the pilots do not match the model.

        A loop that has opened or closed unexpectedly resembles a shift of φ, which trimming would conceal.
        """
        # Both pilots must be inconsistent, because one may contain a dropout.
        if all(self._is_inconsistent(pilot) for pilot in self.pilots):
            return Rejection(
                "the light no longer follows the calibration: the delay fibre may be dark, the switch may be "
                "stuck, or the loop's gain or delay may have changed "
                f"{self.tolerances.format_limits('max_pilot_residual', 'max_loop_gain_change', 'max_loop_change_rad')}"
            )
        return None

    def check_stability(self) -> Rejection | None:
        return check_stability(
            self.aligned, self.calibration.model, self.pilots, self.calibration.noise_model, self.tolerances
        )

    def check_small_signal(self) -> Rejection | None:
        """Return a rejection unless a small-signal probe's body and pilots give the same κ and φ.

        The check is skipped for a loop that may oscillate, because it has no small-signal response.
        """
        model = self.calibration.model
        conditions = self.pilots[0].conditions
        if may_oscillate(model, conditions):
            return None
        noise_model = self.calibration.noise_model
        small_signal = estimate_small_signal(self.aligned, model, conditions)
        phase_rad = small_signal.phase_rad.add_uncertainty(
            self.compute_deviation(0).phase_rad.error, noise_model.phase_wander_rad
        )
        power_deviation = small_signal.light.add_uncertainty(
            self.compute_deviation(0).gain.error, noise_model.power_wander
        )
        max_gain_error = self.tolerances.max_small_signal_gain_error
        gain_deviation = max(
            power_deviation, small_signal.loop_gain, key=lambda estimate: estimate.exceeds(max_gain_error)
        )
        if abs(conditions.loop_rad) < 0.1:
            gain_deviation = power_deviation
        if gain_deviation.exceeds(max_gain_error) or phase_rad.exceeds(
            self.tolerances.max_small_signal_phase_error_rad
        ):
            return Rejection(
                f"a second measurement, with a small signal, differs from the pilots by {gain_deviation.value:+.1%} in κ and "
                f"{phase_rad.value:+.3f} rad in φ. The loop or its amplifier may have changed: open the rig again "
                f"{self.tolerances.format_limits('max_small_signal_gain_error', 'max_small_signal_phase_error_rad')}"
            )
        return None

    def _is_inconsistent(self, pilot: PilotMeasurement) -> bool:
        calibration = self.calibration
        noise_model = calibration.noise_model
        swing_v = pilot.conditions.swing_v
        tolerance_factor = 4 if may_oscillate(calibration.model, pilot.conditions) else 1
        slow_variance = (noise_model.slow_noise_v / self.expected.swing_v) ** 2 + noise_model.phase_wander_rad**2
        max_variance = tolerance_factor * (
            self.tolerances.max_pilot_residual * pilot.explained_variance
            + 20 * slow_variance
            + 4 * calibration.misfit.value**2
        )
        max_variance += 4 * (noise_model.noise_v * pilot.conditions.loop_rad_per_v) ** 2 * (tolerance_factor > 1)
        max_change_rad = tolerance_factor * max(
            self.tolerances.max_loop_gain_change * abs(pilot.conditions.loop_rad_per_v * swing_v),
            self.tolerances.max_loop_change_rad,
        )
        return pilot.misfit.value > max_variance + 5 * pilot.misfit.error or pilot.extra_loop_rad.exceeds(
            max_change_rad
        )


def _combine_measurements(first_estimate: Estimate, difference: Estimate) -> Estimate:
    """Return the weighted mean of `first_estimate` and `first_estimate` + `difference`, with the smaller of their errors."""
    second_weight = (first_estimate.error / difference.error) ** 2
    return Estimate(
        first_estimate.value + second_weight * difference.value,
        min(first_estimate.error, difference.error * math.sqrt(1 - second_weight)),
    )
