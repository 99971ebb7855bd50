"""Estimation of a drifting deviation from noisy measurements."""

import math

from labrc_calibration.estimates import Estimate


class DriftKalmanFilter:
    """A Kalman filter that estimates one deviation from all measurements so far.

    It averages out wander. A measurement more than three standard deviations from the estimate reinitialises it.
    """

    def __init__(self, drift_per_s: float) -> None:
        self._drift_per_s = drift_per_s
        self.estimate = Estimate(0.0, math.inf)
        self._time_s = 0.0

    def reset_estimate(self) -> None:
        self.estimate = Estimate(0.0, math.inf)

    def add_measurement(self, measurement: Estimate, time_s: float) -> None:
        predicted_estimate = self.estimate.add_uncertainty(self._drift_per_s * (time_s - self._time_s))
        self._time_s = time_s
        innovation = Estimate(
            measurement.value - predicted_estimate.value, math.hypot(predicted_estimate.error, measurement.error)
        )
        if math.isinf(predicted_estimate.error) or abs(innovation.value) > 3 * innovation.error:
            self.estimate = measurement
            return
        self.estimate = predicted_estimate.average_with(measurement)

    def register_correction(self) -> None:
        self.estimate = Estimate(0.0, self.estimate.error)
