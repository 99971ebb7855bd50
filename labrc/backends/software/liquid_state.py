"""The backend for liquid state machines."""

import warnings
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from labrc.backends.measurement import Measurement
from labrc.backends.record_store import RecordStore
from labrc.backends.settings import LiquidSettings
from labrc.backends.software.base import SoftwareReservoir
from labrc.core.drive import Drive
from labrc.core.errors import ActivityWarning, InputError
from labrc.core.provenance import Activity, Provenance
from labrc_sim.networks.neurons import NEURONS
from labrc_sim.networks.spiking import SYNAPSE_TIME_CONSTANT_MS, Liquid
from labrc_sim.networks.wiring import add_dynamic_synapses, build_wiring

_SILENT_HZ = 0.5
_SATURATED_HZ = 150.0
_MIN_INPUTS_FOR_WARNING = 20
_MAX_DELAY_BUFFER_SIZE = 1e8  # The buffer of delayed synaptic input has neurons × steps entries.
_WIRING_SETTINGS = ("nodes", "mode", "layers", "reach", "coupling", "synapses", "delay_ms", "seed", "mask_seed")


class LiquidReservoir(SoftwareReservoir):
    name = "liquid"
    settings: LiquidSettings

    weights: np.ndarray  # The weights of the synapses in `wiring`, including changes by `adapt`.
    activity: Activity  # The activity statistics of the last run.
    _is_adapted: bool

    def get_provenance(self) -> Provenance:
        return {"activity": self.activity, "adapted": self._is_adapted}

    def adapt(self, x: ArrayLike) -> None:
        """Apply STDP to the synapses while the inputs `x` play. The wiring's settings cannot change afterwards."""
        self._simulate_liquid(self._build_drive(x), self.weights, is_learning=True)
        self._is_adapted = True

    def _apply_settings(self, previous: LiquidSettings | None) -> None:
        settings = self.settings
        changed_names = [
            name for name in _WIRING_SETTINGS if previous is None or getattr(previous, name) != getattr(settings, name)
        ]
        if changed_names and previous and self._is_adapted:
            raise InputError(
                f"changing {', '.join(changed_names)} would rewire this adapted liquid: give its own, or open another"
            )
        if changed_names:
            coupling = settings.coupling if settings.mode == "esn" else 0.0
            self.wiring = build_wiring(
                settings.nodes, settings.layers, settings.reach, coupling, settings.get_seed("mask"), settings.delay_ms
            )
            if settings.synapses == "dynamic":
                self.wiring = add_dynamic_synapses(self.wiring, settings.get_seed("mask"))
            self.weights = self.wiring.weights.copy()
            self._is_adapted = False
            self.activity = {}

    def _measure(self, drive: Drive, store: RecordStore) -> Measurement:
        settings = self.settings
        weights = self.weights.copy()
        # Train on seeded random inputs, so that a saved model gets the same liquid for any data.
        if settings.stdp:
            rng = np.random.default_rng([settings.get_seed("mask"), 6])
            training_inputs = rng.uniform(-1, 1, (settings.stdp, drive.inputs.shape[1]))
            self._simulate_liquid(Drive(training_inputs, drive.weights), weights, is_learning=True)
        states, liquid = self._simulate_liquid(drive, weights)
        self._update_activity(liquid, states)
        return self._add_detection_noise(states)

    def _simulate_liquid(
        self, drive: Drive, weights: np.ndarray, is_learning: bool = False
    ) -> tuple[np.ndarray, Liquid]:
        settings = self.settings
        wiring = self.wiring
        step_count = max(round(settings.input_ms / (settings.step_ms or NEURONS[settings.neuron].step_ms)), 1)
        delay_steps = wiring.delays_ms.max(initial=0) * step_count / settings.input_ms
        if delay_steps * settings.nodes > _MAX_DELAY_BUFFER_SIZE:
            raise InputError(
                f"{settings.nodes} neurons with delays of {delay_steps:.0f} steps are past the limit of "
                f"{_MAX_DELAY_BUFFER_SIZE:g} for their product: lower delay_ms or nodes, or raise step_ms"
            )
        liquid = Liquid(
            settings.neuron,
            wiring,
            weights,
            settings.input_ms / step_count,
            wiring.weights.max(initial=0) if is_learning else 0.0,
        )
        input_weights = drive.weights.copy()
        input_weights[:-1] *= wiring.layer == 0
        input_weights[-1] += settings.background
        is_spike_coded = settings.coding == "spikes"
        if is_spike_coded:
            cumulative_counts = np.cumsum(
                np.vstack([np.zeros(len(input_weights) - 1), settings.spikes_per_unit * drive.inputs]), axis=0
            )
            # Scale the weights so that the spikes deliver the same charge as the equivalent current.
            spike_weights = input_weights[:-1] * settings.input_ms / SYNAPSE_TIME_CONSTANT_MS / settings.spikes_per_unit
            input_weights[:-1] = 0
        states = np.empty(drive.shape)
        for row_slice, currents in Drive(drive.inputs, input_weights).iterate_blocks():
            spikes = (
                (cumulative_counts[row_slice.start : row_slice.stop + 1], spike_weights) if is_spike_coded else None
            )
            responses = liquid.advance_rows(
                currents, step_count, settings.filter_ms if settings.state == "rates" else 0.0, spikes
            )
            states[row_slice] = responses if settings.state == "rates" else responses > 0
            if liquid.has_diverged:
                raise InputError(f"the {settings.neuron} neurons diverged: lower step_ms or gamma, or scale the inputs")
        return states, liquid

    def _update_activity(self, liquid: Liquid, states: np.ndarray) -> None:
        rates_hz = liquid.compute_rates_hz()
        times_ms, neuron_indices = liquid.get_logged_spikes()
        activity_class = self._classify_activity(float(rates_hz.mean()), states)
        self.activity = {
            "condition": activity_class,
            "mean_rate_hz": float(rates_hz.mean()),
            "silent_share": float(np.mean(rates_hz == 0)),
            "spike_times_ms": times_ms.round(3).tolist(),
            "spike_neurons": neuron_indices.tolist(),
            "inhibitory": np.flatnonzero(self.wiring.is_inhibitory).tolist(),
        }
        if activity_class != "active" and len(states) >= _MIN_INPUTS_FOR_WARNING:
            adjustment_verb = "raise" if activity_class == "silent" else "lower"
            warnings.warn(
                f"the liquid is {activity_class}: {adjustment_verb} gamma, background or coupling",
                ActivityWarning,
                stacklevel=5,
            )

    def _classify_activity(self, mean_rate_hz: float, states: np.ndarray) -> Literal["silent", "active", "saturated"]:
        if mean_rate_hz < _SILENT_HZ:
            return "silent"
        is_pattern_saturated = self.settings.state == "pattern" and states.mean() > 0.95
        return "saturated" if mean_rate_hz > _SATURATED_HZ or is_pattern_saturated else "active"
