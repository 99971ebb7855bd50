"""The model of a delay loop that mask training uses, valid near one set of settings."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from labrc_sim.physics.loop import Loop


@dataclass(frozen=True)
class LoopModel:
    build_loop: Callable[[float, float], Loop]  # The arguments are κ and φ.
    steps_per_slot: int | None  # The solver's resolution. None selects its default.
    # A state is a weighted sum of samples at these times, in slots from the start of its slot.
    sample_slots: np.ndarray
    sample_weights: np.ndarray
    is_delay_fine: bool = True  # This is False if the generator can set θ only in coarse steps.
    max_drive_rad: float = math.inf  # The largest phase that the generator can drive.
    drive_scale: float = 1.0  # The actual drive phase divided by the requested one.
    # Each of the remaining fields is an RMS value.
    state_noise: float = 0.0
    relative_state_noise: float = 0.0  # A fraction of the RMS of the states.
    common_noise: float = 0.0  # This noise, such as hum, is equal in all nodes of an input.
    intensity_noise: float = 0.0  # This noise is independent in each slot.
    loop_noise_rad: float = 0.0
    gain_error: float = 0.0  # This error and the next are slow: wander plus the residual of trimming.
    phase_error_rad: float = 0.0
