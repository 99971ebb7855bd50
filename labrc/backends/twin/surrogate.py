"""A backend that simulates an open bench's twin directly, without emulators, within the limits of that rig."""

import math
from dataclasses import replace

import numpy as np

from labrc.backends.base import OpenOptions, TunableBackend
from labrc.backends.bench.nodes import ModulatorNode
from labrc.backends.bench.planning import compute_playable_theta_s, get_operating_point
from labrc.backends.loop_model import LoopModel
from labrc.backends.loop_search_space import compute_kappa_search_range, get_loop_search_starts, narrow_search_space
from labrc.backends.measurement import Measurement
from labrc.backends.record_store import RecordStore
from labrc.backends.settings import BenchSettings
from labrc.backends.twin.builder import build_static_twin
from labrc.backends.twin.fitting import FittedTwin, RecordedStates, SimulationSetup, estimate_unexplained_rms, fit_twin
from labrc.backends.twin.simulation import SlotReader, build_twin_loop
from labrc.core.drive import Drive
from labrc.core.options import SearchSpace
from labrc.core.settings import Settings
from labrc_sim import Loop

_MIN_STEPS_PER_SLOT = 8  # This resolution of the solver is sufficient to rank settings.
_MIN_TRAINING_STEPS_PER_SLOT = 6
_MAX_STEPS_PER_SLOT = 16
_WASHOUT_INPUT_COUNT = 400
_FIT_STATE_COUNT = 120_000
_FINE_MISMATCH_STEP = 0.02
_RESIDUAL_TRIM_PHASE_RAD = 0.0015
_RESIDUAL_TRIM_GAIN = 0.002


class Surrogate(TunableBackend):
    """The fast model of a bench that a search runs on. It plays nothing and changes no output."""

    name = "twin"
    settings: BenchSettings

    def __init__(self, settings: BenchSettings, node: ModulatorNode) -> None:
        super().__init__(settings, OpenOptions(self.name))
        self._node = node
        self._twin = FittedTwin.from_bench(build_static_twin(node.calibration))
        self._unexplained_rms = 0.0

    def get_search_space(self) -> SearchSpace:
        kappa_range = compute_kappa_search_range(*self._node.steering.compute_kappa_range())
        return narrow_search_space(super().get_search_space(), self.settings, *kappa_range)

    def get_search_starts(self) -> list[dict[str, float | str]]:
        return get_loop_search_starts()

    def fit_to_states(self, inputs: np.ndarray, states: np.ndarray) -> None:
        """The residual of the fit is then simulated as noise, so that a trained mask cannot rely on a model error."""
        setup = self._create_setup(_MIN_STEPS_PER_SLOT)
        # Skip the first states, because the bench starts after a pilot and the twin starts from rest.
        washout_count = min(_WASHOUT_INPUT_COUNT, len(inputs) // 3)
        row_count = max(min(_FIT_STATE_COUNT // self.settings.nodes, len(inputs) // 3), 1)
        training_data, validation_data = (
            RecordedStates(
                Drive.from_inputs(inputs[: start_row + row_count], self.settings),
                states[start_row : start_row + row_count],
            )
            for start_row in (washout_count, min(washout_count + row_count, len(inputs) - row_count))
        )
        self._twin = fit_twin(self._twin, setup, training_data, validation_data)
        self._unexplained_rms = estimate_unexplained_rms(self._twin, setup, validation_data)

    def build_loop_model(self) -> LoopModel:
        settings = self.settings
        twin = self._twin
        bench = twin.bench
        node = self._node
        setup = self._create_setup(_MIN_TRAINING_STEPS_PER_SLOT)
        slot_reader = setup.slot_reader
        noise_scale = 1 / math.sqrt(settings.repeats)

        def build_loop(kappa: float, phi: float) -> Loop:
            operating_point = replace(setup.point, kappa=kappa, phi=phi)
            return build_twin_loop(bench, twin.compute_actual_point(operating_point), slot_reader.slot_s)

        perturbed_settings = settings.model_copy(update={"mismatch": settings.mismatch + _FINE_MISMATCH_STEP})
        perturbed_theta_s = compute_playable_theta_s(perturbed_settings, node.recorder)
        return LoopModel(
            build_loop,
            setup.steps_per_slot,
            slot_reader.compute_sample_slots(bench),
            slot_reader.weights[0],
            is_delay_fine=perturbed_theta_s != compute_playable_theta_s(settings, node.recorder),
            max_drive_rad=node.rig.awg.config.max_v / abs(node.steering.compute_drive_v_per_rad()),
            drive_scale=twin.drive_scale,
            state_noise=math.hypot(noise_scale * slot_reader.state_noise, self._unexplained_rms),
            common_noise=noise_scale * abs(node.calibration.state_per_v) * node.calibration.slow_noise_v.value,
            intensity_noise=noise_scale * bench.intensity_noise,
            loop_noise_rad=noise_scale * bench.loop_noise_rad,
            gain_error=math.hypot(noise_scale * bench.power_wander, _RESIDUAL_TRIM_GAIN),
            phase_error_rad=math.hypot(noise_scale * bench.phase_wander_rad, _RESIDUAL_TRIM_PHASE_RAD),
        )

    def _create_setup(self, min_step_count: int) -> SimulationSetup:
        settings = self.settings
        layout = self._node.create_plan(settings).layout
        slot_reader = SlotReader.from_calibration(self._node.calibration, layout, settings.kappa)
        # Use about one step per response time. Rounding to an even count makes it change rarely with the mismatch.
        even_step_count = 2 * round(slot_reader.slot_s / self._twin.calibrated_bench.response_s / 2)
        step_count = min(max(even_step_count, min_step_count), _MAX_STEPS_PER_SLOT)
        return SimulationSetup(get_operating_point(settings), slot_reader, step_count, settings.repeats)

    def _apply_settings(self, previous: object) -> None:
        self._node.check_feasible(self.settings)

    def _restore_settings(self, settings: Settings) -> None:
        """Restore `settings` without a check, because the initial settings of an idle bench may be infeasible."""
        assert isinstance(settings, BenchSettings)
        self.settings = settings

    def _measure(self, drive: Drive, store: RecordStore) -> Measurement:
        settings = self.settings
        setup = self._create_setup(_MIN_STEPS_PER_SLOT)
        self._node.check_drive(drive, settings)
        if self._is_noise_disabled:
            return Measurement(self._twin.simulate_states(drive, setup), state_noise=0.0)
        state_noise = math.hypot(setup.slot_reader.state_noise, self._unexplained_rms)
        setup = replace(setup, slot_reader=replace(setup.slot_reader, state_noise=state_noise))
        rng = np.random.Generator(np.random.SFC64(settings.get_seed("noise")))
        return Measurement(self._twin.simulate_states(drive, setup, rng), state_noise / math.sqrt(settings.repeats))
