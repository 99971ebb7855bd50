"""A linear filter of arbitrary shape, for the generator, the loop or the monitor."""

import math
from functools import lru_cache
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

_GRID_POINT_COUNT = 1 << 14
_SETTLING_TIME_CONSTANTS = 10

_Seconds = Annotated[float, Field(gt=0, le=1)]


class Response(BaseModel):
    """A series of linear filter stages. Its DC gain is 1, excluding the high-pass. With no stages it is the identity.

    Parameters
    ----------
    poles_s
        The time constant of each first-order low-pass.
    ringing
        The (natural frequency in Hz, Q) of each second-order low-pass.
    reflections
        The (relative amplitude, delay in seconds) of each reflection.
    taps, tap_s, first_tap_s
        An arbitrary impulse response, as FIR coefficients that are `tap_s` apart. `first_tap_s` may be negative.
    highpass_hz
        The corner frequency of a first-order AC coupling.

    Examples
    --------
    >>> round(float(Response(poles_s=[20e-9]).step(20e-9)), 2)
    0.63
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    poles_s: tuple[_Seconds, ...] = Field((), max_length=16)
    ringing: tuple[tuple[Annotated[float, Field(ge=1)], Annotated[float, Field(gt=0.5, le=20)]], ...] = ()
    reflections: tuple[tuple[Annotated[float, Field(ge=-0.9, le=0.9)], _Seconds], ...] = ()
    taps: tuple[float, ...] = Field((), max_length=4096)
    tap_s: float = Field(0.0, ge=0, le=1)
    first_tap_s: float = Field(0.0, ge=-1, le=1)
    highpass_hz: float = Field(0.0, ge=0)

    @model_validator(mode="after")
    def _validate_taps(self) -> Self:
        if self.taps and not (self.tap_s and sum(self.taps) > 0):
            raise ValueError(
                f"taps require tap_s > 0 and a positive sum, got tap_s={self.tap_s:g} and sum {sum(self.taps):g}"
            )
        return self

    @property
    def duration_s(self) -> float:
        """The time from `first_tap_s` until the step response has settled, excluding the high-pass."""
        decays_s = [*self.poles_s, *(q / (math.pi * natural_hz) for natural_hz, q in self.ringing)]
        settling_s = (_SETTLING_TIME_CONSTANTS - 2) * max(decays_s, default=0) + 2 * sum(decays_s)
        return settling_s + sum(delay_s for _, delay_s in self.reflections) + len(self.taps) * self.tap_s

    @property
    def mean_delay_s(self) -> float:
        """The group delay at low frequency, excluding the high-pass."""
        times_s, step_values = _compute_step_response(self)
        return self.first_tap_s + float(np.trapezoid(1 - step_values, times_s))

    def step(self, times_s: np.ndarray | float) -> np.ndarray:
        """Return the unit step response at `times_s`, measured from `first_tap_s` and excluding the high-pass."""
        return np.interp(times_s, *_compute_step_response(self), left=0.0, right=1.0)

    def compute_mean_step(self, starts_s: np.ndarray, width_s: float) -> np.ndarray:
        """Return the mean of the step response over `width_s` from each of `starts_s`."""
        times_s, step_values = _compute_step_response(self)
        error_integral_s = np.concatenate(
            [[0], np.cumsum(np.diff(times_s) * (1 - (step_values[1:] + step_values[:-1]) / 2))]
        )

        def integrate_step(ends_s: np.ndarray) -> np.ndarray:
            return np.maximum(ends_s, 0) - np.interp(ends_s, times_s, error_integral_s)

        return (integrate_step(starts_s + width_s) - integrate_step(starts_s)) / width_s


@lru_cache(maxsize=64)
def _compute_step_response(response: Response) -> tuple[np.ndarray, np.ndarray]:
    """Return times and the step response, by convolving the impulse responses of all stages on one fine grid."""
    interval_s = max(response.duration_s, 1e-15) / (_GRID_POINT_COUNT - 2)
    edges_s = interval_s * (np.arange(_GRID_POINT_COUNT) + 0.5)
    impulse_responses = [np.diff(-np.expm1(-edges_s / pole_s), prepend=0) for pole_s in response.poles_s]
    impulse_responses += [
        np.diff(_compute_ringing_step(edges_s, natural_hz, q), prepend=0) for natural_hz, q in response.ringing
    ]
    impulse_responses += [
        _build_impulse_train([1, amplitude], np.array([0, delay_s / interval_s]))
        for amplitude, delay_s in response.reflections
    ]
    if response.taps:
        impulse_responses.append(
            _build_impulse_train(list(response.taps), np.arange(len(response.taps)) * response.tap_s / interval_s)
        )
    spectrum = np.ones(_GRID_POINT_COUNT + 1, complex)
    for impulse_response in impulse_responses:
        spectrum *= np.fft.rfft(impulse_response, 2 * _GRID_POINT_COUNT)
    step_values = np.cumsum(np.fft.irfft(spectrum)[:_GRID_POINT_COUNT])
    return np.append(0.0, edges_s), np.append(0.0, step_values / step_values[-1])


def _compute_ringing_step(times_s: np.ndarray, natural_hz: float, q: float) -> np.ndarray:
    decay_per_s = math.pi * natural_hz / q
    damped_rad_per_s = math.sqrt((2 * math.pi * natural_hz) ** 2 - decay_per_s**2)
    return 1 - np.exp(-decay_per_s * times_s) * (
        np.cos(damped_rad_per_s * times_s) + decay_per_s / damped_rad_per_s * np.sin(damped_rad_per_s * times_s)
    )


def _build_impulse_train(amplitudes: list[float], positions: np.ndarray) -> np.ndarray:
    return np.bincount(np.rint(positions).astype(int), amplitudes, _GRID_POINT_COUNT)
