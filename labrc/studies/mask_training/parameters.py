"""The trained parameters, their constraints, and their conversion to options."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from labrc.core.drive import Drive
from labrc.core.options import SearchRange, SearchSpace
from labrc.core.settings import LoopSettings, Settings, compute_mask_checksum

# Adam's maximum step sizes
_WEIGHT_RATE = 0.15  # relative to the RMS of the initial weights
_BIAS_RATE_RAD = 0.05
_KAPPA_RATE = 0.005
_PHI_RATE_RAD = 0.005
_MISMATCH_RATE = 0.02

_EXTREME_INPUT_COUNT = 200
_MASK_DECIMALS = 5


@dataclass(frozen=True)
class MaskParameters:
    """A value for each trained parameter: the parameters themselves, their gradient or their step sizes."""

    weights: np.ndarray  # in radians, shaped (inputs + 1, nodes); the last row is the bias
    kappa: float
    phi: float
    mismatch: float

    def to_vector(self) -> np.ndarray:
        """Return the flat form that Adam updates and that checkpoints store."""
        return np.append(self.weights, [self.kappa, self.phi, self.mismatch])

    @classmethod
    def from_vector(cls, parameter_vector: np.ndarray, weight_shape: tuple[int, ...]) -> MaskParameters:
        weights, loop_values = np.split(parameter_vector, [math.prod(weight_shape)])
        return cls(weights.reshape(weight_shape), *loop_values.tolist())


class ParameterSpace:
    """The parameters that training may change, which are those in `search_space`. The others are fixed by `settings`."""

    def __init__(self, settings: Settings, inputs: np.ndarray, search_space: SearchSpace) -> None:
        assert isinstance(settings, LoopSettings)
        self._settings = settings
        self._search_space = search_space
        self._extreme_inputs = _select_extreme_inputs(inputs)
        weights = Drive.from_inputs(inputs, settings).weights
        self.initial = MaskParameters(weights, settings.kappa, settings.phi, settings.mismatch)
        # Adam updates all weights simultaneously, so the updates of many inputs accumulate.
        weight_rates = np.full(weights.shape, _WEIGHT_RATE * weights[:-1].std() / math.sqrt(len(weights) - 1))
        weight_rates[-1] = _BIAS_RATE_RAD
        self.rates = MaskParameters(
            weight_rates,
            kappa=_KAPPA_RATE if "kappa" in search_space else 0,
            phi=_PHI_RATE_RAD if "phi" in search_space else 0,
            mismatch=_MISMATCH_RATE if "mismatch" in search_space else 0,
        ).to_vector()

    def unpack_vector(self, parameter_vector: np.ndarray) -> MaskParameters:
        return MaskParameters.from_vector(parameter_vector, self.initial.weights.shape)

    def build_start_vectors(self, mismatches: tuple[float, ...]) -> list[np.ndarray]:
        """Return the initial vector and a copy for each of `mismatches`, or an empty list if the mismatch is fixed."""
        if "mismatch" not in self._search_space:
            return []
        return [
            replace(self.initial, mismatch=mismatch).to_vector() for mismatch in (self.initial.mismatch, *mismatches)
        ]

    def constrain_vector(self, parameter_vector: np.ndarray, max_drive_rad: float, max_kappa: float) -> np.ndarray:
        """Return a copy of `parameter_vector` that respects the fixed settings, the search ranges and the two limits."""
        parameters = self.unpack_vector(parameter_vector.copy())
        weights = parameters.weights
        if "gamma" not in self._search_space:
            np.clip(weights[:-1], -self._settings.gamma, self._settings.gamma, out=weights[:-1])
        if "bias_scale" not in self._search_space:
            max_bias_rad = abs(self._settings.bias_scale) * self._compute_gamma(weights)
            np.clip(weights[-1], -max_bias_rad, max_bias_rad, out=weights[-1])
        peaks_rad = np.abs(self._extreme_inputs @ weights[:-1] + weights[-1]).max(axis=0)
        weights /= np.maximum(peaks_rad / max_drive_rad, 1)
        kappa = self._clip_to_range("kappa", parameters.kappa)
        if "kappa" in self._search_space:
            kappa = min(kappa, max_kappa)
        mismatch = self._clip_to_range("mismatch", parameters.mismatch)
        return MaskParameters(weights, kappa, parameters.phi, mismatch).to_vector()

    def to_options(self, parameters: MaskParameters) -> Mapping[str, object]:
        """Return the mask, scaled to lie within ±1, and the settings that training may change."""
        weights = parameters.weights
        gamma = self._compute_gamma(weights)
        bias_scale = self._settings.bias_scale
        if "bias_scale" in self._search_space:
            bias_scale = float(np.abs(weights[-1]).max()) / gamma
        mask = weights.T / gamma
        mask[:, -1] /= bias_scale or 1
        mask = mask.round(_MASK_DECIMALS)
        trained_values = {
            "gamma": gamma,
            "bias_scale": bias_scale,
            "kappa": parameters.kappa,
            "phi": parameters.phi,
            "mismatch": parameters.mismatch,
        }
        options = {name: value for name, value in trained_values.items() if name in self._search_space}
        return {**options, "trained_mask": compute_mask_checksum(mask), "mask": mask.tolist()}

    def _clip_to_range(self, name: str, value: float) -> float:
        search_range = self._search_space.get(name)
        return (
            float(np.clip(value, search_range.low, search_range.high))
            if isinstance(search_range, SearchRange)
            else value
        )

    def _compute_gamma(self, weights: np.ndarray) -> float:
        return float(np.abs(weights[:-1]).max()) if "gamma" in self._search_space else self._settings.gamma


def _select_extreme_inputs(inputs: np.ndarray) -> np.ndarray:
    """Return the rows of `inputs` at which a drive is likely to peak."""
    largest_norm_rows = np.argsort(np.square(inputs).sum(axis=1))[-_EXTREME_INPUT_COUNT:]
    column_extreme_rows = np.append(inputs.argmin(axis=0), inputs.argmax(axis=0))[:_EXTREME_INPUT_COUNT]
    return inputs[np.union1d(largest_norm_rows, column_extreme_rows)]
