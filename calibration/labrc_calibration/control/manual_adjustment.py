"""Manual adjustment of κ and φ by an operator with a live reading, on a rig where labrc cannot set them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.control.operating_point import OperatingPoint
from labrc_calibration.estimates import Estimate
from labrc_calibration.modulator.model import Conditions
from labrc_calibration.modulator.pilots import fit_pilot
from labrc_calibration.results.calibration import Calibration
from labrc_calibration.validation.deviation import Deviation
from labrc_drivers import InstrumentError

_TARGET_TOLERANCE = 0.015  # Adjustment ends within this tolerance, in radians or as a fraction of κ.
_REQUIRED_STABLE_READINGS = 3
_POLL_INTERVAL_S = 0.1
_TIMEOUT_S = 60.0  # Adjustment fails if the reading is unchanged for this long.
_MIN_DETECTED_CHANGE = 0.04


@dataclass(frozen=True)
class Guidance:
    """One live reading for the operator. `str(guidance)` is the line to display.

    Attributes
    ----------
    kappa, phi
        The measured values.
    wanted_kappa, wanted_phi
        The target values. Each is None if labrc sets that value itself.
    is_done
        True for the last reading.

    Examples
    --------
    >>> print(Guidance(kappa=0.6, phi=1.25, wanted_kappa=0.9, wanted_phi=1.257))
    κ = 0.600, want 0.900: more light | φ = 1.250, want 1.257: hold
    """

    kappa: float
    phi: float
    wanted_kappa: float | None
    wanted_phi: float | None
    is_done: bool = False

    def __str__(self) -> str:
        message_parts = []
        if self.wanted_kappa is not None:
            instruction = _choose_instruction(self.kappa / self.wanted_kappa - 1, "more light", "less light")
            message_parts.append(f"κ = {self.kappa:.3f}, want {self.wanted_kappa:.3f}: {instruction}")
        if self.wanted_phi is not None:
            instruction = _choose_instruction(
                self.phi - self.wanted_phi, "turn the bias to raise it", "turn the bias to lower it"
            )
            message_parts.append(f"φ = {self.phi:.3f}, want {self.wanted_phi:.3f}: {instruction}")
        return " | ".join([*message_parts, "done"] if self.is_done else message_parts)


def _choose_instruction(error: float, increase_instruction: str, decrease_instruction: str) -> str:
    return "hold" if abs(error) <= _TARGET_TOLERANCE else increase_instruction if error < 0 else decrease_instruction


def print_guidance(guidance: Guidance) -> None:
    print(f"\rBy hand: {guidance!s:<100}", end="\n" if guidance.is_done else "", file=sys.stderr, flush=True)


class ManualAdjuster:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.is_kappa_manual = not recorder.rig.light.is_settable
        self.is_phi_manual = not recorder.rig.controls_role("bias")
        self.show: Callable[[Guidance], None] = print_guidance

    def is_needed_for(self, deviation: Deviation, limit: float | None = None) -> bool:
        """Return whether a manually set value deviates by more than `limit`, which defaults to `max_manual_error`."""
        limit = limit or self._recorder.tolerances.max_manual_error
        return (self.is_kappa_manual and deviation.gain.exceeds(limit)) or (
            self.is_phi_manual and deviation.phase_rad.exceeds(limit)
        )

    def mask_manual_deviation(self, deviation: Deviation) -> Deviation:
        """Return `deviation` with zero for each component that the operator corrects."""
        zero_estimate = Estimate(0.0, 0.0)
        return Deviation(
            zero_estimate if self.is_phi_manual else deviation.phase_rad,
            zero_estimate if self.is_kappa_manual else deviation.gain,
            deviation.tolerances,
        )

    def guide_operator_to(self, point: OperatingPoint, expected: Conditions, calibration: Calibration) -> None:
        """Return immediately if the rig is within tolerance of `point`, and otherwise when the operator has adjusted it."""
        if not (self.is_kappa_manual or self.is_phi_manual):
            return
        deviation_reader = _DeviationReader(self._recorder, calibration, expected)
        deviation = last_changed_deviation = deviation_reader.measure_deviation()
        if not self.is_needed_for(deviation):
            return
        clock = self._recorder.rig.clock
        last_change_s = clock.now()
        stable_count = 0
        while stable_count < _REQUIRED_STABLE_READINGS:
            self.show(self._build_guidance(point, deviation))
            if self.is_needed_for(deviation.subtract(last_changed_deviation), _MIN_DETECTED_CHANGE):
                last_changed_deviation, last_change_s = deviation, clock.now()
            if clock.now() - last_change_s > _TIMEOUT_S:
                raise InstrumentError(_format_timeout_message(self._build_guidance(point, deviation)))
            clock.sleep(_POLL_INTERVAL_S)
            deviation = deviation_reader.measure_deviation()
            stable_count = 0 if self.is_needed_for(deviation, _TARGET_TOLERANCE) else stable_count + 1
        self.show(self._build_guidance(point, deviation, is_done=True))

    def _build_guidance(self, point: OperatingPoint, deviation: Deviation, is_done: bool = False) -> Guidance:
        return Guidance(
            point.kappa * (1 + deviation.gain.value),
            point.phi + deviation.phase_rad.value,
            point.kappa if self.is_kappa_manual else None,
            point.phi if self.is_phi_manual else None,
            is_done,
        )


def _format_timeout_message(last_guidance: Guidance) -> str:
    targets = {
        "kappa": (last_guidance.wanted_kappa, last_guidance.kappa),
        "phi": (last_guidance.wanted_phi, last_guidance.phi),
    }
    current_settings = " and ".join(
        f"{name} = {measured_value:.3f}"
        for name, (target_value, measured_value) in targets.items()
        if target_value is not None
    )
    timeout_text = f"nothing has changed for {_TIMEOUT_S:g} s ({last_guidance})"
    return f"this rig is set by hand, and {timeout_text}. To run it as it is, ask for {current_settings}"


class _DeviationReader:
    def __init__(self, recorder: Recorder, calibration: Calibration, expected: Conditions) -> None:
        self._recorder = recorder
        self._calibration = calibration
        self._expected = self._last_conditions = expected
        self._frame = recorder.frame(np.empty(0))

    def measure_deviation(self) -> Deviation:
        aligned_record = self._recorder.try_acquire(self._frame)
        if aligned_record is None:  # The signal is too weak to align.
            self._last_conditions = self._expected
            return Deviation(Estimate(0.0, 0.0), Estimate(-1.0, 0.0), self._recorder.tolerances)
        calibration = self._calibration
        # Fit twice: each fit starts from the previous result, and the adjustment may have been large.
        for _ in range(2):
            pilot = fit_pilot(aligned_record, 0, calibration.model, self._last_conditions, calibration.noise_v.value)
            self._last_conditions = pilot.conditions
        return Deviation.from_pilot(pilot, self._expected, calibration, self._recorder.tolerances)
