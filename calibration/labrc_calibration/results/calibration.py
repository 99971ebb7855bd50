"""The calibration of a modulator rig, and the conversions between its units and the model's."""

import math
from dataclasses import replace
from typing import Literal

from pydantic import BaseModel, ConfigDict

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.estimates import Estimate
from labrc_calibration.modulator.model import Conditions, Harmonics, RigModel
from labrc_calibration.modulator.noise_model import NoiseModel
from labrc_calibration.modulator.pilots import build_pilot_levels
from labrc_calibration.modulator.response import Response
from labrc_calibration.results.base import PLACEHOLDER, BaseCalibration
from labrc_drivers import Rig

_ONSET_NOISE_FLOOR = 0.005  # This is a fraction of the step height. A smaller value is measurement noise.


class Responses(BaseModel):
    """The three measured step responses. Their high-pass corners are separate fields of `Calibration`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    generator: Response
    loop: Response
    monitor: Response


class Calibration(BaseCalibration):
    """The measured parameters of one set of instruments. Each value is an `Estimate`, with its unit in its name.

    docs/calibration.md describes them. A quantity that the bench file also has uses the same name.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_rig("virtual") as rig:
    ...     calibration = labrc.calibrate(rig, diagnose=False).calibration
    >>> round(1e6 * calibration.delay_s.value, 1)
    247.2
    """

    rf_polarity: Literal[1, -1]

    dark_v: Estimate
    tap_v_per_mw: Estimate
    laser_offset_mw: Estimate
    v_pi_v: Estimate
    null_v: Estimate
    hysteresis_v: Estimate
    extinction_db: Estimate
    rf_v_pi_v: Estimate
    loop_rad_per_v: Estimate
    highpass_hz: Estimate
    compression_per_rad2: Estimate
    leakage: Estimate
    intensity_noise: Estimate
    loop_noise_rad: Estimate

    # Version 1 lacks these fields. It assumed that the monitor is as slow as the loop, and that there is no hum or
    # wander.
    responses: Responses | None = None
    fringe_harmonics: Harmonics = (0.0, 0.0, 0.0, 0.0)
    mains_hz: float = 50.0
    hum_v: tuple[float, ...] = ()
    generator_highpass_hz: Estimate = PLACEHOLDER
    monitor_highpass_hz: Estimate = PLACEHOLDER
    flicker_v: Estimate = PLACEHOLDER
    slow_noise_v: Estimate = PLACEHOLDER
    shot_noise_v_per_root_mw: Estimate = PLACEHOLDER
    phase_wander_rad: Estimate = PLACEHOLDER
    power_wander: Estimate = PLACEHOLDER
    misfit: Estimate = PLACEHOLDER

    # No other value depends on these, so they are measured only with diagnose=True.
    threshold_kappa: Estimate | None = None
    snr_db: Estimate | None = None
    consistency: Estimate | None = None

    def get_estimates(self) -> dict[str, Estimate]:
        """Return every measured, given or derived value that has an uncertainty, by name."""
        return super().get_estimates() | (
            {} if "kappa_per_mw" in self.unmeasured else {"kappa_per_mw": self.kappa_per_mw}
        )

    @property
    def amplifier_sign(self) -> int:
        """The sign of the feedback, which is -1 if more light lowers the modulator's phase."""
        return 1 if self.loop_rad_per_v.value * self.tap_v_per_mw.value > 0 else -1

    @property
    def kappa_per_mw(self) -> Estimate:
        loop_rad_per_v = self.loop_rad_per_v
        tap_v_per_mw = self.tap_v_per_mw
        return loop_rad_per_v.scaled(self.amplifier_sign * tap_v_per_mw.value).add_uncertainty(
            loop_rad_per_v.value * tap_v_per_mw.error
        )

    @property
    def state_per_v(self) -> float:
        return self.amplifier_sign * self.loop_rad_per_v.value

    @property
    def floor_over_swing(self) -> float:
        return 1 / (10 ** (self.extinction_db.value / 10) - 1)

    @property
    def rf_rad_per_v(self) -> float:
        return self.rf_polarity * math.pi / 2 / self.rf_v_pi_v.value

    @property
    def model(self) -> RigModel:
        responses = self.responses or self._build_first_order_responses()
        return RigModel(
            self.rf_rad_per_v,
            self.fringe_harmonics,
            self.floor_over_swing,
            self.compression_per_rad2.value,
            replace(responses.generator, highpass_hz=self.generator_highpass_hz.value),
            replace(responses.loop, highpass_hz=self.highpass_hz.value),
            replace(responses.monitor, highpass_hz=self.monitor_highpass_hz.value),
        )

    @property
    def noise_model(self) -> NoiseModel:
        """The rig's noise model. Each wander is its value plus its error, because it was measured on few records."""
        return NoiseModel(
            self.noise_v.value,
            self.slow_noise_v.value,
            self.mains_hz,
            self.hum_v,
            self.flicker_v.value,
            sum(self.phase_wander_rad),
            sum(self.power_wander),
        )

    @property
    def onset_s(self) -> float:
        """The time by which a slot's signal begins before the slot start that the pilots give. A rounded edge begins
        early.
        """
        model = self.model
        direct_response = model.generator.convolve_with(model.monitor)
        is_early = direct_response.times_s < -direct_response.interval_s / 2
        early_area = max(float(direct_response.step[is_early].sum()) - _ONSET_NOISE_FLOOR, 0)
        # Use twice the length of a linear ramp of equal area, because a rounded edge begins earlier than a ramp.
        return (
            2
            * direct_response.interval_s
            * math.sqrt(early_area / max(direct_response.step[~is_early][0], early_area, _ONSET_NOISE_FLOOR))
        )

    def compute_state_zero_v(self, kappa: float) -> float:
        """Return the detector voltage for a state of 0: the dark level plus the light that the modulator cannot
        extinguish.
        """
        is_dc_coupled = not self.monitor_highpass_hz.value
        return self.dark_v.value + is_dc_coupled * kappa * self.floor_over_swing / self.state_per_v

    def compute_state_wander(self, kappa: float) -> float:
        """Return the RMS variation of the states due to hum and wander at `kappa`."""
        noise_model = self.noise_model
        return math.hypot(
            noise_model.slow_noise_v * self.state_per_v,
            kappa * noise_model.phase_wander_rad,
            kappa * noise_model.power_wander,
        )

    def build_conditions(self, kappa: float, bias_rad: float, closed: bool) -> Conditions:
        rad_per_v = self.loop_rad_per_v.value * (1 if closed else self.leakage.value)
        return Conditions(bias_rad, kappa / self.state_per_v, self.compute_state_zero_v(kappa), rad_per_v)

    def compute_power_mw(self, kappa: float) -> float:
        return kappa / self.kappa_per_mw.value + self.laser_offset_mw.value

    def compute_kappa(self, power_mw: float) -> float:
        return (power_mw - self.laser_offset_mw.value) * self.kappa_per_mw.value

    def recorder(self, rig: Rig) -> Recorder:
        return super().recorder(rig).knowing(pilot_levels=build_pilot_levels(self.rf_rad_per_v, rig.awg.config.max_v))

    def _build_first_order_responses(self) -> Responses:
        response_s = self.response_s.value
        return Responses(
            generator=Response((1.0,), 0.0, response_s / 2),
            loop=Response.create_first_order(self.delay_s.value, response_s, response_s / 2),
            monitor=Response.create_first_order(0.0, response_s, response_s / 2),
        )
