"""The stationary noise and fluctuation of a rig, which the record checks must not report as a fault."""

import math
from dataclasses import dataclass

_PEAK_TO_PEAK_SIGMAS = 4.0  # The peak-to-peak range is this many standard deviations.
_MIN_WANDER_TIME_S = 0.015  # This is the minimum time from one extreme to the other.
_MIN_FLICKER_TIME_S = 1e-3
_HUM_MARGIN = 1.3
# `_ASSUMED_THIRD_HARMONIC` is a fraction of the fundamental. A fast rig's records are too short to resolve the
# harmonics.
_ASSUMED_THIRD_HARMONIC = 0.3


@dataclass(frozen=True)
class NoiseModel:
    """The noise levels of a rig. `hum_v` holds amplitudes, and the other levels are standard deviations."""

    noise_v: float  # `noise_v` is the noise of one sample.
    slow_noise_v: float  # `slow_noise_v` combines mains hum and 1/f noise.
    mains_hz: float
    hum_v: tuple[float, ...]
    flicker_v: float
    phase_wander_rad: float
    power_wander: float

    def compute_max_change(self, interval_s: float, swing_v: float) -> float:
        """Return the maximum change of the model's residual over `interval_s`, as a fraction of `swing_v`."""
        harmonics = [
            *enumerate(self.hum_v, start=1),
            *((3, _ASSUMED_THIRD_HARMONIC * fundamental_v) for fundamental_v in self.hum_v[:1]),
        ]
        hum_v = sum(
            2 * amplitude_v * min(math.pi * harmonic_order * self.mains_hz * interval_s, 1)
            for harmonic_order, amplitude_v in harmonics
        )
        flicker_v = _PEAK_TO_PEAK_SIGMAS * self.flicker_v * min(interval_s / _MIN_FLICKER_TIME_S, 1)
        electrical_change = (_HUM_MARGIN * hum_v + flicker_v) / swing_v
        optical_change = _PEAK_TO_PEAK_SIGMAS * math.hypot(self.phase_wander_rad, self.power_wander)
        return electrical_change + optical_change * min(interval_s / _MIN_WANDER_TIME_S, 1)
