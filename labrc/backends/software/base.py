"""The base class of the software backends: seeded random generators and additive detection noise."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from labrc.backends.base import OpenOptions, TunableBackend
from labrc.backends.measurement import Measurement
from labrc.backends.settings import IdealSettings, LiquidSettings, NetworkSettings
from labrc.core.settings import Settings
from labrc_sim.physics.detection import add_noise, compute_noise_std

_TRIAL_STREAM_OFFSET = 2**40


class SoftwareReservoir(TunableBackend):
    settings: IdealSettings | NetworkSettings | LiquidSettings

    def __init__(self, settings: Settings, options: OpenOptions) -> None:
        super().__init__(settings, options)
        self._noise_stream = options.noise_stream
        self._rngs_by_seed: dict[int, np.random.Generator] = {}
        self._apply_settings(None)

    @contextmanager
    def use_trial_noise(self) -> Iterator[None]:
        saved_state = self._rngs_by_seed, self._noise_stream
        self._rngs_by_seed = {}
        self._noise_stream += _TRIAL_STREAM_OFFSET
        try:
            yield
        finally:
            self._rngs_by_seed, self._noise_stream = saved_state

    def _get_rng(self) -> np.random.Generator:
        """Return the cached generator for `noise_seed`. Its state persists, so successive runs draw independent noise."""
        seed = self.settings.get_seed("noise")
        if seed not in self._rngs_by_seed:
            self._rngs_by_seed[seed] = np.random.Generator(np.random.SFC64([seed, 1, self._noise_stream]))
        return self._rngs_by_seed[seed]

    def _add_detection_noise(self, states: np.ndarray, averaged_count: int = 1) -> Measurement:
        """Add the noise of a mean of `averaged_count` repeats to `states`, in place."""
        snr_db = None if self._is_noise_disabled else self.settings.snr_db
        state_noise = 0.0 if snr_db is None else compute_noise_std(states, snr_db) / math.sqrt(averaged_count)
        add_noise(states, state_noise, self._get_rng())
        return Measurement(states, state_noise)
