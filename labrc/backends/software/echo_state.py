"""The backend for echo state networks: r(n) = (1 - leak) r(n - 1) + leak × F(drive(n) + W r(n - 1))."""

from dataclasses import replace
from typing import Any

import numpy as np

from labrc.backends.measurement import Measurement
from labrc.backends.record_store import RecordStore
from labrc.backends.settings import NetworkSettings
from labrc.backends.software.base import SoftwareReservoir
from labrc.core.drive import Drive
from labrc.core.options import SearchRange, SearchSpace
from labrc_sim.networks import rate

_MAX_SIGMOID_SLOPE = 0.25  # The maximum slope of tanh is 1.


class NetworkReservoir(SoftwareReservoir):
    name = "network"
    settings: NetworkSettings

    @property
    def weights(self) -> Any:
        """The recurrent weights W, as a SciPy sparse array."""
        return rate.build_sparse_matrix(self._sources, self._weights)

    def get_search_space(self) -> SearchSpace:
        search_space = super().get_search_space()
        radius_range = search_space["spectral_radius"]
        assert isinstance(radius_range, SearchRange)
        if self.settings.mode == "elm" or self.settings.topology == "none":
            del search_space["spectral_radius"]
        elif self.settings.activation == "sigmoid":
            search_space["spectral_radius"] = replace(radius_range, high=radius_range.high / _MAX_SIGMOID_SLOPE)
        return search_space

    def get_search_starts(self) -> list[dict[str, float | str]]:
        return [{"gamma": gamma, "bias_scale": 1.0, "leak": 1.0, "spectral_radius": 0.95} for gamma in (0.05, 0.3)]

    def _apply_settings(self, previous: object) -> None:
        settings = self.settings
        topology = settings.topology if settings.mode == "esn" else "none"
        self._sources, weights = rate.build_links(
            topology, settings.nodes, settings.connections, settings.get_seed("mask")
        )
        self._weights = settings.spectral_radius * weights

    def _measure(self, drive: Drive, store: RecordStore) -> Measurement:
        settings = self.settings
        states = np.empty(drive.shape)
        state = np.zeros(self.settings.nodes)
        advance_kernel = rate.compile_network_kernel(settings.activation, self._sources.shape[1])
        links = (self._sources.ravel(), self._weights.ravel())
        for row_slice, block in drive.iterate_blocks():
            advance_kernel(block, states[row_slice], state, *links, settings.leak, settings.kappa, settings.phi)
            state = states[row_slice.stop - 1]
        return self._add_detection_noise(states)
