"""The bench file: the true parameters of a simulated rig, which its instruments do not report."""

import hashlib
import math
import tomllib
from collections.abc import Mapping
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from labrc_sim.optics.random_bench import draw_bench_values
from labrc_sim.physics.paper import PAPER_DELAY_S, PAPER_RESPONSE_S
from labrc_sim.physics.response import Response

_DEFAULT_SNR_DB = 24.0
_MAX_RESPONSE_DURATION_RATIO = 500
# RMS state of Eq. 7 at the memory-task settings of Ortín et al., the reference for SNR
_STATE_RMS_RAD = 0.742
_DEFAULT_KAPPA_PER_MW = 0.0675
_DEFAULT_TAP_V_PER_MW = 0.05

_DETECTOR_NOISE_KEYS = ("noise_v", "flicker_v", "shot_noise_v_per_root_mw")
_OTHER_DISTURBANCE_KEYS = ("loop_noise_rad", "intensity_noise", "phase_wander_rad", "power_wander")

Miswiring = Literal[
    "dark_laser_fibre",
    "dark_delay_fibre",
    "switch_stuck_open",
    "switch_stuck_closed",
    "swapped_digitizer_cables",
    "swapped_modulator_cables",
    "unplugged_bias_cable",
]


class BenchError(ValueError):
    """An invalid bench file or bench setting."""


def _compute_noise_v(snr_db: float, volts_per_rad: float) -> float:
    return _STATE_RMS_RAD * volts_per_rad * 10 ** (-snr_db / 20)


def _format_validation_error(error_detail: Mapping[str, Any]) -> str:
    text = (
        "unknown key"
        if error_detail["type"] == "extra_forbidden"
        else error_detail["msg"].removeprefix("Value error, ")
    )
    return f"{'.'.join(map(str, error_detail['loc']))}: {text}" if error_detail["loc"] else text


class Quirks(BaseModel):
    """Instrument behaviours that no manual specifies. A driver must work with either value of each field."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    crlf_replies: bool = False
    laser_reports_on_during_delay: bool = True
    laser_accepts_current_above_limit: bool = True
    laser_refuses_mode_change_while_on: bool = True
    bias_function_change_turns_off: bool = True
    awg_swapped_by_default: bool = False
    awg_volt_spans_table: bool = False
    awg_rests_at_first_point: bool = True
    awg_clips_out_of_range: bool = True
    awg_opc_waits_for_burst: bool = False
    switch_power_on_state: Literal[1, 2] = 1
    rigol_depth_needs_running: bool = True
    rigol_preamble_points_are_stale: bool = False
    tektronix_has_scpi_errors: bool = False
    ni_rounds_rates_up: bool = True
    ni_holds_last_value: bool = True
    ni_needs_even_counts: bool = False
    awg_reports_burst_conflicts: bool = False
    rigol_drops_unpaced_settings: bool = False
    rigol_raw_mode_goes_stale: bool = False
    infiniivision_single_clears_armed: bool = False
    infiniivision_has_two_channels: bool = False
    switch_answers_as_2x2: bool = False
    bias_sense_follows_measure_function: bool = False
    awg_combine_needs_second_output: bool = False

    def invert_fields(self) -> Quirks:
        """Return a copy in which every field has its other value."""
        return Quirks.model_validate(
            {name: not value if isinstance(value, bool) else 3 - value for name, value in self}
        )


_POST_VERSION_1_QUIRKS = tuple(dropwhile(lambda name: name != "ni_needs_even_counts", Quirks.model_fields))
# `Bench.random` draws only the quirks of release 0.2.0, so that a seed keeps its bench and its serial number.
_RANDOM_QUIRKS = tuple(takewhile(lambda name: name != "bias_sense_follows_measure_function", Quirks.model_fields))


class Instruments(BaseModel):
    """The emulated model in each role, by driver name. With "none", the role is operated manually."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    laser: Literal["itc4001", "n7711a", "none"] = "itc4001"
    attenuator: Literal["n776xa", "none"] = "none"
    bias: Literal["gs200", "e3631a", "keithley2400", "keithley2450", "ni", "none"] = "gs200"
    awg: Literal["33522b", "awg5200", "ni"] = "33522b"
    switch: Literal["osw22", "n7731a", "ni", "none"] = "osw22"
    digitizer: Literal["dho814", "ds1000z", "infiniivision", "mso5", "ni"] = "dho814"
    ni_card: Literal["USB-6366", "PXIe-6386"] = "USB-6366"

    @property
    def needs_manual_adjustment(self) -> bool:
        return self.bias == "none" or (self.laser != "itc4001" and self.attenuator == "none")


class InitialEstimates(BaseModel):
    """The [loop] table of a bench's rig file: the user's initial estimates, which may differ from the true values."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    delay_s: float | None = Field(None, gt=0)
    response_s: float | None = Field(None, gt=0)
    v_pi_v: float | None = Field(None, gt=0)
    rf_v_pi_v: float | None = Field(None, gt=0)


# Version 1 of the format had none of these keys. These values reproduce its behaviour.
_VERSION_1_DEFAULTS: dict[str, Any] = {
    "generator": Response(),
    "loop_filter": None,
    "monitor": None,
    "fringe_harmonics": (),
    "mains_hz": 50.0,
    "hum_v": (),
    "flicker_v": 0.0,
    "shot_noise_v_per_root_mw": 0.0,
    "phase_wander_rad": 0.0,
    "power_wander": 0.0,
    "wander_hz": 7.0,
    "adc_nonlinearity": 0.0,
    "loop": InitialEstimates(),
    "transport": "socket",
    "node": "modulator",
    "has_loop": True,
    "hand_power_mw": None,
    "hand_bias_v": 0.0,
}


class Bench(BaseModel):
    """The true parameters of a simulated rig. docs/virtual-bench.md describes each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    version: Literal[1, 2] = 2
    seed: int = Field(0, ge=0)

    node: Literal["modulator", "amplifier"] = "modulator"
    has_loop: bool = True
    hand_power_mw: float | None = Field(None, ge=0, le=1000)
    hand_bias_v: float = 0.0

    laser_threshold_a: float = Field(0.008, ge=0, lt=0.5)
    laser_mw_per_a: float = Field(200.0, ge=40)
    power_drift_per_h: float = Field(0.0, ge=-1, le=1)
    intensity_noise: float = Field(0.0, ge=0, le=0.2)
    power_wander: float = Field(5e-4, ge=0, le=0.1)

    v_pi_v: float = Field(4.6, gt=0)
    rf_v_pi_v: float = Field(3.7, gt=0)
    null_v: float = -1.3
    drift_rad_per_h: float = 0.0
    hysteresis_v: float = Field(0.0, ge=0)
    extinction_db: float | None = Field(None, ge=3)
    rf_polarity: Literal[1, -1] = 1
    load_ohm: float = Field(50.0, gt=0)
    fringe_harmonics: tuple[tuple[Annotated[float, Field(ge=-0.2, le=0.2)], float], ...] = ((0.002, 1.0),)
    phase_wander_rad: float = Field(1e-3, ge=0, le=0.3)
    wander_hz: float = Field(7.0, gt=0, le=1e3)
    generator: Response = Response(poles_s=(5e-9,))

    kappa_per_mw: float = Field(_DEFAULT_KAPPA_PER_MW, ge=0)
    delay_s: float = Field(PAPER_DELAY_S, ge=1e-7, le=0.1)
    response_s: float = Field(PAPER_RESPONSE_S, ge=1e-10, le=4e-3)
    loop_filter: Response | None = None
    closed_state: Literal[1, 2] = 1
    leakage: float = Field(0.0, ge=0, le=1)
    amplifier_sign: Literal[1, -1] = 1
    saturation_rad: float | None = Field(None, gt=0)
    highpass_hz: float = Field(0.0, ge=0, le=1e8)
    loop_noise_rad: float = Field(1e-3, ge=0)

    monitor: Response | None = Response(poles_s=(20e-9,))
    tap_v_per_mw: float = _DEFAULT_TAP_V_PER_MW
    noise_v: float = Field(_compute_noise_v(_DEFAULT_SNR_DB, _DEFAULT_TAP_V_PER_MW / _DEFAULT_KAPPA_PER_MW), ge=0)
    shot_noise_v_per_root_mw: float = Field(0.002, ge=0)
    flicker_v: float = Field(5e-4, ge=0)
    mains_hz: float = Field(50.0, ge=10, le=400)
    hum_v: tuple[float, ...] = Field((1e-3, 2e-4, 4e-4), max_length=20)
    dark_v: float = 0.0
    detector_saturation_mw: float | None = Field(None, gt=0)
    trigger_jitter_s: float = Field(0.0, ge=0, le=3e-6)
    latency_s: float = Field(1.37e-6, ge=0, le=0.1)
    clock_error_ppm: float = Field(3.2, ge=-1000, le=1000)
    adc_bits: int | None = Field(None, ge=4, le=16)
    adc_nonlinearity: float = Field(3e-4, ge=-0.02, le=0.02)

    awg_points: int = Field(16_000_000, ge=128, le=64_000_000)
    transport: Literal["socket", "vxi11"] = "socket"
    link_mb_per_s: float | None = Field(None, gt=0)
    miswiring: Miswiring | None = None

    # These limits and initial estimates are visible to the drivers, through the rig file for this bench.
    max_power_mw: float = Field(20.0, gt=0, le=100)
    bias_limit_v: float = Field(9.0, gt=0, le=25)
    awg_limit_v: float = Field(4.5, gt=0, le=10)
    loop: InitialEstimates = InitialEstimates()

    instruments: Instruments = Instruments()
    quirks: Quirks = Quirks()

    @model_validator(mode="before")
    @classmethod
    def _apply_version_1_defaults(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        if values.get("monitor") == "loop":  # TOML has no None
            values = values | {"monitor": None}
        return _VERSION_1_DEFAULTS | values if values.get("version") == 1 else values

    @model_validator(mode="after")
    def _validate_responses(self) -> Self:
        if self.loop_filter and self.loop_filter.highpass_hz:
            raise ValueError(
                f"loop_filter.highpass_hz={self.loop_filter.highpass_hz:g} is not supported: "
                "set the loop's AC coupling with the top-level highpass_hz"
            )
        for name in ("generator", "loop_filter", "monitor"):
            response = getattr(self, name)
            if response and response.duration_s > _MAX_RESPONSE_DURATION_RATIO * self.response_s:
                raise ValueError(
                    f"{name} settles in {response.duration_s:.3g} s, which exceeds {_MAX_RESPONSE_DURATION_RATIO} times "
                    f"response_s={self.response_s:g}"
                )
        return self

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            return cls.model_validate({"version": 1} | tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except ValidationError as error:
            messages = [_format_validation_error(error_detail) for error_detail in error.errors()]
            raise BenchError(f"bench file {path}: {'; '.join(messages)}") from None
        except (OSError, ValueError) as error:
            raise BenchError(f"cannot read bench file {path}: {error}") from None

    @classmethod
    def random(cls, seed: int, any_time_scale: bool = False) -> Self:
        """Return a bench with a plausible random size for every imperfection, and a random value for every quirk.

        Its τ and T are near those of Ortín et al. With `any_time_scale`, τ is from 200 ns to 50 ms and T from 1 ns to 1
        ms, and the bias source or the generator may have a voltage range smaller than Vπ.
        """
        bench_values = draw_bench_values(seed, any_time_scale, _RANDOM_QUIRKS)
        snr_db = bench_values.pop("snr_db")
        noise_v = _compute_noise_v(snr_db, bench_values["tap_v_per_mw"] / bench_values["kappa_per_mw"])
        return cls.model_validate(bench_values | {"noise_v": noise_v})

    def with_snr(self, snr_db: float | None) -> Self:
        """Return a copy whose SNR per sample is `snr_db` at the memory-task settings of Ortín et al. If `snr_db` is
        None, the copy has no noise, hum or wander.
        """
        if snr_db is None:
            return self.model_copy(
                update=dict.fromkeys(_DETECTOR_NOISE_KEYS + _OTHER_DISTURBANCE_KEYS, 0.0) | {"hum_v": ()}
            )
        noise_v = _compute_noise_v(snr_db, abs(self.tap_v_per_mw) / (self.kappa_per_mw or math.inf))
        noise_scale = noise_v / self.noise_v if self.noise_v else 0.0
        return self.model_copy(
            update={name: noise_scale * getattr(self, name) for name in _DETECTOR_NOISE_KEYS} | {"noise_v": noise_v}
        )

    def to_toml(self) -> str:
        bench_values = self.model_dump(exclude_unset=True, exclude_none=True)
        return tomli_w.dumps({"version": self.version, **bench_values, **({} if self.monitor else {"monitor": "loop"})})

    @property
    def serial(self) -> str:
        """The emulators' serial number, which marks them as emulated and differs between benches."""
        # Keys added after version 1 are excluded while they have no effect, so that version 1 benches keep their serial
        # numbers.
        excluded_keys: dict[str, Any] = {
            name: True for name, value in _VERSION_1_DEFAULTS.items() if getattr(self, name) == value
        }
        excluded_keys["quirks"] = {name for name in _POST_VERSION_1_QUIRKS if not getattr(self.quirks, name)}
        excluded_keys["instruments"] = {"attenuator"} if self.instruments.attenuator == "none" else set()
        return (
            "EMULATED-" + hashlib.sha256(self.model_dump_json(exclude=excluded_keys).encode()).hexdigest()[:8].upper()
        )
