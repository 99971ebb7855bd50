"""Measurement of the modulator's transfer curve at its bias and RF ports. The laser must be on and the loop open."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.acquisition.staircase import Staircase, generate_nonuniform_grid
from labrc_calibration.estimates import CalibrationError
from labrc_calibration.modulator.surface import FringeFit, fit_surface
from labrc_calibration.modulator.transfer_curve import TransferCurve, fit_sin2
from labrc_calibration.routines.interruption import disable_outputs_on_interrupt
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import Rig

log = logging.getLogger("labrc")

_BIAS_POINTS = 8  # point count per sweep direction
_MAX_SWEEP_V_PI = 3  # This limits the bias in each direction, in multiples of the rig file's v_pi_v.
_MIN_REPEAT_COUNT = 16
_MAX_REPEAT_COUNT = 128
_TARGET_SNR = 20  # This is the staircase height divided by the noise of one sample.


@dataclass(frozen=True)
class BiasSweep:
    bias_v: np.ndarray
    rising: np.ndarray
    levels_v: np.ndarray
    volts: np.ndarray
    tolerances: Tolerances

    def fit(self, dark_v: float, polarity: int | None = None) -> FringeFit:
        return fit_surface(self.bias_v, self.rising, self.levels_v, self.volts, dark_v, polarity, self.tolerances)


@disable_outputs_on_interrupt
def measure_transfer_curve(recorder: Recorder, dark_v: float = 0.0) -> FringeFit:
    """Measure Vπ of both ports by sweeping the bias up and down, with a generator staircase at each point.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.
    dark_v
        The detector's voltage with the laser off.

    Examples
    --------
    >>> import labrc
    >>> from labrc_calibration import Recorder
    >>> with labrc.open_rig("virtual") as rig:
    ...     rig.laser.ramp_to(10)
    ...     rig.switch.move_to(2)  # open, on this bench
    ...     curve = measure_transfer_curve(Recorder(rig))
    >>> round(curve.v_pi_v, 1)
    4.6
    """
    return measure_stable_sweep(recorder, dark_v).fit(dark_v)


def measure_stable_sweep(recorder: Recorder, dark_v: float) -> BiasSweep:
    """Sweep the bias, and repeat once if unstable. A step or dropout corrupts one sweep, but stationary wander affects
    both.
    """
    staircase = plan_staircase(recorder)
    first_sweep = _sweep_bias(recorder, staircase)
    instability = _compute_instability(first_sweep.fit(dark_v), recorder.tolerances)
    if instability <= 1:
        return first_sweep
    log.info(
        "repeating the bias sweep, because the phase or the optical power changed during it %s",
        recorder.tolerances.format_limits("max_sweep_phase_wander_rad", "max_sweep_power_wander"),
    )
    second_sweep = _sweep_bias(recorder, staircase)
    return (
        first_sweep
        if instability < 2 * _compute_instability(second_sweep.fit(dark_v), recorder.tolerances)
        else second_sweep
    )


def plan_staircase(recorder: Recorder) -> Staircase:
    """Return a staircase with enough repeats for the signal-to-noise ratio at the current bias."""
    staircase = Staircase.create(recorder, _MIN_REPEAT_COUNT)
    aligned_record = recorder.acquire(staircase.frame)
    noise_v = aligned_record.estimate_idle_noise_v().value
    height_v = float(np.ptp(staircase.compute_level_means(aligned_record)))
    repeat_count = round(_MIN_REPEAT_COUNT * (_TARGET_SNR * noise_v / height_v) ** 2)
    return (
        staircase
        if repeat_count < 2 * _MIN_REPEAT_COUNT
        else Staircase.create(recorder, min(repeat_count, _MAX_REPEAT_COUNT))
    )


def _compute_instability(curve: FringeFit, tolerances: Tolerances) -> float:
    phase_wander_rad = curve.phase_wander_rad
    power_wander = curve.power_wander
    return max(
        (phase_wander_rad.value - phase_wander_rad.error) / tolerances.max_sweep_phase_wander_rad,
        (power_wander.value - power_wander.error) / tolerances.max_sweep_power_wander,
    )


def iterate_bias_points(rig: Rig) -> Iterator[tuple[float, bool]]:
    """Ramp the bias up its range, down, and partly up again. Yield the voltage and whether it is rising at each point."""
    bias = rig.bias
    v_pi_v = rig.file.loop.v_pi_v
    max_amplitude_v = _MAX_SWEEP_V_PI * v_pi_v if v_pi_v else np.inf
    min_bias_v = max(bias.config.min_v, -max_amplitude_v)
    max_bias_v = min(bias.config.max_v, max_amplitude_v)
    # Each direction starts a short distance after the reversal, where the hysteresis is fully developed.
    offsets_v = (max_bias_v - min_bias_v) * (0.1 + 0.9 * generate_nonuniform_grid(_BIAS_POINTS))
    # The last point rises again, which distinguishes a phase step at the reversal from hysteresis.
    for reversal_v, sweep_v in (
        (min_bias_v, min_bias_v + offsets_v),
        (max_bias_v, max_bias_v - offsets_v),
        (min_bias_v, min_bias_v + offsets_v[1:2]),
    ):
        bias.ramp_to(reversal_v)
        for point_v in sweep_v.tolist():
            bias.ramp_to(point_v)
            yield point_v, reversal_v == min_bias_v


def _sweep_bias(recorder: Recorder, staircase: Staircase) -> BiasSweep:
    points = []
    for point_v, is_rising in iterate_bias_points(recorder.rig):
        # At some biases, all pilot levels may give the same signal.
        if aligned_record := recorder.try_acquire(staircase.frame):
            points.append((point_v, is_rising, staircase.compute_level_means(aligned_record)))
    missed_count = 2 * _BIAS_POINTS + 1 - len(points)
    if missed_count > recorder.tolerances.max_missed_bias_points:
        raise CalibrationError(
            f"at {missed_count} of the sweep's biases the light does not follow the generator, although it did at "
            "another. Unless the light was lost, the detector may be saturated: put an attenuator before it "
            f"{recorder.tolerances.format_limits('max_missed_bias_points')}"
        )
    bias_v, rising, volts = map(np.array, zip(*points, strict=True))
    return BiasSweep(bias_v, rising, staircase.levels_v, volts, recorder.tolerances)


@disable_outputs_on_interrupt
def measure_rf_curve(recorder: Recorder, dark_v: float = 0.0) -> TransferCurve:
    """Measure the RF port's curve in one record. The result's `v_pi_v` is the RF Vπ, and `phase(0)` is the bias phase.

    It requires a DC-coupled monitor, and a generator that covers most of a period. `measure_transfer_curve` requires
    neither.

    Parameters
    ----------
    recorder
        A recorder for the rig to measure.
    dark_v
        The detector's voltage with the laser off.

    Examples
    --------
    >>> import labrc
    >>> from labrc_calibration import Recorder
    >>> with labrc.open_rig("virtual") as rig:
    ...     rig.laser.ramp_to(10)
    ...     rig.switch.move_to(2)  # open, on this bench
    ...     curve = measure_rf_curve(Recorder(rig))
    >>> curve.errors["v_pi_v"] < 0.01 * curve.v_pi_v
    True
    """
    staircase = Staircase.create(recorder, _MAX_REPEAT_COUNT)
    signal_v = staircase.compute_level_means(recorder.acquire(staircase.frame)) - dark_v
    polarity = 1 if signal_v.mean() >= 0 else -1
    try:
        return replace(fit_sin2(staircase.levels_v, polarity * signal_v), detector_polarity=polarity)
    except CalibrationError as error:
        raise CalibrationError(
            f"at the RF port, {error}. The generator's max_v may be too low for this routine"
        ) from None
