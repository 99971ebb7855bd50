"""`refine_twin`: record random inputs on a bench, fit its twin to them, and score the twin on held-out records."""

import math
from dataclasses import dataclass

import numpy as np

from labrc.backends.bench.planning import get_operating_point
from labrc.backends.bench.reservoir import BenchReservoir
from labrc.backends.observer import Observer
from labrc.backends.twin.builder import make_twin
from labrc.backends.twin.fitting import FittedTwin, RecordedStates, SimulationSetup, fit_twin, subtract_node_means
from labrc.backends.twin.simulation import SlotReader, simulate_states
from labrc.core.drive import Drive
from labrc.core.errors import InputError
from labrc.core.reservoir import Reservoir
from labrc_sim import Bench

_STATES_PER_RECORD = 60_000
_MIN_INPUT_COUNT = 60
_MAX_NOISE_VARIANCE_RATIO = 16.0
_MAX_STEPS_PER_SLOT = 24


@dataclass(frozen=True)
class RefinedTwin:
    """The result of `refine_twin`. Each score is a fraction of a held-out record's variance about its node means.

    Attributes
    ----------
    bench
        The twin, as a value for the setting `bench`.
    explained, explained_before
        The fraction that the twin explains, after and before the fit.
    repeatable
        The fraction that a second record reproduces. The rest is noise, so no model can explain more.

    Examples
    --------
    >>> from labrc_sim import Bench
    >>> round(RefinedTwin(Bench(), explained=0.9, explained_before=0.8, repeatable=0.92).share_of_repeatable, 2)
    0.98
    """

    bench: Bench
    explained: float
    explained_before: float
    repeatable: float

    @property
    def share_of_repeatable(self) -> float:
        """`explained / repeatable`, which is near 1 for an accurate twin at any noise level."""
        return self.explained / self.repeatable


def refine_twin(reservoir: Reservoir) -> RefinedTwin:
    """Fit a bench's twin to five short records of random inputs, acquired at the current settings.

    Parameters
    ----------
    reservoir
        An open reservoir with instruments, real or emulated.

    Examples
    --------
    >>> import labrc
    >>> with labrc.open_reservoir("virtual") as reservoir:
    ...     twin = labrc.refine_twin(reservoir)
    >>> twin.share_of_repeatable > 0.98
    True
    """
    if not isinstance(reservoir, BenchReservoir):
        raise InputError(f"the {reservoir.name} backend has no instruments, so it has no twin")
    settings = reservoir.settings
    training_data, repeated_training_data, validation_data, test_data, repeated_test_data = _record_random_inputs(
        reservoir
    )
    initial_twin = FittedTwin.from_bench(make_twin(reservoir.calibration, reservoir.rig))
    slot_reader = SlotReader.from_calibration(reservoir.calibration, reservoir.plan.layout, settings.kappa)
    # The step count is fixed during the fit, so that the states vary smoothly with the response time.
    step_count = min(math.ceil(5 * slot_reader.slot_s / initial_twin.calibrated_bench.response_s), _MAX_STEPS_PER_SLOT)
    setup = SimulationSetup(get_operating_point(settings), slot_reader, step_count, settings.repeats)
    fitted_twin = fit_twin(initial_twin, setup, training_data, validation_data)
    bench = fitted_twin.bench
    noise_ratio = _estimate_noise_ratio(bench, setup, training_data, repeated_training_data)
    test_variance = float(subtract_node_means(test_data.states).var())
    return RefinedTwin(
        bench.model_copy(update={"noise_v": bench.noise_v * noise_ratio}),
        explained=1 - float(fitted_twin.compute_residuals(test_data, setup).var()) / test_variance,
        explained_before=1 - float(initial_twin.compute_residuals(test_data, setup).var()) / test_variance,
        repeatable=1
        - float(subtract_node_means(test_data.states - repeated_test_data.states).var()) / 2 / test_variance,
    )


def _record_random_inputs(reservoir: BenchReservoir) -> list[RecordedStates]:
    """Return five records: the training inputs twice, the validation inputs once, and the test inputs twice."""
    settings = reservoir.settings
    column_count = 1 if isinstance(settings.mask, str) else settings.mask.shape[1] - 1
    shape = (3, max(_STATES_PER_RECORD // settings.nodes, _MIN_INPUT_COUNT), column_count)
    training_data, validation_data, test_data = np.random.default_rng(0).uniform(-1, 1, shape) / math.sqrt(column_count)
    with reservoir.override_settings(settings, Observer()):
        return [
            RecordedStates(Drive.from_inputs(inputs, settings), reservoir.run(inputs))
            for inputs in (training_data, training_data, validation_data, test_data, test_data)
        ]


def _estimate_noise_ratio(bench: Bench, setup: SimulationSetup, first: RecordedStates, second: RecordedStates) -> float:
    """Return the factor on `bench.noise_v` that explains the difference between two records of the same inputs.

    The factor exceeds 1 if the noise that was calibrated without input is too low, as it is for coloured noise.
    """
    rng = np.random.default_rng(0)
    first_simulated, second_simulated = (
        simulate_states(bench, setup.point, first.drive, setup.slot_reader, setup.steps_per_slot, rng, setup.repeats)
        for _ in range(2)
    )
    recorded_variance = _compute_difference_variance(first.states - second.states)
    simulated_variance = _compute_difference_variance(first_simulated - second_simulated)
    excess_variance = (recorded_variance - simulated_variance) * setup.repeats / 2
    variance_ratio = 1 + max(excess_variance, 0) / max(setup.slot_reader.state_noise, 1e-9) ** 2
    return math.sqrt(min(variance_ratio, _MAX_NOISE_VARIANCE_RATIO))


def _compute_difference_variance(states: np.ndarray) -> float:
    """Return the variance estimated from consecutive inputs, which excludes most of the hum and wander."""
    return float(np.diff(states, axis=0).var()) / 2
