"""The liquid state machine's simulator: neurons, delayed exponential-current synapses, short-term plasticity and STDP."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from labrc_sim.networks.neurons import NEURONS, integrate_step, reset_after_spike
from labrc_sim.networks.wiring import Wiring
from labrc_sim.physics.kernels import compile_kernel

SYNAPSE_TIME_CONSTANT_MS = 5.0
STDP_TIME_CONSTANT_MS = 20.0
STDP_POTENTIATION = 0.01  # relative to max_weight
STDP_DEPRESSION = 0.0105
_MIN_CURRENT = -1.0  # inhibition saturates here, which models a reversal potential
_MAX_LOGGED_SPIKES = 3000
_HODGKIN_HUXLEY_INDEX = list(NEURONS).index("hodgkin-huxley")


class _Synapses(NamedTuple):
    outgoing_offsets: np.ndarray  # index of each neuron's first outgoing synapse
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    delays: np.ndarray  # in integration steps
    incoming_offsets: np.ndarray  # index of each neuron's first entry in `incoming`
    incoming: np.ndarray
    is_plastic: np.ndarray  # one flag per source neuron
    dynamics: np.ndarray  # U, 1 / D and 1 / F per synapse, with times in steps; empty for static synapses


class _Activity(NamedTuple):
    variables: np.ndarray  # shaped (4, neurons)
    synaptic_currents: np.ndarray
    input_ring_buffer: np.ndarray  # synaptic input that is scheduled for future steps
    rates: np.ndarray
    traces: np.ndarray  # the STDP spike trace of each neuron
    release_states: np.ndarray  # utilisation u and resources R of each dynamic synapse after its last spike
    last_spike_steps: np.ndarray  # step index of each neuron's last spike
    spike_counts: np.ndarray
    spike_log: np.ndarray  # step index and neuron index of the first _MAX_LOGGED_SPIKES spikes
    counters: np.ndarray  # the number of completed steps and the number of logged spikes


class Liquid:
    """A spiking network that starts in its resting state. Currents are in units of the model's `unit_current`.

    If `max_weight` is nonzero, STDP updates `weights` in place, between 0 and `max_weight`.
    """

    def __init__(
        self, neuron: str, wiring: Wiring, weights: np.ndarray, step_ms: float, max_weight: float = 0.0
    ) -> None:
        neuron_count = len(wiring.layer)
        self._model = NEURONS[neuron]
        self._kernel = _compile_liquid_kernel(list(NEURONS).index(neuron))
        self.step_ms = step_ms
        self._max_weight = max_weight
        delay_steps = np.maximum(np.rint(wiring.delays_ms / step_ms), 1).astype(np.int64)
        incoming_synapses = np.argsort(wiring.targets, kind="stable")
        neuron_indices = np.arange(neuron_count + 1)
        outgoing_offsets = np.searchsorted(wiring.sources, neuron_indices)
        incoming_offsets = np.searchsorted(wiring.targets[incoming_synapses], neuron_indices)
        source_indices = wiring.sources.astype(np.uint32)
        targets = wiring.targets.astype(np.uint32)
        dynamics = np.column_stack([wiring.dynamics[:, 0], step_ms / wiring.dynamics[:, 1:]])
        self._synapses = _Synapses(
            outgoing_offsets,
            source_indices,
            targets,
            weights,
            delay_steps,
            incoming_offsets,
            incoming_synapses,
            ~wiring.is_inhibitory,
            dynamics,
        )
        self._activity = _Activity(
            variables=np.repeat(np.array(self._model.resting_state, dtype=float)[:, None], neuron_count, axis=1),
            synaptic_currents=np.zeros(neuron_count),
            input_ring_buffer=np.zeros((1 << int(delay_steps.max(initial=1)).bit_length(), neuron_count)),
            rates=np.zeros(neuron_count),
            traces=np.zeros(neuron_count),
            release_states=np.tile([0.0, 1.0], (len(dynamics), 1)),
            last_spike_steps=np.zeros(neuron_count, np.int64),
            spike_counts=np.zeros(neuron_count, np.int64),
            spike_log=np.zeros((_MAX_LOGGED_SPIKES, 2), np.int64),
            counters=np.zeros(2, np.int64),
        )

    def advance_rows(
        self,
        currents: np.ndarray,
        steps_per_row: int,
        filter_ms: float = 0.0,
        spikes: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> np.ndarray:
        """Apply each row of `currents` for `steps_per_row` steps, and return the filtered spike trains after each row.

        If `filter_ms` is 0, the result is each neuron's spike count in the row. `spikes` holds the cumulative spike
        counts of the input fibres, shaped (rows + 1, fibres), and their weights, shaped (fibres, neurons).
        """
        output_states = np.empty(currents.shape)
        model = self._model
        input_counts, input_weights = spikes or (np.zeros((len(currents) + 1, 0)), np.zeros((0, currents.shape[1])))
        filter_weights = (
            np.exp(-self.step_ms * np.arange(steps_per_row, -1, -1) / filter_ms)
            if filter_ms
            else np.append(0, np.ones(steps_per_row))
        )
        kernel_constants = tuple(map(float, (self.step_ms, model.threshold, model.unit_current, self._max_weight)))
        self._kernel(
            currents,
            input_counts,
            input_weights,
            filter_weights,
            self._synapses,
            self._activity,
            kernel_constants,
            output_states,
        )
        return output_states

    @property
    def has_diverged(self) -> bool:
        return not np.isfinite(self._activity.variables).all()

    def compute_rates_hz(self) -> np.ndarray:
        return self._activity.spike_counts / (1e-3 * self.step_ms * self._activity.counters[0])

    def get_logged_spikes(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the times in ms and the neuron indices of the logged spikes."""
        spike_steps, neuron_indices = self._activity.spike_log[: self._activity.counters[1]].T
        return (spike_steps + 1) * self.step_ms, neuron_indices


@cache
def _compile_liquid_kernel(model_index: int) -> Any:
    """Return a kernel specialised for `model_index`, so that the loop over neurons has no branch and vectorises."""

    @compile_kernel
    def advance_liquid(
        currents: Any,
        input_counts: Any,
        input_weights: Any,
        filter_weights: Any,
        synapses: Any,
        activity: Any,
        constants: Any,
        out: Any,
    ) -> None:
        step_ms, threshold, unit_current, max_weight = constants
        v = activity.variables[0]
        a = activity.variables[1]
        b = activity.variables[2]
        c = activity.variables[3]
        synaptic_currents = activity.synaptic_currents
        rates = activity.rates
        input_ring_buffer = activity.input_ring_buffer
        counters = activity.counters
        spike_log = activity.spike_log
        outgoing_offsets = synapses.outgoing_offsets
        targets = synapses.targets
        weights = synapses.weights
        delay_steps = synapses.delays
        dynamics = synapses.dynamics
        release_states = activity.release_states
        last_spike_steps = activity.last_spike_steps
        neuron_count = v.size
        steps_per_row = filter_weights.size - 1
        ring_mask = len(input_ring_buffer) - 1
        synaptic_decay = math.exp(-step_ms / SYNAPSE_TIME_CONSTANT_MS)
        has_fired = np.zeros(-(-neuron_count // 8) * 8, np.uint8)
        fired_indices = np.empty(neuron_count + 1, np.int64)
        fired_words = has_fired.view(np.uint64)  # tests eight flags at once, because few neurons fire in a step
        for row_index in range(len(currents)):
            row_currents = currents[row_index]
            rates *= filter_weights[0]
            for row_step in range(steps_per_row):
                step_index = counters[0]
                pending_input = input_ring_buffer[step_index & ring_mask]
                for fibre_index in range(len(input_weights)):
                    initial_count = input_counts[row_index, fibre_index]
                    count_per_step = (
                        input_counts[row_index + 1, fibre_index] - input_counts[row_index, fibre_index]
                    ) / steps_per_row
                    input_spike_count = np.floor(initial_count + count_per_step * (row_step + 1) + 0.499) - np.floor(
                        initial_count + count_per_step * row_step + 0.499
                    )
                    for neuron_index in range(neuron_count if input_spike_count else 0):
                        pending_input[neuron_index] += input_spike_count * input_weights[fibre_index, neuron_index]
                for neuron_index in range(neuron_count):
                    synaptic_currents[neuron_index] = (
                        synaptic_decay * synaptic_currents[neuron_index] + pending_input[neuron_index]
                    )
                    pending_input[neuron_index] = 0
                for neuron_index in range(neuron_count):
                    current = unit_current * max(
                        row_currents[neuron_index] + synaptic_currents[neuron_index], _MIN_CURRENT
                    )
                    previous_v = v[neuron_index]
                    next_state = integrate_step(
                        model_index, previous_v, a[neuron_index], b[neuron_index], c[neuron_index], current, step_ms
                    )
                    v[neuron_index] = next_state[0]
                    a[neuron_index] = next_state[1]
                    if model_index == _HODGKIN_HUXLEY_INDEX:
                        b[neuron_index] = next_state[2]
                        c[neuron_index] = next_state[3]
                    has_fired[neuron_index] = (next_state[0] >= threshold) & (previous_v < threshold)
                fired_count = 0
                for word_index in range(fired_words.size):
                    if fired_words[word_index]:
                        for neuron_index in range(8 * word_index, 8 * word_index + 8):
                            fired_indices[fired_count] = neuron_index
                            fired_count += has_fired[neuron_index]
                for neuron_index in fired_indices[:fired_count]:
                    v[neuron_index], a[neuron_index] = reset_after_spike(model_index, v[neuron_index], a[neuron_index])
                    rates[neuron_index] += filter_weights[row_step + 1]
                    activity.spike_counts[neuron_index] += 1
                    interval_steps = step_index - last_spike_steps[neuron_index]
                    last_spike_steps[neuron_index] = step_index
                    for synapse_index in range(outgoing_offsets[neuron_index], outgoing_offsets[neuron_index + 1]):
                        released_fraction = 1.0
                        if len(dynamics):  # short-term plasticity of Markram et al. (1998)
                            baseline_utilisation = dynamics[synapse_index, 0]
                            resources = 1 - (1 - release_states[synapse_index, 1]) * _compute_decay(
                                interval_steps * dynamics[synapse_index, 1]
                            )
                            utilisation = baseline_utilisation + release_states[synapse_index, 0] * (
                                1 - baseline_utilisation
                            ) * _compute_decay(interval_steps * dynamics[synapse_index, 2])
                            released_fraction = utilisation * resources
                            release_states[synapse_index, 0] = utilisation
                            release_states[synapse_index, 1] = resources - released_fraction
                        input_ring_buffer[
                            (step_index + delay_steps[synapse_index]) & ring_mask, targets[synapse_index]
                        ] += released_fraction * weights[synapse_index]
                    if counters[1] < len(spike_log):
                        spike_log[counters[1], 0] = step_index
                        spike_log[counters[1], 1] = neuron_index
                        counters[1] += 1
                if max_weight:
                    _apply_stdp(synapses, activity.traces, fired_indices[:fired_count], step_ms, max_weight)
                counters[0] += 1
            for neuron_index in range(
                neuron_count
            ):  # flush values below 1e-30 to zero, because denormal arithmetic is slow
                out[row_index, neuron_index] = rates[neuron_index] = rates[neuron_index] * (rates[neuron_index] > 1e-30)
                synaptic_currents[neuron_index] *= abs(synaptic_currents[neuron_index]) > 1e-30

    return advance_liquid


@compile_kernel
def _compute_decay(time_constants: float) -> float:
    """Return exp(-time_constants) in single precision, which is faster and sufficiently accurate."""
    return np.exp(np.float32(-min(time_constants, 50.0)))


@compile_kernel
def _apply_stdp(
    synapses: Any, traces: np.ndarray, fired_indices: np.ndarray, step_ms: float, max_weight: float
) -> None:
    """Apply additive all-pairs STDP to the excitatory synapses, with spikes timed at the neurons (Song et al. 2000)."""
    weights = synapses.weights
    traces *= math.exp(-step_ms / STDP_TIME_CONSTANT_MS)
    for neuron_index in fired_indices:
        if synapses.is_plastic[neuron_index]:
            for synapse_index in range(
                synapses.outgoing_offsets[neuron_index], synapses.outgoing_offsets[neuron_index + 1]
            ):
                weights[synapse_index] = max(
                    weights[synapse_index] - STDP_DEPRESSION * max_weight * traces[synapses.targets[synapse_index]], 0.0
                )
        for synapse_index in synapses.incoming[
            synapses.incoming_offsets[neuron_index] : synapses.incoming_offsets[neuron_index + 1]
        ]:
            source_index = synapses.sources[synapse_index]
            if synapses.is_plastic[source_index]:
                weights[synapse_index] = min(
                    weights[synapse_index] + STDP_POTENTIATION * max_weight * traces[source_index], max_weight
                )
    for neuron_index in fired_indices:
        traces[neuron_index] += 1
