"""The backends that solve the delay loop's equations directly."""

import math
from dataclasses import replace

import numpy as np

from labrc.backends.loop_model import LoopModel
from labrc.backends.loop_search_space import get_loop_search_starts, narrow_search_space
from labrc.backends.measurement import Measurement
from labrc.backends.record_store import RecordStore
from labrc.backends.settings import ContinuousSettings, IdealSettings
from labrc.backends.software.base import SoftwareReservoir
from labrc.core.drive import Drive
from labrc.core.errors import InputError
from labrc.core.options import SearchSpace
from labrc.core.provenance import Provenance
from labrc_sim.physics.detection import add_noise, quantise_in_place
from labrc_sim.physics.fast_solvers import create_fastest_solver
from labrc_sim.physics.loop import Loop, LoopSolver
from labrc_sim.physics.paper import PAPER_DELAY_S, PAPER_RESPONSE_S
from labrc_sim.physics.response import Response

_MAX_DELAY = 1e6  # The limit applies both in slots and in response times.
_MAX_NODE_TIME = 1e4  # The unit is the response time.


class IdealReservoir(SoftwareReservoir):
    """The discrete map of the delay loop, with an instantaneous response (Eq. 5)."""

    name = "ideal"
    settings: IdealSettings

    def get_provenance(self) -> Provenance:
        return {"theta_s": self.theta_s}

    def get_search_space(self) -> SearchSpace:
        return narrow_search_space(super().get_search_space(), self.settings)

    def get_search_starts(self) -> list[dict[str, float | str]]:
        return get_loop_search_starts()

    def build_loop_model(self) -> LoopModel:
        settings = self.settings
        base_loop = self._base_loop
        repeat_count = settings.repeats
        quantization_rms = settings.kappa / (2**settings.bits - 1) / math.sqrt(12) if settings.bits else 0.0
        return LoopModel(
            lambda kappa, phi: self._add_responses(replace(base_loop, kappa=kappa, phi=phi)),
            steps_per_slot=None,
            sample_slots=np.array([1 - 1e-9]),
            sample_weights=np.ones(1),
            state_noise=quantization_rms,
            relative_state_noise=0.0
            if settings.snr_db is None
            else 10 ** (-settings.snr_db / 20) / math.sqrt(repeat_count),
            loop_noise_rad=settings.loop_noise / math.sqrt(repeat_count),
        )

    def _compute_times_s(self) -> tuple[float, float, float]:
        """Return the node time θ, the delay τ and the response time T."""
        return self.settings.compute_node_time_s(PAPER_DELAY_S, PAPER_RESPONSE_S), PAPER_DELAY_S, 0.0

    def _apply_settings(self, previous: object) -> None:
        settings = self.settings
        is_closed = self.settings.mode == "esn"
        theta_s, delay_s, response_s = self._compute_times_s()
        # In an open loop, the delay sets only the solver's block size.
        delay_slots = round(delay_s / theta_s, 9) if is_closed else 64.0
        if not 1 <= delay_slots <= _MAX_DELAY:
            raise InputError(f"the delay is {delay_slots:.3g} nodes long; it must be from 1 to {_MAX_DELAY:g}")
        if response_s and (theta_s > _MAX_NODE_TIME * response_s or delay_slots * theta_s > _MAX_DELAY * response_s):
            raise InputError(f"a response time of {response_s:g} s is negligible beside θ or τ: use the ideal backend")
        self.theta_s = theta_s
        self._base_loop = Loop(settings.kappa, settings.phi, float(is_closed), delay_slots, response_s / theta_s)
        self._loop = self._add_responses(self._base_loop)

    def _add_responses(self, loop: Loop) -> Loop:
        return loop

    def _measure(self, drive: Drive, store: RecordStore) -> Measurement:
        settings = self.settings
        # If repeats differ only in detection noise, solve once and add the noise of their mean.
        solve_count = settings.repeats if settings.bits or settings.loop_noise else 1
        measurement = self._measure_once(drive, settings.repeats // solve_count)
        states = measurement.states
        for _ in range(solve_count - 1):
            measurement = self._measure_once(drive, 1)
            states += measurement.states
        if solve_count > 1:
            states /= solve_count
        return Measurement(states, measurement.state_noise / math.sqrt(solve_count))

    def _measure_once(self, drive: Drive, averaged_count: int) -> Measurement:
        settings = self.settings
        solver = create_fastest_solver(self._loop)
        loop_noise = 0.0 if self._is_noise_disabled else settings.loop_noise
        states = np.empty(drive.shape)
        for block in drive.fill_blocks(states):
            add_noise(block, loop_noise, self._get_rng())
            solver.compute_states(block.reshape(-1), block.reshape(-1))
        measurement = self._add_detection_noise(states, averaged_count)
        if settings.bits:
            quantise_in_place(states, settings.bits, settings.kappa)
        return measurement


class ContinuousReservoir(IdealReservoir):
    """The delay differential equation (Eq. 7), sampled at the end of each node's slot."""

    name = "continuous"
    settings: ContinuousSettings

    def _compute_times_s(self) -> tuple[float, float, float]:
        settings = self.settings
        return settings.compute_node_time_s(settings.tau, settings.response_time), settings.tau, settings.response_time

    def _add_responses(self, loop: Loop) -> Loop:
        """Return `loop` with its filters.

        With AC coupling, φ is set as on a bench, to keep the equilibrium of Eq. 7.
        """
        settings = self.settings
        if settings.highpass_hz:
            equilibrium_rad = loop.phi + loop.beta * loop.find_steady_state()
            loop = replace(
                loop, phi=equilibrium_rad, coupling_slots=1 / (2 * math.pi * settings.highpass_hz * self.theta_s)
            )
        generator, loop_filter, monitor = map(
            _convert_response, (settings.generator, settings.loop_filter, settings.monitor)
        )
        loop = replace(loop, slot_s=self.theta_s, generator=generator, loop_filter=loop_filter, monitor=monitor)
        if generator or loop_filter or monitor:
            try:
                LoopSolver(loop)
            except ValueError as error:
                raise InputError(str(error)) from None
        return loop


def _convert_response(value: float | Response | None) -> Response | None:
    return Response(poles_s=(value,)) if isinstance(value, float) else value
