"""Checks that a reservoir is the one on which a model was trained."""

import math
import warnings
from dataclasses import replace

import numpy as np

from labrc.backends.base import Backend
from labrc.backends.calibration_store import load_saved_calibrations
from labrc.backends.factory import use_backend
from labrc.backends.settings import BACKENDS, BenchSettings
from labrc.core.errors import ChangedReservoirError
from labrc.experiment.reference import check_delay, check_replay
from labrc.learning.features import pool_states
from labrc.storage.model_file import ReferenceResponse, StoredModel

# The mean squared change of a replayed prediction may be this multiple of the test MSE, plus this fraction of its
# variance.
_MAX_MSE_RATIO = 3.0
_MAX_VARIANCE_FRACTION = 1e-4
_MAX_NOISE_RATIO = 1.3  # relative to the noise during training
_ROUNDING_TOLERANCE = 1e-9


def is_rig_reproducible(model: StoredModel) -> bool:
    return model.rig in BACKENDS


def add_simulated_reference(model: StoredModel, inputs: np.ndarray) -> StoredModel:
    """Return `model` with a reference for `inputs`, from a recreation of its simulated reservoir."""
    with use_backend(model.rig, model.settings) as original_reservoir:
        states = original_reservoir.run(inputs)
        repeated_states = original_reservoir.run(inputs)
    noise_mse = float(np.mean((_apply_readout(model, states) - _apply_readout(model, repeated_states)) ** 2))
    reference = ReferenceResponse(inputs, states, float(np.std(states - repeated_states)) / math.sqrt(2))
    return replace(model, reference=reference, test_mse=noise_mse)


def _apply_readout(model: StoredModel, states: np.ndarray) -> np.ndarray:
    """Return the readout's output for `states`. A sequence model treats them as one sequence."""
    if model.pooling:
        states = pool_states(states, np.array([[0, len(states)]]), replace(model.pooling, washout_steps=0))
    return model.readout.predict(states)


def check_model_compatibility(model: StoredModel, reservoir: Backend) -> None:
    try:
        if model.reference:
            check_delay(model.delay_s, reservoir)
            first_replay, second_replay = check_replay(model.reference, reservoir)
            _check_noise(model, model.reference, first_replay, second_replay)
            _check_predictions(model, model.reference, (first_replay + second_replay) / 2)
        elif not is_rig_reproducible(model):
            check_delay(_find_saved_delay_s(model, reservoir), reservoir)
    except ChangedReservoirError as error:
        raise ChangedReservoirError(
            f"this is not the reservoir that the model was trained on: {error}. Train it again on this one"
        ) from None


def _check_noise(
    model: StoredModel, reference: ReferenceResponse, first_replay: np.ndarray, second_replay: np.ndarray
) -> None:
    """Raise if the noise has grown enough to dominate the error. The ridge was chosen for the noise during training."""
    noise_rms = float(np.std(first_replay - second_replay)) / math.sqrt(2)
    noise_mse = float(np.mean((_apply_readout(model, first_replay) - _apply_readout(model, second_replay)) ** 2)) / 2
    if noise_rms > _MAX_NOISE_RATIO * reference.noise + _ROUNDING_TOLERANCE and noise_mse > 2 * model.test_mse:
        raise ChangedReservoirError(
            f"the noise in its states has grown from {reference.noise:.2g} to {noise_rms:.2g} RMS, which alone gives "
            f"an error of {math.sqrt(noise_mse):.2g} RMS where the model's was {math.sqrt(model.test_mse):.2g}"
        )


def _check_predictions(model: StoredModel, reference: ReferenceResponse, replayed_states: np.ndarray) -> None:
    """Raise if the predictions have changed. Large weights can amplify a change that is below the states' noise."""
    stored_output = _apply_readout(model, reference.states)
    change_mse = float(np.mean((_apply_readout(model, replayed_states) - stored_output) ** 2))
    if change_mse > _MAX_MSE_RATIO * model.test_mse + _MAX_VARIANCE_FRACTION * float(stored_output.var()):
        raise ChangedReservoirError(
            f"its predictions for a stored input have changed by {math.sqrt(change_mse):.2g} RMS, and its test error was "
            f"{math.sqrt(model.test_mse):.2g}"
        )


def _find_saved_delay_s(model: StoredModel, reservoir: Backend) -> float | None:
    """Return the τ of the saved calibration that is a whole multiple of the model's θ. Version 1 files store only θ."""
    assert isinstance(model.settings, BenchSettings) and model.settings.theta
    for calibration in load_saved_calibrations(reservoir.get_provenance().get("instruments", {})):
        delay_nodes = calibration.delay_s.value / model.settings.theta
        if abs(delay_nodes - round(delay_nodes)) < 1e-9:
            return calibration.delay_s.value
    warnings.warn(
        "this model file has no reference input, so a change of the rig since its training cannot be detected: "
        "apply its run file instead, or train it again",
        stacklevel=6,
    )
    return None
