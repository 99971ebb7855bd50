"""The settings that all backends share, and those of a delay loop. `labrc.backends.settings` has each backend's own."""

import math
import re
import zlib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from labrc.core.options import (
    CASE_INSENSITIVE,
    ChangeCost,
    OptionGroup,
    OptionMetadata,
    Options,
    SearchChoices,
    SearchRange,
)
from labrc.core.provenance import Provenance
from labrc.core.training_record import TrainingRecord

MAX_NODES = 20_000
MAX_REPEATS = 1000
SEEDED_COMPONENTS = ("mask", "data", "noise")
SEED_OPTIONS = ("seed", *(f"{component}_seed" for component in SEEDED_COMPONENTS))
PAPER_THETA_OVER_RESPONSE = 247.2 / 247 / 0.240

_NUMBER = r"(?:\d+\.?\d*|\.\d+)"
_ANGLE = re.compile(rf"([+-]?)({_NUMBER})?\*?(?:pi|π)(?:/(?=[\d.]*[1-9])({_NUMBER}))?")


def parse_angle(value: Any) -> Any:
    """Return `value` in radians if it is text such as 0.4pi or pi/4, and otherwise unchanged."""
    angle_match = _ANGLE.fullmatch(value.lower().replace(" ", "")) if isinstance(value, str) else None
    if not angle_match:
        return value
    sign, factor, divisor = angle_match.groups()
    return float(sign + (factor or "1")) * math.pi / float(divisor or 1)


def _parse_mask(value: Any) -> Any:
    if isinstance(value, str):
        if not re.fullmatch(r"uniform|binary|([2-9]|[1-9]\d{1,3})-level", value.lower()):
            raise ValueError("it must be uniform, binary, a number of levels such as 6-level, or an array")
        return value.lower()
    mask = np.array(value, dtype=float, order="C")
    if mask.ndim != 2 or mask.shape[1] < 2 or not np.isfinite(mask).all():
        raise ValueError(f"it must be finite numbers shaped (nodes, inputs + 1), and its shape is {mask.shape}")
    mask.flags.writeable = False
    return mask


def compute_mask_checksum(mask: np.ndarray) -> str:
    return f"{zlib.crc32(np.ascontiguousarray(mask).data):08x}"


def _check_training_record(text: str) -> str:
    if text:
        try:
            TrainingRecord.model_validate_json(text)
        except ValidationError:
            raise ValueError("it is damaged, or from a later labrc: copy it again from the tuning's settings") from None
    return text


Gamma = Annotated[
    float,
    Field(ge=0, le=1e6),
    OptionMetadata(
        "Input scale; in volts for a node that is not a modulator. Each task has its own default.",
        OptionGroup.INPUT,
        "rad",
        "γ",
    ),
    SearchRange(0.01, 3, log=True),
]
BiasScale = Annotated[
    float,
    OptionMetadata("Extra scale of the mask's last column, which multiplies a constant 1.", OptionGroup.INPUT),
    SearchRange(0.02, 10, log=True),
]
Kappa = Annotated[
    float,
    Field(gt=0, le=100),
    OptionMetadata("Loop gain. The loop is stable at rest below 1.", OptionGroup.OPERATING_POINT, symbol="κ"),
]
Phi = Annotated[
    float,
    BeforeValidator(parse_angle),
    Field(ge=-1e3, le=1e3),
    OptionMetadata(
        "The modulator's phase, also as text such as 0.4pi. Each task has its own default.",
        OptionGroup.OPERATING_POINT,
        "rad",
        "φ",
        accepts="float | str",
    ),
]
Snr = Annotated[
    float | None,
    Field(ge=-100, le=400),
    OptionMetadata(
        "Signal-to-noise ratio at detection; None (inf as text) disables noise. A virtual bench defaults to its own.",
        OptionGroup.SIMULATION,
        "dB",
        flag="--snr",
        axis="SNR",
        is_hardware=True,
        none_as=math.inf,
    ),
]
_ComponentSeed = Annotated[int | None, Field(ge=0, lt=2**63)]
NoiseSeed = Annotated[
    _ComponentSeed,
    OptionMetadata("Seed of the simulated noise. It overrides seed.", OptionGroup.SIMULATION, is_hardware=True),
]


class Settings(Options):
    """The settings that every backend has."""

    has_instruments: ClassVar[bool] = False

    nodes: Annotated[
        int, Field(ge=1, le=MAX_NODES), OptionMetadata("Virtual nodes, D.", OptionGroup.INPUT, axis="nodes, D")
    ] = 246
    mode: Annotated[
        Literal["esn", "elm"],
        CASE_INSENSITIVE,
        OptionMetadata("An ESN has its loop closed, and an ELM open.", OptionGroup.INPUT),
        ChangeCost.SWITCH,
    ] = "esn"
    gamma: Gamma = 0.3
    bias_scale: BiasScale = 1.0
    mask: Annotated[
        Any,
        BeforeValidator(_parse_mask),
        OptionMetadata(
            "uniform on [-1, 1], binary, N-level, or an array shaped (nodes, inputs + 1); on the command line, a file name.",
            OptionGroup.INPUT,
            accepts="str | ArrayLike",
        ),
        SearchChoices(("uniform", "binary", "6-level")),
    ] = "uniform"
    trained_mask: Annotated[
        str,
        OptionMetadata("From labrc tune: a trained mask's checksum, its task, and any split_seed.", OptionGroup.INPUT),
    ] = ""
    trained_on: Annotated[
        str,
        AfterValidator(_check_training_record),
        OptionMetadata(
            "From labrc tune: a trained mask's rig, and hashes of the rows that it learned, as JSON.", OptionGroup.INPUT
        ),
    ] = ""
    seed: Annotated[
        int,
        Field(ge=0, lt=2**63),
        OptionMetadata("Seed of the mask, a task's data and the simulated noise.", OptionGroup.INPUT),
    ] = 0
    mask_seed: Annotated[
        _ComponentSeed,
        OptionMetadata("Seed of the mask and a network's wiring. It overrides seed.", OptionGroup.INPUT),
    ] = None
    data_seed: Annotated[
        _ComponentSeed, OptionMetadata("Seed of a task's data. It overrides seed.", OptionGroup.INPUT)
    ] = None

    def get_seed(self, component: str) -> int:
        """Return the seed of `component`, which is one of `SEEDED_COMPONENTS`."""
        component_seed = getattr(self, f"{component}_seed", None)
        return self.seed if component_seed is None else component_seed

    @classmethod
    def infer_settings(cls, values: Mapping[str, object]) -> dict[str, object]:
        """Return the settings that the explicit `values` imply."""
        return {}

    def filter_task_defaults(self, task_defaults: Mapping[str, object]) -> Mapping[str, object]:
        """Return the `task_defaults` that apply to this backend. They are the paper's values for its rig."""
        return task_defaults

    def filter_loop_defaults(self, task_defaults: Mapping[str, object]) -> Mapping[str, object]:
        """Return the `task_defaults` for a modulator's closed loop that apply to this backend."""
        return {}

    def get_seeded_components(self) -> set[str]:
        """Return which of "mask" and "noise" depend on their seeds with these settings."""
        has_noise = self.has_instruments or getattr(self, "snr_db", None) is not None or vars(self).get("loop_noise")
        # a network's wiring is random too
        is_mask_random = isinstance(self.mask, str) or not isinstance(self, LoopSettings)
        return {component for component, is_seeded in (("mask", is_mask_random), ("noise", has_noise)) if is_seeded}

    def is_reproducible(self) -> bool:
        """Return whether a reopened bench behaves identically, so that several benches can share a sweep."""
        return False

    @property
    def mask_kind(self) -> str:
        """The mask's source: "random", "trained" or "user"."""
        if isinstance(self.mask, str):
            return "random"
        return "trained" if self.trained_mask.partition(" ")[0] == compute_mask_checksum(self.mask) else "user"

    @property
    def training_record(self) -> TrainingRecord | None:
        """The record of the mask's training, or None if the mask is untrained or has no record."""
        if not self.trained_on or self.mask_kind != "trained":
            return None
        record = TrainingRecord.model_validate_json(self.trained_on)
        return record if record.mask_checksum == compute_mask_checksum(self.mask) else None

    def to_stored(self) -> dict[str, Any]:
        """Return the settings as JSON values for a run file, which stores a user's mask as a separate dataset."""
        unset_seeds = {name for name in SEED_OPTIONS if getattr(self, name, None) is None}
        stored_values = self.model_dump(mode="json", exclude={"mask", *self.get_inapplicable_settings(), *unset_seeds})
        if self.mask_kind != "trained":
            del stored_values["trained_mask"]
        if self.training_record is None:
            del stored_values["trained_on"]
        return stored_values | {"mask": self.mask if isinstance(self.mask, str) else "user"}

    @classmethod
    def from_stored(cls, stored: Mapping[str, object], mask: np.ndarray, provenance: Provenance) -> Self:
        mask_override = {"mask": mask} if stored["mask"] == "user" else {}
        return cls.parse({**stored, **mask_override}, "a stored run")

    def pin_settings(self, mask: np.ndarray, provenance: Provenance) -> Self:
        """Return settings that recreate the same reservoir, even if defaults or files have changed."""
        return self.from_stored(self.to_stored() | {"mask": "user"}, mask, provenance)

    @model_validator(mode="before")
    @classmethod
    def _infer_nodes_from_mask(cls, values: Any) -> Any:
        mask = values.get("mask")
        return {"nodes": len(mask), **values} if np.ndim(mask) == 2 else values

    def get_inapplicable_settings(self) -> dict[str, str]:
        """Return the settings that have no effect with these values, each with the condition that it requires."""
        return {}

    @model_validator(mode="after")
    def _validate_applicability(self) -> Self:
        for name, requirement in self.get_inapplicable_settings().items():
            if name in self.model_fields_set:
                raise ValueError(f"{name} does not apply without {requirement}")
        return self

    @model_validator(mode="after")
    def _validate_mask_shape(self) -> Self:
        if not isinstance(self.mask, str) and len(self.mask) != self.nodes:
            raise ValueError(f"the mask has {len(self.mask)} rows, but nodes = {self.nodes}")
        return self


class LoopSettings(Settings):
    """The settings of a delay loop, real or simulated."""

    kappa: Annotated[Kappa, SearchRange(0.3 * 1.3, 1.3), ChangeCost.LASER] = 0.9
    phi: Annotated[Phi, SearchRange(-0.5, math.pi - 0.5), ChangeCost.BIAS] = 0.4 * math.pi
    mismatch: Annotated[
        float,
        Field(ge=-MAX_NODES, le=10 * MAX_NODES),
        OptionMetadata("An ESN's delay is D + mismatch nodes long. It may be fractional.", OptionGroup.TIMING, "nodes"),
        SearchRange(0.5, MAX_NODES, log=True),
    ] = 1.0
    theta: Annotated[
        float | None,
        Field(ge=1e-12, le=1),
        OptionMetadata(
            "The duration of one node, instead of mismatch. An ELM's default is 4.17 response times.",
            OptionGroup.TIMING,
            "s",
            axis="θ",
        ),
    ] = None
    repeats: Annotated[
        int,
        Field(ge=1, le=MAX_REPEATS),
        OptionMetadata("Number of records to average, each aligned separately.", OptionGroup.RECORDING),
    ] = 1

    @model_validator(mode="after")
    def _validate_timing(self) -> Self:
        if self.theta is not None and self.mismatch != 1:
            raise ValueError("theta and mismatch both set the node duration: give only one")
        if self.nodes + self.mismatch < 1:
            raise ValueError(f"mismatch = {self.mismatch:g} leaves a delay of less than one of the {self.nodes} nodes")
        return self

    def filter_loop_defaults(self, task_defaults: Mapping[str, object]) -> Mapping[str, object]:
        if self.mode != "esn" or "kappa" in self.get_inapplicable_settings():
            return {}
        return {name: value for name, value in task_defaults.items() if name != "mismatch" or self.theta is None}

    def compute_node_time_s(self, delay_s: float, response_s: float) -> float:
        """Return θ, which is `theta` if that is set.

        Otherwise it is τ / (D + mismatch) for an ESN, and the paper's multiple of `response_s` for an ELM.
        """
        if self.theta is not None:
            return self.theta
        return delay_s / (self.nodes + self.mismatch) if self.mode == "esn" else PAPER_THETA_OVER_RESPONSE * response_s
