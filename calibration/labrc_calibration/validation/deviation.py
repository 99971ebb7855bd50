"""The deviation of a rig from its operating point, and detection of a step in it between records."""

from dataclasses import dataclass, field

from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.estimates import Estimate, wrap_phase
from labrc_calibration.modulator.model import Conditions
from labrc_calibration.modulator.pilots import PilotMeasurement
from labrc_calibration.results.calibration import Calibration
from labrc_calibration.tolerances import Tolerances

_MODEL_ERROR_FLOOR = 5e-4  # This is the model's own error, in radians or as a fraction of κ.


@dataclass(frozen=True)
class Deviation:
    """The deviation from the operating point that a record's pilot measures."""

    phase_rad: Estimate
    gain: Estimate  # `gain` is measured κ / target κ - 1.
    tolerances: Tolerances = field(repr=False)

    @classmethod
    def from_pilot(
        cls, pilot: PilotMeasurement, expected: Conditions, calibration: Calibration, tolerances: Tolerances
    ) -> Deviation:
        """Return the deviation of `pilot` from `expected`. Its errors include the rig's wander, which trimming cannot
        track.
        """
        noise_model = calibration.noise_model
        phase_rad = calibration.amplifier_sign * wrap_phase(pilot.conditions.phase_rad - expected.phase_rad)
        gain = pilot.conditions.swing_v / expected.swing_v
        return cls(
            Estimate(phase_rad, pilot.phase_error_rad).add_uncertainty(
                noise_model.phase_wander_rad, _MODEL_ERROR_FLOOR
            ),
            Estimate(gain - 1, gain * pilot.swing_error).add_uncertainty(noise_model.power_wander, _MODEL_ERROR_FLOOR),
            tolerances,
        )

    def exceeds(self, tolerance_factor: float = 1.0) -> bool:
        is_phase_exceeded = self.phase_rad.exceeds(tolerance_factor * self.tolerances.max_phase_error_rad)
        return is_phase_exceeded or self.gain.exceeds(tolerance_factor * self.tolerances.max_kappa_error)

    def subtract(self, earlier_deviation: Deviation) -> Deviation:
        phase_rad = Estimate(wrap_phase(self.phase_rad.value - earlier_deviation.phase_rad.value), self.phase_rad.error)
        gain = Estimate(self.gain.value - earlier_deviation.gain.value, self.gain.error)
        return Deviation(
            phase_rad.add_uncertainty(earlier_deviation.phase_rad.error),
            gain.add_uncertainty(earlier_deviation.gain.error),
            self.tolerances,
        )


class StepDetector:
    """Detects steps during one run without trimming. The user has then accepted slow drift, but nothing corrects a step."""

    def __init__(self) -> None:
        self._last_accepted: Deviation | None = None
        self._first_rejected: Deviation | None = None

    def record_rejection(self, deviation: Deviation) -> None:
        self._first_rejected = self._first_rejected or deviation

    def check_deviation(self, deviation: Deviation) -> Rejection | None:
        # A rejected record's pilot may contain the dropout, so it is not compared with a record that is within
        # tolerance.
        earlier_deviation = self._last_accepted or (self._first_rejected if deviation.exceeds() else None)
        step = deviation.subtract(earlier_deviation) if earlier_deviation else None
        if step and step.exceeds(tolerance_factor=step.tolerances.max_untrimmed_step):
            return Rejection(
                f"φ stepped by {step.phase_rad.value:.3f} rad and the light by {step.gain.value:.1%} during the "
                "run, which is not corrected with trim=False: repeat the run, or turn trimming on "
                f"{step.tolerances.format_limits('max_untrimmed_step', 'max_phase_error_rad', 'max_kappa_error')}"
            )
        self._last_accepted = deviation
        return None
