"""Reference responses. Replaying a stored input shows whether a reservoir is unchanged."""

import math

import numpy as np

from labrc.backends.base import Backend
from labrc.backends.observer import Observer
from labrc.core.errors import ChangedReservoirError
from labrc.storage.model_file import ReferenceResponse
from labrc.storage.run import Run

REFERENCE_ROW_COUNT = 64
_MAX_HISTORY_LENGTH = 500  # inputs that precede the reference rows, if those are not the run's first
_SETTLING_ROW_COUNT = 400
_MAX_DELAY_CHANGE = 0.05  # fraction of θ; temperature changes 50 km of fibre by about 0.002 θ per kelvin
_MAX_STATE_CHANGE = 0.1  # fraction of the states' standard deviation
_MAX_STATE_OFFSET = 0.05  # fraction of the states' RMS; trimming leaves an offset common to all nodes
_NOISE_MARGIN = 1.2  # factor on the noise variance


def extract_reference(run: Run) -> ReferenceResponse | None:
    """Return a reference from the first rows of `run`, so that runs of any release have one.

    Return None if it has no record.
    """
    if run.states is not None:
        first_row = 0
        states = run.states
        noise_rms = run.state_noise()
    elif segment_record := next(run.takes(), None):
        first_row = segment_record.first_input
        states = segment_record.states()
        noise_rms = segment_record.compute_state_noise()
    else:
        return None
    # A constant input does not characterise the loop, so constant leading rows are skipped.
    inputs = run.inputs[first_row : first_row + min(len(states), _MAX_HISTORY_LENGTH)]
    constant_rows = int((inputs != inputs[0]).any(axis=1).argmax())
    # A loop with a trained mask may be unstable without input, so its first rows are not repeatable.
    skipped_row_count = max(constant_rows, _SETTLING_ROW_COUNT if run.mask_kind == "trained" else 0)
    stop_row = min(skipped_row_count + REFERENCE_ROW_COUNT, len(states))
    history_inputs = run.inputs[max(first_row - _MAX_HISTORY_LENGTH, 0) : first_row + stop_row]
    return ReferenceResponse(history_inputs.copy(), states[:stop_row][-REFERENCE_ROW_COUNT:].copy(), noise_rms)


def check_replay(reference: ReferenceResponse, reservoir: Backend) -> tuple[np.ndarray, np.ndarray]:
    """Replay `reference` twice on `reservoir` and return both results.

    Raise ChangedReservoirError if they differ from it.
    """
    with reservoir.override_settings(reservoir.settings, Observer()):
        first_replay = reservoir.run(reference.inputs)[-len(reference.states) :]
        second_replay = reservoir.run(reference.inputs)[-len(reference.states) :]
    replayed_states = (first_replay + second_replay) / 2
    replay_noise_variance = float(np.var(first_replay - second_replay)) / 2
    noise_variance = replay_noise_variance / 2 + max(replay_noise_variance, reference.noise**2)
    variance_margin = _NOISE_MARGIN + 5 * math.sqrt(2 / replayed_states.size)
    state_difference = replayed_states - reference.states
    state_std = float(reference.states.std())
    reference_rms = math.sqrt(np.mean(reference.states**2))
    has_changed = (
        state_difference.var() > (_MAX_STATE_CHANGE * state_std) ** 2 + variance_margin * noise_variance + 1e-18
    )
    is_offset = abs(
        state_difference.mean()
    ) > _MAX_STATE_OFFSET * reference_rms + _MAX_STATE_CHANGE * state_std + math.sqrt(noise_variance)
    if has_changed or is_offset:
        raise ChangedReservoirError(
            f"a stored input now gives states that differ by {math.sqrt(np.mean(state_difference**2)):.2g} RMS, where "
            f"noise explains {math.sqrt(noise_variance):.2g}"
        )
    return first_replay, second_replay


def check_delay(delay_s: float | None, reservoir: Backend) -> None:
    """Raise ChangedReservoirError if τ differs from the stored `delay_s`. This is more sensitive than a replay."""
    provenance = reservoir.get_provenance()
    if delay_s is None or "calibration" not in provenance or reservoir.settings.mode != "esn":
        return
    current_delay_s, error_s = provenance["calibration"]["delay_s"]
    # most of τ's error is model misfit, which is the same in every calibration
    response_s = provenance["calibration"]["response_s"][0]
    if abs(current_delay_s - delay_s) > _MAX_DELAY_CHANGE * provenance["theta_s"] + min(6 * error_s, response_s / 4):
        raise ChangedReservoirError(
            f"the loop's delay was {1e6 * delay_s:.3f} µs and is now {1e6 * current_delay_s:.3f} µs"
        )
