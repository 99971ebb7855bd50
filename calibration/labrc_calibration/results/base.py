"""The calibration fields that every node type has, which suffice to play a waveform and align its record."""

from datetime import datetime
from html import escape
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from labrc_calibration.acquisition.recorder import Recorder
from labrc_calibration.acquisition.time_scale import ProbeClock
from labrc_calibration.estimates import CalibrationError, Estimate
from labrc_calibration.routines.shared_steps import get_open_state
from labrc_calibration.tolerances import Tolerances
from labrc_drivers import LimitError, Rig
from labrc_drivers.rig import is_simulated

Mode = Literal["esn", "elm"]

# The file format requires every value to be [value, error], so a value that was not measured is stored as this.
PLACEHOLDER = Estimate(0.0, 0.0)

_SUMMARY_FIELDS = ("delay_s", "response_s", "v_pi_v", "null_v", "rf_v_pi_v", "kappa_per_mw", "noise_v")
_UNSUPPORTED_MODE_MESSAGES = {
    "esn": (
        "an ESN needs a loop, and this rig has none: no echo was detected. Use mode = elm, or check the delay fibre"
    ),
    "elm": (
        "an ELM needs the loop open, and this rig has no switch. Use mode = esn, or unplug the loop and reopen the rig"
    ),
}


class BaseCalibration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1, 2] = 2
    time: datetime
    identities: dict[str, str]
    # `view_v` is the digitiser's vertical range. The name is the key in stored files.
    view_v: tuple[float, float]
    closed_state: Literal[1, 2]
    modes: tuple[Mode, ...] = ("esn", "elm")
    unmeasured: tuple[str, ...] = ()  # This rig cannot measure the named fields, which hold placeholders.
    given: tuple[str, ...] = ()  # The named fields were taken from the rig file.

    noise_v: Estimate
    delay_s: Estimate
    response_s: Estimate
    latency_s: Estimate
    clock_error_ppm: Estimate
    probe: ProbeClock | None = None
    direct_response_s: Estimate | None = None
    # The calibration was accepted under the default tolerances with these overrides. A file omits the key if empty.
    tolerance_overrides: dict[str, float] = Field(default_factory=dict, exclude_if=lambda overrides: not overrides)

    @property
    def simulated(self) -> bool:
        return is_simulated(self.identities)

    @property
    def settling_s(self) -> float:
        """The time constant of the direct path, with which a slot's signal settles at the digitiser."""
        return (self.direct_response_s or self.response_s).value

    def get_estimates(self) -> dict[str, Estimate]:
        """Return every measured or given value that has an uncertainty, by name."""
        return {name: value for name, value in self if isinstance(value, Estimate) and name not in self.unmeasured}

    def format_summary(self) -> dict[str, str]:
        """Return the main values, formatted with their errors, by name."""
        estimates = self.get_estimates()
        return {
            name: f"{estimates[name].value:.6g} ± {estimates[name].error:.2g}"
            for name in _SUMMARY_FIELDS
            if name in estimates
        }

    def __repr__(self) -> str:
        heading = f"{type(self).__name__} of {self.time:%Y-%m-%d %H:%M} UTC" + " [simulated]" * self.simulated
        return "\n".join(
            [heading, *(f"  {name:<14}{value_text}" for name, value_text in self.format_summary().items())]
        )

    __str__ = __repr__

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def check_mode(self, mode: Mode) -> None:
        if mode not in self.modes:
            raise LimitError(_UNSUPPORTED_MODE_MESSAGES[mode])

    def check_tolerances(self, tolerances: Tolerances) -> None:
        """Raise CalibrationError if this calibration was accepted under looser limits than `tolerances`."""
        if looser_keys := tolerances.list_looser_keys(self.tolerance_overrides):
            raise CalibrationError(
                "this calibration was accepted under looser tolerances than the rig file's, in "
                f"{', '.join(looser_keys)}: calibrate the rig again"
            )

    def recorder(self, rig: Rig) -> Recorder:
        recorder = Recorder(rig)
        self.check_tolerances(recorder.tolerances)
        return recorder.knowing(
            probe=self.probe or recorder.setup.probe,
            range_v=self.view_v,
            response_s=self.response_s.value,
            direct_response_s=self.settling_s,
            delay_s=self.delay_s.value,
            latency_s=self.latency_s,
            clock_error=self.clock_error_ppm.value * 1e-6,
        )

    def set_loop_state(self, rig: Rig, is_closed: bool) -> None:
        """Close or open the loop. This has no effect if `rig` has no switch."""
        if "switch" in rig.instruments:
            rig.switch.move_to(self.closed_state if is_closed else get_open_state(self.closed_state))
