"""The settings class of each backend, and the backend registry. `--help` imports this, so it must load quickly."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from labrc.core.errors import InputError
from labrc.core.options import CASE_INSENSITIVE, ChangeCost, OptionGroup, OptionMetadata, SearchRange
from labrc.core.provenance import Provenance
from labrc.core.settings import BiasScale, Gamma, Kappa, LoopSettings, NoiseSeed, Phi, Settings, Snr
from labrc_sim.optics.bench_config import Bench, BenchError
from labrc_sim.physics.paper import PAPER_DELAY_S, PAPER_RESPONSE_S
from labrc_sim.physics.response import Response


def _parse_named_numbers(value: object) -> object:
    if not isinstance(value, str):
        return value
    pairs = [pair.partition("=") for pair in value.split(",")]
    if not all(separator for _, separator, _ in pairs):
        raise ValueError("it should read NAME=VALUE, with commas between several")
    return {name.strip().lower().replace("-", "_"): number_text for name, _, number_text in pairs}


class BenchSettings(LoopSettings):
    """The settings of a backend with instruments, real or emulated."""

    has_instruments = True

    trim: Annotated[bool, OptionMetadata("Correct drift of κ and φ between records.", OptionGroup.RECORDING)] = True

    node: Annotated[
        Literal["modulator", "other"],
        OptionMetadata(
            "The node type, from the rig file. With other, γ and the states are in volts.",
            OptionGroup.OPERATING_POINT,
            is_implied=True,
        ),
        ChangeCost.REOPENING,
    ] = "modulator"
    power_mw: Annotated[
        float | None,
        Field(ge=0),
        OptionMetadata(
            "The optical power, if the node is not a modulator. Default: half its limit.",
            OptionGroup.OPERATING_POINT,
            "mW",
        ),
        ChangeCost.LASER,
    ] = None
    bias_v: Annotated[
        float | None,
        OptionMetadata("The bias, if the node is not a modulator. Default: 0.", OptionGroup.OPERATING_POINT, "V"),
        ChangeCost.BIAS,
    ] = None
    knobs: Annotated[
        dict[str, float],
        BeforeValidator(_parse_named_numbers),
        OptionMetadata(
            "Values for the rig file's knobs, typed as NAME=VALUE,NAME=VALUE. A sweep varies a knob by its own name.",
            OptionGroup.OPERATING_POINT,
            accepts="dict[str, float] | str",
        ),
    ] = {}  # noqa: RUF012 (pydantic copies it)

    def get_inapplicable_settings(self) -> dict[str, str]:
        if self.node == "other":
            return dict.fromkeys(("kappa", "phi", "trim"), "a modulator as the node: use power_mw and bias_v")
        return dict.fromkeys(("power_mw", "bias_v"), """node = "other" in the rig file: use kappa and phi""")

    def filter_task_defaults(self, task_defaults: Mapping[str, object]) -> Mapping[str, object]:
        return {name: value for name, value in task_defaults.items() if name not in self.get_inapplicable_settings()}

    def copy_with_min_kappa(self, kappa: float) -> Self:
        """Return these settings with κ raised to at least `kappa`, whose warm-up is sufficient for any lower κ."""
        return self.model_copy(update={"kappa": kappa}) if kappa > self.kappa else self

    def to_stored(self) -> dict[str, Any]:
        omitted_defaults = {"node": "modulator", "knobs": {}}
        return {name: value for name, value in super().to_stored().items() if value != omitted_defaults.get(name, ...)}

    def pin_settings(self, mask: np.ndarray, provenance: Provenance) -> Self:
        """Also pin θ to its stored value, so that it does not follow a new measurement of τ."""
        timing_options = {"theta": provenance["theta_s"], "mismatch": 1.0}
        return super().pin_settings(mask, provenance).with_changes(timing_options, "a stored run")


class VirtualSettings(BenchSettings):
    bench: Annotated[
        Bench | Path,
        OptionMetadata(
            "A bench file: the simulator's hidden truth.",
            OptionGroup.SIMULATION,
            accepts="Bench | str | Path",
            is_file=True,
            is_hardware=True,
        ),
        ChangeCost.REOPENING,
    ] = Bench()
    snr_db: Annotated[Snr, ChangeCost.REOPENING] = None
    noise_seed: Annotated[NoiseSeed, ChangeCost.REOPENING] = None

    @classmethod
    def infer_settings(cls, options: Mapping[str, object]) -> dict[str, object]:
        bench = options.get("bench")
        is_generic_node = isinstance(bench, Bench | Path | str) and load_bench(bench).node != "modulator"
        return {"node": "other"} if is_generic_node else {}

    def is_reproducible(self) -> bool:
        """Return False for a bench that drifts or is adjusted manually, because each result depends on its history."""
        bench = self.load_bench_config()
        return not (bench.drift_rad_per_h or bench.power_drift_per_h or bench.instruments.needs_manual_adjustment)

    def load_bench_config(self) -> Bench:
        """Return the bench to emulate. `snr_db` replaces its noise only if it was given explicitly, even as None."""
        bench = load_bench(self.bench)
        return bench.with_snr(self.snr_db) if "snr_db" in self.model_fields_set else bench

    def to_stored(self) -> dict[str, Any]:
        """Omit `bench`, which a run file stores in its provenance."""
        omitted_names = {"bench"} if "snr_db" in self.model_fields_set else {"bench", "snr_db"}
        return {name: value for name, value in super().to_stored().items() if name not in omitted_names}

    @classmethod
    def from_stored(cls, stored: Mapping[str, object], mask: np.ndarray, provenance: Provenance) -> Self:
        return super().from_stored({**stored, "bench": provenance["bench"]}, mask, provenance)


def load_bench(bench: Bench | Path | str) -> Bench:
    try:
        return bench if isinstance(bench, Bench) else Bench.load(bench)
    except BenchError as error:
        raise InputError(str(error)) from None


class IdealSettings(LoopSettings):
    snr_db: Snr = None
    noise_seed: NoiseSeed = None
    bits: Annotated[
        int | None, Field(ge=1, le=32), OptionMetadata("Quantise the states, from 0 to κ.", OptionGroup.SIMULATION)
    ] = None
    loop_noise: Annotated[
        float, Field(ge=0), OptionMetadata("Phase noise inside the loop, for each node.", OptionGroup.SIMULATION, "rad")
    ] = 0.0


def _parse_time_constant(value: object) -> object:
    if not isinstance(value, str | int | float):
        return value
    with suppress(ValueError):
        if 0 < float(value) <= 1:
            return float(value)
    raise ValueError("it should be a time constant in seconds, from 0 to 1, such as 20e-9")


_OptionalResponse = Annotated[float | Response | None, BeforeValidator(_parse_time_constant)]


def _describe_response(location: str) -> OptionMetadata:
    description = f"{location} A time constant or, in Python, any labrc_sim.Response."
    return OptionMetadata(description, OptionGroup.TIMING, "s", accepts="float | Response | None")


class ContinuousSettings(IdealSettings):
    tau: Annotated[float, Field(gt=0), OptionMetadata("The loop's delay.", OptionGroup.TIMING, "s", axis="τ")] = (
        PAPER_DELAY_S
    )
    response_time: Annotated[
        float, Field(gt=0), OptionMetadata("The time constant of the loop's filter.", OptionGroup.TIMING, "s", axis="T")
    ] = PAPER_RESPONSE_S
    highpass_hz: Annotated[
        float, Field(ge=0), OptionMetadata("The corner of the loop's AC coupling.", OptionGroup.TIMING, "Hz")
    ] = 0.0
    generator: Annotated[_OptionalResponse, _describe_response("The response between the drive and the modulator.")] = (
        None
    )
    loop_filter: Annotated[
        _OptionalResponse, _describe_response("The response in the loop, after its first-order filter.")
    ] = None
    monitor: Annotated[
        _OptionalResponse,
        _describe_response("The response between the light and the states. Without it, a state is z."),
    ] = None

    @model_validator(mode="after")
    def _check_loop_coupling(self) -> Self:
        if isinstance(self.loop_filter, Response) and self.loop_filter.highpass_hz:
            raise ValueError("the loop's AC coupling is highpass_hz itself, not that of loop_filter")
        return self


class NetworkSettings(Settings):
    topology: Annotated[
        Literal["random", "ring", "chain", "none"],
        CASE_INSENSITIVE,
        OptionMetadata("The topology of the recurrent weights, W.", OptionGroup.NETWORK),
    ] = "random"
    leak: Annotated[
        float,
        Field(gt=0, le=1),
        OptionMetadata("The leak rate; 1 is no leak.", OptionGroup.NETWORK),
        SearchRange(0.1, 1),
    ] = 1.0
    spectral_radius: Annotated[
        float,
        Field(ge=0, le=100),
        OptionMetadata("The spectral radius of W. In a ring or chain, the weight of each link.", OptionGroup.NETWORK),
        SearchRange(0.1, 1.5),
    ] = 0.9
    connections: Annotated[
        int,
        Field(ge=1, le=1000),
        OptionMetadata("The number of inputs to each node in a random W, with Gaussian weights.", OptionGroup.NETWORK),
    ] = 10
    activation: Annotated[
        Literal["tanh", "sigmoid", "sin2"],
        CASE_INSENSITIVE,
        OptionMetadata("sin2 is κ sin²(u + φ), with kappa and phi.", OptionGroup.NETWORK),
    ] = "tanh"
    kappa: Kappa = 0.9
    phi: Annotated[Phi, SearchRange(0, math.pi)] = 0.4 * math.pi
    snr_db: Snr = None
    noise_seed: NoiseSeed = None

    def get_inapplicable_settings(self) -> dict[str, str]:
        requirements = {}
        if self.activation != "sin2":
            requirements["kappa"] = requirements["phi"] = "activation = sin2"
        if self.topology != "random":
            requirements["connections"] = "topology = random"
        return requirements

    def filter_task_defaults(self, task_defaults: Mapping[str, object]) -> Mapping[str, object]:
        return {name: value for name, value in task_defaults.items() if name not in self.get_inapplicable_settings()}


class LiquidSettings(Settings):
    gamma: Annotated[Gamma, SearchRange(0.3, 15, log=True)] = 5.0
    bias_scale: Annotated[BiasScale, SearchRange(0.02, 1, log=True)] = 0.2
    neuron: Annotated[
        Literal["lif", "izhikevich", "resonate-and-fire", "fitzhugh-nagumo", "morris-lecar", "hodgkin-huxley"],
        CASE_INSENSITIVE,
        OptionMetadata("The neuron's model.", OptionGroup.LIQUID),
    ] = "lif"
    layers: Annotated[
        int,
        Field(ge=1, le=100),
        OptionMetadata(
            "The number of layers. Only the first receives the input, and each feeds itself and the next.",
            OptionGroup.LIQUID,
        ),
    ] = 1
    reach: Annotated[
        float, Field(gt=0, le=3), OptionMetadata("The range of the synapses.", OptionGroup.LIQUID, "grid steps")
    ] = 2.0
    coupling: Annotated[
        float,
        Field(ge=0, le=1000),
        OptionMetadata("The scale of the synapses.", OptionGroup.LIQUID),
        SearchRange(0.1, 4, log=True),
    ] = 1.0
    synapses: Annotated[
        Literal["dynamic", "static"],
        CASE_INSENSITIVE,
        OptionMetadata("Dynamic synapses depress and facilitate.", OptionGroup.LIQUID),
    ] = "dynamic"
    delay_ms: Annotated[
        float,
        Field(gt=0, le=50),
        OptionMetadata("A synapse's delay, for each grid step that it spans.", OptionGroup.LIQUID, "ms"),
    ] = 20.0
    background: Annotated[
        float,
        Field(ge=-100, le=100),
        OptionMetadata("A constant current, added to the drive. Neurons fire from about 1.", OptionGroup.LIQUID),
        SearchRange(0, 2),
    ] = 0.6
    coding: Annotated[
        Literal["current", "spikes"],
        CASE_INSENSITIVE,
        OptionMetadata(
            "With spikes, each input column is a fibre, and a value is its spike count.", OptionGroup.LIQUID
        ),
    ] = "current"
    spikes_per_unit: Annotated[
        float,
        Field(gt=0, le=1000),
        OptionMetadata("Input spikes for a value of 1. Raise it for analogue data.", OptionGroup.LIQUID),
    ] = 1.0
    state: Annotated[
        Literal["rates", "pattern"],
        CASE_INSENSITIVE,
        OptionMetadata("Filtered spikes, or 1 where a neuron fired during the input.", OptionGroup.LIQUID),
    ] = "rates"
    input_ms: Annotated[
        float, Field(ge=0.1, le=1000), OptionMetadata("How long each input is held.", OptionGroup.LIQUID, "ms")
    ] = 20.0
    filter_ms: Annotated[
        float,
        Field(gt=0),
        OptionMetadata("The time constant of the rates.", OptionGroup.LIQUID, "ms"),
        SearchRange(5, 100, log=True),
    ] = 30.0
    step_ms: Annotated[
        float | None,
        Field(ge=0.005, le=1),
        OptionMetadata(
            "The step of the midpoint rule. Default: the neuron's, from 0.025 to 0.25.", OptionGroup.LIQUID, "ms"
        ),
    ] = None
    stdp: Annotated[
        int,
        Field(ge=0, le=10**6),
        OptionMetadata("The number of random inputs for STDP training before each run.", OptionGroup.LIQUID),
    ] = 0
    snr_db: Snr = None
    noise_seed: NoiseSeed = None

    def get_inapplicable_settings(self) -> dict[str, str]:
        requirements = {}
        if self.coding != "spikes":
            requirements["spikes_per_unit"] = "coding = spikes"
        if self.state != "rates":
            requirements["filter_ms"] = "state = rates"
        return requirements

    def filter_task_defaults(self, task_defaults: Mapping[str, object]) -> Mapping[str, object]:
        return {name: value for name, value in task_defaults.items() if name not in ("phi", "gamma")}

    @model_validator(mode="after")
    def _check_layer_count(self) -> Self:
        if self.layers > self.nodes or (self.layers > 1 and self.mode == "elm"):
            raise ValueError(f"{self.layers} layers need at least as many nodes, and mode = esn")
        return self


@dataclass(frozen=True)
class BackendEntry:
    settings: type[Settings]
    implementation: str  # This class is imported only when the backend is opened.


BACKENDS: dict[str, BackendEntry] = {
    "virtual": BackendEntry(VirtualSettings, "labrc.backends.bench.virtual:VirtualReservoir"),
    "continuous": BackendEntry(ContinuousSettings, "labrc.backends.software.delay_loop:ContinuousReservoir"),
    "ideal": BackendEntry(IdealSettings, "labrc.backends.software.delay_loop:IdealReservoir"),
    "network": BackendEntry(NetworkSettings, "labrc.backends.software.echo_state:NetworkReservoir"),
    "liquid": BackendEntry(LiquidSettings, "labrc.backends.software.liquid_state:LiquidReservoir"),
}
RIG_FILE: BackendEntry = BackendEntry(BenchSettings, "labrc.backends.bench.hardware:HardwareReservoir")


def get_stored_settings_class(rig_name: str) -> type[Settings]:
    """Return the settings class for `rig_name` from a run or model file. The rig file need not exist."""
    return BACKENDS.get(rig_name, RIG_FILE).settings
