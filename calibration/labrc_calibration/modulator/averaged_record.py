"""One folded record of the test pattern, and its residuals from a model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from labrc_calibration.acquisition.folding import BINS_PER_SLOT, FoldedRecord, PeriodicFrame, choose_pattern_length
from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.modulator.model import Conditions, RigModel, evaluate_fringe

# A generator with a smaller maximum amplitude covers only part of the fringe at one bias.
LIMITED_RANGE_RAD = 1.0
_APPROXIMATE_ROUND_TRIPS = 6
_APPROXIMATE_SETTLING_SLOTS = 32


def build_pattern_frame(recorder: Recorder, rf_rad_per_v: float, averaging: float = 1.0) -> PeriodicFrame:
    """Return a frame of random phases over one fringe period. The light covers its range, and the loop is stable to κ =
    2.
    """
    rng = np.random.default_rng(1)
    pattern_length = choose_pattern_length(recorder)
    pattern = rng.uniform(-1, 1, pattern_length)
    # A slow ramp across the fringe, on a subset of the slots, makes a high-pass corner observable.
    pattern = np.where(rng.random(pattern_length) < 0.3, np.linspace(-1, 1, pattern_length), pattern)
    pattern -= pattern.mean()
    pattern /= np.abs(pattern).max()
    limit_v = recorder.rig.awg.config.max_v
    if has_limited_range(recorder, rf_rad_per_v):
        return PeriodicFrame.from_pattern(limit_v * np.sin(np.pi / 2 * pattern), recorder, 2 * averaging)
    return PeriodicFrame.from_pattern(min(math.pi / 2 / abs(rf_rad_per_v), limit_v) * pattern, recorder, averaging)


def has_limited_range(recorder: Recorder, rf_rad_per_v: float) -> bool:
    return recorder.rig.awg.config.max_v * abs(rf_rad_per_v) < LIMITED_RANGE_RAD


@dataclass(frozen=True)
class AveragedRecord:
    """A folded record with its best-known `conditions`. `time_offset_s` is the signal's delay relative to the pilots."""

    folded: FoldedRecord
    conditions: Conditions
    time_offset_s: float = 0.0

    @property
    def period_s(self) -> float:
        return self.folded.volts.size * self.folded.bin_s

    @cached_property
    def weights(self) -> np.ndarray:
        return np.sqrt(self.folded.counts / self.folded.counts.mean())

    def compute_mean_light(self, model: RigModel, mean_phase_rad: float) -> float:
        return float(
            evaluate_fringe(
                mean_phase_rad + model.rf_rad_per_v * self.folded.periodic_frame.pattern_v, model.harmonics
            ).mean()
        )

    def predict(self, model: RigModel, is_approximate: bool = False) -> np.ndarray:
        """Predict the whole frame and fold it like the record. With `is_approximate`, predict one period after a few
        round trips.
        """
        periodic_frame = self.folded.periodic_frame
        layout = periodic_frame.frame.layout
        pattern_length = periodic_frame.pattern_v.size
        if self.time_offset_s:
            model = replace(model, monitor=model.monitor.shift_time(self.time_offset_s))
        if is_approximate:
            # A periodic pattern cannot distinguish delays that differ by whole periods.
            model = model.shift_delay(-self.period_s * max(model.loop.first_s // self.period_s, 0))
            round_trip_count = _APPROXIMATE_ROUND_TRIPS if self.conditions.loop_rad else 0
            first_slot = math.ceil(round_trip_count * model.delay_s / layout.slot_s) + _APPROXIMATE_SETTLING_SLOTS
            drive_v = periodic_frame.pattern_v.take(np.arange(-first_slot, pattern_length + 2), mode="wrap")
            stop_slot = first_slot + pattern_length
        else:
            drive_v = periodic_frame.frame.volts[: layout.body_start + periodic_frame.frame.body_slots + 2]
            first_slot = layout.body_start + periodic_frame.settling_periods * pattern_length
            stop_slot = layout.body_start + periodic_frame.frame.body_slots
        volts = model.predict(self.conditions, drive_v, layout.slot_s, BINS_PER_SLOT).volts
        periods_v = volts[first_slot * BINS_PER_SLOT : stop_slot * BINS_PER_SLOT].reshape(
            -1, pattern_length * BINS_PER_SLOT
        )
        return periods_v.mean(axis=0, dtype=float)

    def compute_residuals_v(self, model: RigModel, is_approximate: bool = False) -> np.ndarray:
        return self.weights * (self.folded.volts - self.predict(model, is_approximate))

    def compute_residual_std_v(self, model: RigModel, is_approximate: bool = False) -> float:
        """Return the standard deviation of the residuals, which is independent of the zero level."""
        residuals_v = self.folded.volts - self.predict(model, is_approximate)
        return float(np.std(self.weights * (residuals_v - np.average(residuals_v, weights=self.weights))))

    def compute_misfit_v(self, model: RigModel) -> float:
        """Return the RMS residual without the noise, which cancels in the mean product of bins two apart."""
        residuals_v = self.compute_residuals_v(model)
        return math.sqrt(abs(np.mean(residuals_v[2:] * residuals_v[:-2])))

    def replace_conditions(self, **conditions: float) -> AveragedRecord:
        return replace(self, conditions=replace(self.conditions, **conditions))
