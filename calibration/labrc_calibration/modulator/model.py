"""The forward model of the digitiser's signal, from the measured generator, fringe, loop and monitor.

phase = bias + generator ∗ drive + limit(gain × loop ∗ (light + floor))
light = fringe(phase), from 0 at the null to 1 at the peak
volts = zero + swing × monitor ∗ light
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from labrc_calibration.modulator import model_kernel
from labrc_calibration.modulator.response import Response, resample_response

# `Harmonics` holds the coefficients of cos 4φ, sin 4φ, cos 6φ and sin 6φ, as fractions of the swing.
Harmonics = tuple[float, float, float, float]

_EMPTY_ARRAY = np.empty(0, np.float32)
_EQUILIBRIUM_GRID = np.linspace(-0.1, 1.1, 241)


def evaluate_fringe(phase: Any, harmonics: Any) -> Any:
    cos_4, sin_4, cos_6, sin_6 = harmonics
    second_harmonic = cos_4 * (np.cos(4 * phase) - 1) + sin_4 * np.sin(4 * phase)
    third_harmonic = cos_6 * (np.cos(6 * phase) - 1) + sin_6 * np.sin(6 * phase)
    return np.sin(phase) ** 2 + second_harmonic + third_harmonic


@dataclass(frozen=True)
class Conditions:
    """The model parameters that may differ between records."""

    phase_rad: float  # `phase_rad` is the phase due to the bias alone.
    swing_v: float  # `swing_v` is peak minus null. It is negative if light lowers the voltage.
    zero_v: float  # `zero_v` is the voltage at the null or, with AC coupling, at equilibrium.
    loop_rad_per_v: float  # `loop_rad_per_v` is nearly zero while the switch is open.

    @property
    def loop_rad(self) -> float:
        """The loop gain κ, multiplied by the amplifier's sign."""
        return self.loop_rad_per_v * self.swing_v


class Prediction(NamedTuple):
    volts: np.ndarray
    slopes: np.ndarray  # `slopes` holds d(light)/d(phase). The array is empty unless `by_slot` is true.
    highpass_states: np.ndarray  # `highpass_states` holds the final states of the three high-pass filters.


@dataclass(frozen=True)
class RigModel:
    """The model parameters that are constant across records. Time zero is the slot start that the pilots give."""

    rf_rad_per_v: float
    harmonics: Harmonics
    floor: float  # `floor` is the light at the null, as a fraction of the swing.
    compression: float  # It is defined by limit(x) = x - compression x³ / 3 + …
    generator: Response
    loop: Response
    monitor: Response

    @property
    def interval_s(self) -> float:
        """The tap spacing, which is the time resolution of the model."""
        return self.loop.interval_s

    @property
    def delay_s(self) -> float:
        """The time of the last tap of the loop response."""
        return float(self.loop.times_s[-1])

    @property
    def coupling_s(self) -> float:
        """The time constant of the slowest high-pass filter, or zero if there is none."""
        corners_hz = [port.highpass_hz for port in (self.generator, self.loop, self.monitor) if port.highpass_hz]
        return 1 / (2 * math.pi * min(corners_hz)) if corners_hz else 0.0

    def choose_coarse_bin_count(self, slot_s: float) -> int:
        """Return 1 to 4 bins per slot, few enough to process millions of slots between acquisitions."""
        return min(max(round(slot_s / self.interval_s / 2), 1), 4)

    def compute_steady_feedback(self, light: Any, loop_rad: float) -> Any:
        if self.loop.highpass_hz:
            return 0 * light
        phase = loop_rad * (light + self.floor)
        nonlinearity = self.compression * phase**2
        return phase * (15 + nonlinearity) / (15 + 6 * nonlinearity)

    def compute_bias_phase(self, equilibrium_rad: float, loop_rad: float) -> float:
        """Return the bias phase at which the loop's total phase at equilibrium is `equilibrium_rad`."""
        return equilibrium_rad - float(
            self.compute_steady_feedback(evaluate_fringe(equilibrium_rad, self.harmonics), loop_rad)
        )

    def solve_equilibrium_light(self, conditions: Conditions) -> float:
        """Return the lowest fixed point of the light, which is the one that the loop reaches from zero light."""
        phases = conditions.phase_rad + self.compute_steady_feedback(_EQUILIBRIUM_GRID, conditions.loop_rad)
        fixed_point_residuals = evaluate_fringe(phases, self.harmonics) - _EQUILIBRIUM_GRID
        crossing_index = max(int(np.argmax(fixed_point_residuals <= 0)), 1)
        return float(
            np.interp(
                0,
                fixed_point_residuals[[crossing_index, crossing_index - 1]],
                _EQUILIBRIUM_GRID[[crossing_index, crossing_index - 1]],
            )
        )

    def predict(
        self,
        conditions: Conditions,
        drive_v: np.ndarray,
        slot_s: float,
        bins_per_slot: int,
        measured_v: np.ndarray = _EMPTY_ARRAY,
        by_slot: bool = False,
        initial_highpass_states: np.ndarray | None = None,
    ) -> Prediction:
        """Predict the mean voltage in each bin, or in each slot if `by_slot` is true, starting from equilibrium.

        For the slots whose recorded means are in `measured_v`, the loop is fed with the measured light instead of the
        predicted light. The model then tracks a loop that has an unknown history or that oscillates.
        """
        bin_s = slot_s / bins_per_slot
        generator_offset, generator_taps = resample_response(self.generator, bin_s)
        monitor_offset, monitor_taps = resample_response(self.monitor, bin_s)
        lag_bins, loop_taps = resample_response(self.loop, bin_s)
        lag_bins = max(lag_bins, 1)  # In ELM mode a bin may be longer than the delay.
        # The kernel's filters are causal, so its output is delayed by this many slots.
        lookahead_slots = max(
            math.ceil(-(generator_offset + monitor_offset) / bins_per_slot),
            math.ceil(-generator_offset / bins_per_slot),
            0,
        )
        monitor_lag = lookahead_slots * bins_per_slot + generator_offset
        taps = (
            _reverse_and_pad_taps(generator_taps),
            _reverse_and_pad_taps(loop_taps),
            _reverse_and_pad_taps(monitor_taps, monitor_lag + monitor_offset),
        )
        responses = self.generator, self.loop, self.monitor
        highpass_coefficients = np.array(
            [-math.expm1(-2 * math.pi * response.highpass_hz * bin_s) for response in responses]
        )
        floor = 0.0 if self.loop.highpass_hz else self.floor
        node_parameters = np.array(
            [conditions.phase_rad, conditions.loop_rad, floor, self.compression, *self.harmonics], np.float32
        )

        drive_rad = np.zeros(drive_v.size + lookahead_slots, np.float32)
        np.multiply(drive_v, self.rf_rad_per_v, out=drive_rad[: drive_v.size], casting="unsafe")
        equilibrium_light = self.solve_equilibrium_light(conditions)
        measured_light = np.full(
            measured_v.size + lookahead_slots * bool(measured_v.size),
            0.0 if self.monitor.highpass_hz else equilibrium_light,
            np.float32,
        )
        np.subtract(measured_v, conditions.zero_v, out=measured_light[measured_light.size - measured_v.size :])
        measured_light[measured_light.size - measured_v.size :] /= conditions.swing_v
        highpass_states = np.array(
            [0.0, equilibrium_light, equilibrium_light] if initial_highpass_states is None else initial_highpass_states
        )
        outputs_per_slot = 1 if by_slot else bins_per_slot
        output_v = np.empty(drive_rad.size * outputs_per_slot, np.float32)
        slopes = np.empty(drive_rad.size * by_slot, np.float32)
        model_kernel.simulate_loop(
            drive_rad,
            bins_per_slot,
            taps,
            highpass_coefficients,
            lag_bins,
            monitor_lag,
            node_parameters,
            equilibrium_light,
            highpass_states,
            measured_light,
            output_v,
            slopes,
        )
        output_v *= conditions.swing_v
        output_v += conditions.zero_v
        return Prediction(output_v[lookahead_slots * outputs_per_slot :], slopes[lookahead_slots:], highpass_states)

    def shift_delay(self, offset_s: float) -> RigModel:
        return replace(self, loop=self.loop.shift_time(offset_s))


def _reverse_and_pad_taps(taps: np.ndarray, delay_bins: int = 0) -> np.ndarray:
    padded_taps = np.zeros(-(-(taps.size + delay_bins) // 4) * 4, np.float32)
    padded_taps[padded_taps.size - delay_bins - taps.size : padded_taps.size - delay_bins] = taps[::-1]
    return padded_taps
