"""Alignment of a frame's record by its two pilots."""

import math
from dataclasses import dataclass

import numpy as np

from labrc_calibration.acquisition.alignment.pattern import Pattern, PatternFit
from labrc_calibration.acquisition.alignment.slot_grid import SlotGrid
from labrc_calibration.acquisition.frames import Frame
from labrc_calibration.acquisition.rejection import Rejection
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import Record, RecordError


class AlignmentError(RecordError):
    """The record does not contain the frame that was played."""


@dataclass(frozen=True)
class Pilot:
    """One located pilot. `fit.start` is relative to `samples[0]`, which has index `offset` in the record."""

    pattern: Pattern
    samples: np.ndarray
    offset: int
    fit: PatternFit

    @property
    def centre(self) -> float:
        return self.offset + self.fit.start + self.pattern.length / 2


@dataclass(frozen=True)
class Alignment(SlotGrid):
    """The slot grid of a frame in its record. Slot 0 is the first slot of the frame's body."""

    pilots: tuple[Pilot, Pilot]

    @property
    def quality(self) -> float:
        return min(pilot.fit.explained_fraction for pilot in self.pilots)


def align_record(
    record: Record, frame: Frame, response_s: float, clock_error: float | None, tolerances: Tolerances
) -> Alignment | Rejection:
    """Locate both pilots of `frame` in `record`, or return the reason why that failed.

    `clock_error` is the last measured value, or None. Feedback is treated as noise, because the pilots are random.
    """
    layout = frame.layout
    nominal_samples_per_slot = layout.slot_s * (1 + (clock_error or 0)) / record.interval_s
    earliest_s, latest_s = layout.latencies_s
    pilots = []
    for pilot_name, pilot_slot, phasors in zip(
        ("first", "second"), frame.pilot_starts, frame.pilot_phasors, strict=True
    ):
        pattern = Pattern(phasors, nominal_samples_per_slot * layout.slots_per_symbol, response_s / record.interval_s)
        margin_s = pilot_slot * layout.slot_s * layout.max_clock_error
        search_start = max(
            round((pilot_slot * layout.slot_s - margin_s + earliest_s - record.first_s) / record.interval_s), 0
        )
        offset_count = math.ceil((2 * margin_s + latest_s - earliest_s) / record.interval_s)
        search_window = record.volts(search_start, search_start + offset_count + math.ceil(pattern.length))
        if search_window.size <= pattern.length:
            return Rejection(f"the record ends before the end of its {pilot_name} pilot")
        coarse_start = search_start + pattern.find_coarse_start(search_window)
        sample_offset = max(coarse_start - math.ceil(2 * pattern.samples_per_slot), 0)
        samples = record.volts(sample_offset, coarse_start + math.ceil(pattern.length))
        pattern_fit = pattern.refine_start(samples, coarse_start - sample_offset, precision=0.01)
        if not samples.std() or not _compute_significance(pattern_fit, pattern) >= tolerances.min_pilot_significance:
            return Rejection(
                f"alignment failed: the {pilot_name} pilot was not found in the record. The record may be stale, the "
                "light may be too weak or not modulated by the generator, or the loop may be self-oscillating "
                f"{tolerances.format_limits('min_pilot_significance')}",
                AlignmentError,
            )
        pilots.append(Pilot(pattern, samples, sample_offset, pattern_fit))
    first_pilot, second_pilot = pilots
    samples_per_slot = (second_pilot.centre - first_pilot.centre) / (layout.pilot_slots + frame.body_slots)
    excess_clock_error = abs(samples_per_slot / nominal_samples_per_slot - 1) - (
        layout.max_clock_error if clock_error is None else tolerances.max_clock_drift_ppm / 1e6
    )
    if excess_clock_error * (layout.pilot_slots + frame.body_slots) > tolerances.max_pilot_slip_slots:
        clock_key = "max_clock_error_ppm" if clock_error is None else "max_clock_drift_ppm"
        return Rejection(
            f"alignment failed: the pilot spacing is {samples_per_slot / nominal_samples_per_slot:.6f} times the "
            "spacing that was played, so samples are missing "
            f"{tolerances.format_limits(clock_key, 'max_pilot_slip_slots')}",
            AlignmentError,
        )
    return Alignment(
        first_pilot.centre + layout.pilot_slots / 2 * samples_per_slot, samples_per_slot, (first_pilot, second_pilot)
    )


def _compute_significance(fit: PatternFit, pattern: Pattern) -> float:
    """Return the ratio of the explained power to that expected from noise, which is first averaged over each symbol."""
    samples_per_symbol = max(round(pattern.samples_per_slot), 1)
    symbol_residuals = (
        fit.residuals[: fit.residuals.size // samples_per_symbol * samples_per_symbol]
        .reshape(-1, samples_per_symbol)
        .mean(axis=1)
    )
    explained_variance = fit.residuals.var() * fit.explained_fraction / max(1 - fit.explained_fraction, 1e-12)
    return symbol_residuals.size * explained_variance / max(float(symbol_residuals.var()), 1e-300)
