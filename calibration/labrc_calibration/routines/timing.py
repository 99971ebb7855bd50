"""Measurement of the direct path's response time and latency, and of the error between the two clocks."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from labrc_calibration.acquisition.alignment.pattern import PatternFit
from labrc_calibration.acquisition.alignment.pilot_alignment import Pilot
from labrc_calibration.acquisition.recorder import AlignedRecord, Recorder
from labrc_calibration.estimates import Estimate, fit_curve
from labrc_calibration.routines.interruption import disable_outputs_on_interrupt

_CLOCK_BASELINE_SLOTS = 90_000
_MAX_BASELINE_S = 5.0
_LATENCY_RECORDS = 4


@dataclass(frozen=True)
class Timing:
    """The timing of the direct path. `response_s` is the first-order time constant of generator and monitor, without
    the loop.

    `clock_error_ppm` is how much faster the digitiser's clock runs than the generator's.
    """

    response_s: Estimate
    latency_s: Estimate
    clock_error_ppm: Estimate
    times_s: np.ndarray
    volts: np.ndarray
    fitted_v: np.ndarray

    def configure_recorder(self, recorder: Recorder) -> Recorder:
        """Return a copy of `recorder` with this response time, latency and clock error."""
        clock_error = self.clock_error_ppm.value * 1e-6
        return recorder.knowing(
            direct_response_s=self.response_s.value, latency_s=self.latency_s, clock_error=clock_error
        )

    def plot(self, axes: Any) -> None:
        plot_slice = slice(self.times_s.size // 40)
        axes.plot(1e6 * self.times_s[plot_slice], self.volts[plot_slice], ".", markersize=3)
        axes.plot(1e6 * self.times_s[plot_slice], self.fitted_v[plot_slice], linewidth=1)
        axes.set(title="First-order fit of a pilot", xlabel="time (µs)", ylabel="detector (V)")


@disable_outputs_on_interrupt
def measure_timing(recorder: Recorder) -> Timing:
    """Measure the response time, the latency and the clock error. The laser must be on and the loop open.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.

    Examples
    --------
    >>> import labrc
    >>> from labrc_calibration import Recorder
    >>> with labrc.open_rig("virtual") as rig:
    ...     rig.laser.ramp_to(10)
    ...     rig.switch.move_to(2)  # open, on this bench
    ...     timing = measure_timing(Recorder(rig))
    >>> round(1e6 * timing.latency_s.value)
    1
    """
    recorder = recorder.knowing(clock_error=None, latency_s=None)
    frame = recorder.frame(np.empty(0))
    latency_records = [recorder.acquire(frame) for _ in range(_LATENCY_RECORDS)]
    start_estimates, response_estimates, _ = zip(
        *(_refit_pilot(aligned_record.alignment.pilots[0]) for aligned_record in latency_records), strict=True
    )
    recorder = recorder.knowing(direct_response_s=response_estimates[0].value * latency_records[0].record.interval_s)
    body_slots = min(
        _CLOCK_BASELINE_SLOTS, round(_MAX_BASELINE_S / recorder.probe_slot_s), recorder.compute_max_body_slots()
    )
    aligned_record = recorder.acquire(recorder.frame(np.zeros(body_slots)))
    layout = aligned_record.frame.layout
    interval_s = aligned_record.record.interval_s
    samples_per_symbol = aligned_record.alignment.samples_per_slot * layout.slots_per_symbol
    pilots = [
        replace(pilot, pattern=replace(pilot.pattern, samples_per_slot=samples_per_symbol))
        for pilot in aligned_record.alignment.pilots
    ]
    (first_start, first_response, pattern_fit), (second_start, second_response, _) = map(_refit_pilot, pilots)

    spacing_samples = (layout.pilot_slots + body_slots) * layout.slot_s / interval_s
    clock_error = Estimate(
        (second_start.value - first_start.value) / spacing_samples - 1,
        math.hypot(first_start.error, second_start.error) / spacing_samples,
    )
    response_sum = Estimate(first_response.value + second_response.value, first_response.error).add_uncertainty(
        second_response.error
    )
    starts_s = latency_records[0].record.first_s + interval_s * np.array(
        [start_estimate.value for start_estimate in start_estimates]
    )
    latencies_s = starts_s - frame.layout.lead_slots * layout.slot_s * (1 + clock_error.value)
    # The trigger has jitter, and is uniformly distributed between two samples.
    jitter_s = max(float(latencies_s.std(ddof=1)), interval_s / math.sqrt(12))
    volts = pilots[0].samples[pilots[0].pattern.get_interior_slice(pilots[0].fit.start)]
    return Timing(
        response_sum.scaled(interval_s / 2),
        Estimate(float(latencies_s.mean()), jitter_s / math.sqrt(_LATENCY_RECORDS)),
        clock_error.scaled(1e6),
        np.arange(volts.size) * interval_s,
        volts,
        volts - pattern_fit.residuals,
    )


def estimate_direct_response_s(aligned_record: AlignedRecord) -> float:
    return _refit_pilot(aligned_record.alignment.pilots[0])[1].value * aligned_record.record.interval_s


def _refit_pilot(pilot: Pilot) -> tuple[Estimate, Estimate, PatternFit]:
    """Fit the start and the response time of `pilot` jointly. Return both in samples, and the fit."""
    fit_slice = pilot.pattern.get_interior_slice(pilot.fit.start)

    def compute_response(response_scale: float) -> float:
        return pilot.pattern.response_samples * math.exp(4 * math.tanh((response_scale - 1) / 4))

    def fit_pattern(shift: float, response_scale: float) -> PatternFit:
        return replace(pilot.pattern, response_samples=compute_response(response_scale)).fit(
            pilot.samples, pilot.fit.start + shift - 1, fit_slice
        )

    shift, response_scale = fit_curve(lambda parameters: fit_pattern(*parameters).residuals, [1.0, 1.0], tolerance=1e-5)
    best_fit = fit_pattern(shift.value, response_scale.value)
    return (
        Estimate(pilot.offset + best_fit.start, shift.error),
        Estimate(1, response_scale.error).scaled(compute_response(response_scale.value)),
        best_fit,
    )
