"""The thresholds that accept or reject a record or a calibration. A rig file's [tolerances] table overrides them.

A constant that only tunes an algorithm, such as a block size or an iteration count, stays beside its code.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from labrc_drivers import InputError, RigFile
from labrc_drivers.errors import format_validation_error


class Stage(Enum):
    """The operation that a tolerance applies to. Each value is a heading in docs/tolerances.md."""

    ALIGNMENT = "Aligning any record"
    CALIBRATION = "Calibrating"
    REFRESH = "Checking a saved calibration"
    RUN = "Accepting a run's records"


@dataclass(frozen=True)
class Declaration:
    """The documentation of one field of `Tolerances`."""

    stage: Stage
    unit: str
    limits: tuple[float, float]  # These are the minimum and the maximum that a rig file may give.
    meaning: str
    basis: str  # `basis` is the reason for the default.


_EMPIRICAL = "Empirical"  # The default was chosen on emulated benches, and has no derivation.


def _declare_field(
    stage: Stage, default: float, unit: str, limits: tuple[float, float], meaning: str, basis: str = _EMPIRICAL
) -> Any:
    field = Field(default, ge=limits[0], le=limits[1], description=meaning)
    field.metadata.append(Declaration(stage, unit, limits, meaning, basis))  # type: ignore[attr-defined]
    return field


class Tolerances(BaseModel):
    """The limits that accept or reject a measurement. A larger `max_` value or a smaller `min_` value accepts more.

    Each field is an optional keyword. docs/tolerances.md gives its unit, limits and basis. A `Recorder` has those of
    its rig file as `recorder.tolerances`.

    Examples
    --------
    >>> Tolerances(max_misfit=0.06).get_overrides()
    {'max_misfit': 0.06}
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, strict=True, defer_build=True)

    max_clock_error_ppm: float = _declare_field(
        Stage.ALIGNMENT,
        default=300.0,
        unit="ppm",
        limits=(10, 600),
        meaning="The difference between the generator's and the digitiser's clock rates. It also sets the search range for "
        "the pilots",
        basis="Three times the difference between two ±50 ppm crystals. The margin is empirical",
    )
    max_clock_drift_ppm: float = _declare_field(
        Stage.ALIGNMENT,
        default=5.0,
        unit="ppm",
        limits=(0.1, 100),
        meaning="The change of the clock error since it was last measured",
    )
    max_pilot_slip_slots: float = _declare_field(
        Stage.ALIGNMENT,
        default=0.25,
        unit="slots",
        limits=(0.01, 0.5),
        meaning="The error of the pilots' spacing, beyond what the clocks explain. More means that samples are missing",
        basis="At half a slot, a state would come from its neighbour. The default is half of that",
    )
    min_pilot_significance: float = _declare_field(
        Stage.ALIGNMENT,
        default=45.0,
        unit="ratio",
        limits=(25, 1e6),
        meaning="The power that a pilot explains, divided by the power that noise would explain",
        basis="Pure noise reaches about 20 at some offset of a search",
    )
    max_open_loop_echo: float = _declare_field(
        Stage.CALIBRATION,
        default=0.15,
        unit="fraction of the direct signal",
        limits=(0.01, 1),
        meaning="An echo in both states of the switch. More is reported as a loop that does not open",
        basis="Empirical: it exceeds a cable's reflection",
    )
    max_missed_bias_points: int = _declare_field(
        Stage.CALIBRATION,
        default=3,
        unit="count",
        limits=(0, 5),
        meaning="The points of the bias sweep, out of 17, at which the pilots are not found",
        basis="Empirical: at a few biases all pilot levels give the same signal",
    )
    max_sweep_phase_wander_rad: float = _declare_field(
        Stage.CALIBRATION,
        default=0.006,
        unit="rad",
        limits=(1e-4, 0.1),
        meaning="The RMS scatter of the phase in a bias sweep. With more, the sweep is repeated once",
    )
    max_sweep_power_wander: float = _declare_field(
        Stage.CALIBRATION,
        default=0.004,
        unit="fraction of the power",
        limits=(1e-4, 0.1),
        meaning="The RMS scatter of the optical power in a bias sweep. With more, the sweep is repeated once",
    )
    min_bias_span_rad: float = _declare_field(
        Stage.CALIBRATION,
        default=1.2,
        unit="rad",
        limits=(0.5, 10),
        meaning="The phase range that the bias sweep covers",
        basis="Empirical: it is about three quarters of Vπ, which is π/2 rad",
    )
    min_bias_sweep_explained: float = _declare_field(
        Stage.CALIBRATION,
        default=0.5,
        unit="fraction of the variance",
        limits=(0.1, 1),
        meaning="The part of the bias sweep that the initial sin² estimate explains",
    )
    max_rf_sweep_residual: float = _declare_field(
        Stage.CALIBRATION,
        default=0.2,
        unit="fraction of the variance",
        limits=(1e-6, 0.9),
        meaning="The part of the generator's sweep that a sin² leaves unexplained, on a rig that lacks an instrument",
    )
    max_fringe_harmonic: float = _declare_field(
        Stage.CALIBRATION,
        default=0.12,
        unit="fraction of the swing",
        limits=(1e-4, 0.5),
        meaning="The largest harmonic by which the fringe deviates from a sin²",
    )
    max_fringe_flattening: float = _declare_field(
        Stage.CALIBRATION,
        default=0.005,
        unit="fraction of the swing",
        limits=(1e-4, 0.1),
        meaning="The change of the fringe's shape with the power, which indicates a saturated detector",
    )
    max_power_curvature: float = _declare_field(
        Stage.CALIBRATION,
        default=0.03,
        unit="fraction of the swing",
        limits=(1e-4, 0.3),
        meaning="The quadratic term of the swing against the laser's setpoint",
        basis="Empirical: trimming corrects a slight roll-off of the laser",
    )
    max_chaos_variance: float = _declare_field(
        Stage.CALIBRATION,
        default=0.08,
        unit="fraction of the variance",
        limits=(1e-3, 0.5),
        meaning="The part of the closed loop's signal that differs between repeats. With more, the power is halved. A rig "
        "that lacks an instrument is allowed twice this",
    )
    max_misfit: float = _declare_field(
        Stage.CALIBRATION,
        default=0.04,
        unit="fraction of the swing",
        limits=(1e-5, 0.2),
        meaning="The RMS residual of the rig's fitted model. The residual is added to the error of κ",
    )
    max_gain_disagreement: float = _declare_field(
        Stage.CALIBRATION,
        default=0.04,
        unit="fraction of κ",
        limits=(1e-4, 0.2),
        meaning="The difference between the large-signal and the small-signal loop gain",
    )
    min_echo_explained: float = _declare_field(
        Stage.CALIBRATION,
        default=0.6,
        unit="fraction of the power",
        limits=(0.1, 1),
        meaning="The part of the echo that its fit explains, for a node that is not a modulator. With less, the coarse delay "
        "is kept",
    )
    max_wander: float = _declare_field(
        Stage.CALIBRATION,
        default=0.05,
        unit="rad, or fraction of the swing",
        limits=(0, 0.2),
        meaning="The RMS hum or wander that is measured at the operating point and then counts as noise. More is a fault",
    )
    max_refresh_drift: float = _declare_field(
        Stage.REFRESH,
        default=0.25,
        unit="fraction of the saved value",
        limits=(1e-3, 0.5),
        meaning="The change of the optical power or the loop's gain. With more, the rig is recalibrated",
    )
    max_refresh_misfit_excess: float = _declare_field(
        Stage.REFRESH,
        default=0.003,
        unit="fraction of the swing",
        limits=(0, 0.05),
        meaning="The model's residual above twice the saved misfit. With more, the rig is recalibrated",
    )
    max_refresh_dark_change: float = _declare_field(
        Stage.REFRESH,
        default=0.02,
        unit="fraction of the swing",
        limits=(1e-3, 0.2),
        meaning="The change of the detector's zero. With more, the rig is recalibrated",
    )
    max_refresh_phase_change_rad: float = _declare_field(
        Stage.REFRESH,
        default=0.008,
        unit="rad",
        limits=(1e-4, 0.1),
        meaning="The phase shift above which a second bias is measured. If the two shifts differ by more, the rig is "
        "recalibrated",
        basis="Empirical: it is below the default of max_phase_error_rad",
    )
    max_refresh_gain_change: float = _declare_field(
        Stage.REFRESH,
        default=0.004,
        unit="fraction of the saved value",
        limits=(0, 0.1),
        meaning="The change of the loop's gain. With more, the new measurement replaces the saved gain",
    )
    max_refresh_noise_change: float = _declare_field(
        Stage.REFRESH,
        default=0.05,
        unit="fraction of the saved value",
        limits=(0, 1),
        meaning="The change of the detector's noise. With more, the noise is measured again in the dark",
    )
    max_phase_error_rad: float = _declare_field(
        Stage.RUN,
        default=0.012,
        unit="rad",
        limits=(0.004, 0.2),
        meaning="The error of φ in a record",
        basis="Empirical. The lower limit is twice the deadband of the trimming",
    )
    max_kappa_error: float = _declare_field(
        Stage.RUN,
        default=0.02,
        unit="fraction of κ",
        limits=(0.006, 0.2),
        meaning="The error of κ in a record, or in either pilot",
        basis="Empirical. The lower limit is twice the deadband of the trimming",
    )
    max_untrimmed_step: float = _declare_field(
        Stage.RUN,
        default=2.0,
        unit="ratio",
        limits=(1, 20),
        meaning="The step between records without trimming, in multiples of max_phase_error_rad and max_kappa_error",
        basis="Two records that are both within tolerance differ by up to twice the tolerance",
    )
    max_manual_error: float = _declare_field(
        Stage.RUN,
        default=0.03,
        unit="rad, or fraction of κ",
        limits=(0.015, 0.3),
        meaning="The error of a manually set φ or κ. With more, the operator is prompted",
        basis="Empirical: it is twice the 0.015 to which the operator is guided",
    )
    max_phase_drift_rad: float = _declare_field(
        Stage.RUN,
        default=0.014,
        unit="rad",
        limits=(1e-3, 0.2),
        meaning="The change of the phase from a record's first pilot to its second",
    )
    max_power_drift: float = _declare_field(
        Stage.RUN,
        default=0.025,
        unit="fraction of the power",
        limits=(1e-3, 0.2),
        meaning="The change of the optical power from a record's first pilot to its second",
    )
    max_level_step: float = _declare_field(
        Stage.RUN,
        default=0.004,
        unit="fraction of the swing",
        limits=(0, 0.5),
        meaning="A step or dropout within a record, in addition to the allowances for noise, hum and model error",
    )
    max_step_sigmas: float = _declare_field(
        Stage.RUN,
        default=7.0,
        unit="standard deviations",
        limits=(4, 20),
        meaning="The noise allowance of max_level_step",
        basis="Gaussian noise exceeds it once in several thousand records of maximum length",
    )
    max_block_step_sigmas: float = _declare_field(
        Stage.RUN,
        default=5.5,
        unit="standard deviations",
        limits=(4, 20),
        meaning="The noise allowance of max_level_step for the mean of 64 slots or more",
        basis="It gives the same false-alarm rate, because there are far fewer long blocks",
    )
    max_fluctuation: float = _declare_field(
        Stage.RUN,
        default=0.04,
        unit="fraction of the swing",
        limits=(0, 0.2),
        meaning="Stationary fluctuation within a record that the calibration does not include",
    )
    max_pilot_residual: float = _declare_field(
        Stage.RUN,
        default=0.05,
        unit="fraction of the pilot's power",
        limits=(1e-3, 0.5),
        meaning="The part of both pilots that the model leaves unexplained, beyond the calibrated noise and misfit",
        basis="A loop that opens or closes changes about 0.5 κ² of that power, so this detects it from κ = 0.3",
    )
    max_loop_gain_change: float = _declare_field(
        Stage.RUN,
        default=0.06,
        unit="fraction of κ",
        limits=(1e-3, 0.5),
        meaning="The change of the feedback gain in both pilots",
    )
    max_loop_change_rad: float = _declare_field(
        Stage.RUN,
        default=0.03,
        unit="rad",
        limits=(1e-3, 0.5),
        meaning="The change of the feedback that is accepted even if it exceeds max_loop_gain_change, as at a low κ or with "
        "the loop open",
    )
    max_small_signal_gain_error: float = _declare_field(
        Stage.RUN,
        default=0.03,
        unit="fraction of κ",
        limits=(1e-3, 0.3),
        meaning="The difference in κ between a probe's small signal and its pilots",
    )
    max_small_signal_phase_error_rad: float = _declare_field(
        Stage.RUN,
        default=0.04,
        unit="rad",
        limits=(1e-3, 0.3),
        meaning="The difference in φ between a probe's small signal and its pilots",
    )
    max_swing_change: float = _declare_field(
        Stage.RUN,
        default=0.03,
        unit="fraction of the swing",
        limits=(1e-3, 0.5),
        meaning="The change of the pilots' amplitude within a record or a run, for a node that is not a modulator",
    )
    min_block_gain: float = _declare_field(
        Stage.RUN,
        default=0.2,
        unit="fraction of the record's mean",
        limits=(0, 0.5),
        meaning="The response to the drive in each block of 256 slots, for a node that is not a modulator. A block below both"
        " this and min_block_variance is a dropout",
    )
    min_block_variance: float = _declare_field(
        Stage.RUN,
        default=0.6,
        unit="fraction of the expected variance",
        limits=(0, 1),
        meaning="The variance of the signal in such a block",
    )

    @classmethod
    def from_rig_file(cls, rig_file: RigFile) -> Self:
        """Return the defaults with the overrides of `rig_file`. Raise InputError for an unknown key or a bad value."""
        try:
            return cls.model_validate(rig_file.tolerances)
        except ValidationError as error:
            source_prefix = f"rig file {rig_file.path}: " if rig_file.path else ""
            problem_text = format_validation_error(error, "tolerances.")
            raise InputError(
                f"{source_prefix}{problem_text}. docs/tolerances.md lists the keys and their limits"
            ) from None

    @classmethod
    def get_declarations(cls) -> dict[str, Declaration]:
        """Return the declaration of each field, by key."""
        return {key: field.metadata[-1] for key, field in cls.model_fields.items()}

    def get_overrides(self) -> dict[str, float]:
        """Return the values that differ from their defaults, by key."""
        return self.model_dump(exclude_defaults=True)

    def list_looser_keys(self, overrides: Mapping[str, float]) -> list[str]:
        """Return the keys in which a calibration that was accepted under `overrides` is looser than these tolerances.

        A key that this release does not have counts as looser. The tolerances of runs accept no calibration, so they
        are ignored.
        """
        declarations = self.get_declarations()
        looser_keys = [key for key in overrides if key not in declarations]
        for key, declaration in declarations.items():
            limit_difference = overrides.get(key, type(self).model_fields[key].default) - getattr(self, key)
            is_looser = limit_difference > 0 if key.startswith("max_") else limit_difference < 0
            if is_looser and declaration.stage is not Stage.RUN:
                looser_keys.append(key)
        return looser_keys

    def format_limits(self, *keys: str) -> str:
        """Return `keys` and their values in parentheses, for the end of a rejection message."""
        return "(" + ", ".join(f"tolerances.{key} = {getattr(self, key):g}" for key in keys) + ")"
