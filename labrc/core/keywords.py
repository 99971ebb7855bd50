"""The options as keywords, for editors and type checkers. docs/generate.py writes this file."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypedDict

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from labrc_sim import Bench, Response


class Estimator(Protocol):
    def fit(self, states: Any, targets: Any, /) -> Any: ...
    def predict(self, states: Any, /) -> Any: ...


class SettingKeywords(TypedDict, total=False):
    nodes: int
    mode: str
    gamma: float
    bias_scale: float
    mask: str | ArrayLike
    trained_mask: str
    trained_on: str
    seed: int
    mask_seed: int | None
    data_seed: int | None
    kappa: float
    phi: float | str
    power_mw: float | None
    bias_v: float | None
    knobs: dict[str, float] | str
    mismatch: float
    theta: float | None
    tau: float
    response_time: float
    highpass_hz: float
    generator: float | Response | None
    loop_filter: float | Response | None
    monitor: float | Response | None
    repeats: int
    trim: bool
    bench: Bench | str | Path
    snr_db: float | None
    noise_seed: int | None
    bits: int | None
    loop_noise: float
    topology: str
    leak: float
    spectral_radius: float
    connections: int
    activation: str
    neuron: str
    layers: int
    reach: float
    coupling: float
    synapses: str
    delay_ms: float
    background: float
    coding: str
    spikes_per_unit: float
    state: str
    input_ms: float
    filter_ms: float
    step_ms: float | None
    stdp: int


class TableKeywords(TypedDict, total=False):
    separator: str | None
    decimal: str | None
    encoding: str | None
    time_column: str | int | None
    missing: str
    missing_values: str | float | Sequence[str | float]


class TrainingKeywords(TypedDict, total=False):
    ridge: float | str
    readout: str | Estimator


class ExperimentKeywords(SettingKeywords, TrainingKeywords, total=False):
    inputs: int | None
    train: int
    validation: int
    test: int
    discount_chance: bool
    delayed_lag: int
    delayed_weight: float
    horizon: int
    free_run: int
    starts: int
    channel_snr_db: float
    target_delay: int
    time_step: float
    order: int
    separator: str | None
    decimal: str | None
    encoding: str | None
    time_column: str | int | None
    missing: str
    missing_values: str | float | Sequence[str | float]
    data: str | Path | Any
    columns: str | int | Sequence[str | int]
    metric: str | None
    split: Sequence[float] | str | None
    washout: int | None
    targets: str | int | Sequence[str | int]
    form: str
    keep_in_range: bool
    fallback: bool
    folds: int | None
    split_seed: int | None
    scaling: str | None
    group: str | int | None
    test_data: str | Path | Any
    pooling: str
    parts: int
    rest: int | None
