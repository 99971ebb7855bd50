"""The fit of a twin's parameters to states that its rig recorded."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from labrc.backends.twin.simulation import SlotReader, simulate_states
from labrc.core.drive import Drive
from labrc_calibration import OperatingPoint
from labrc_calibration.fitting import FitParameter, ParameterValues, fit_parameters
from labrc_sim import Bench

_FIT_PARAMETERS = {
    "kappa": FitParameter(0.0, 2e-3, prior_std=0.02),
    "phi": FitParameter(0.0, 2e-3, prior_std=0.02),
    "gamma": FitParameter(0.0, 2e-3, prior_std=0.02),
    "delay": FitParameter(0.0, 0.02, prior_std=0.3),  # The unit is the response time.
    "response": FitParameter(0.0, 0.02, prior_std=0.2),
    "second harmonic": FitParameter([0.0, 0.0], 1e-3, prior_std=0.004),
}


class RecordedStates(NamedTuple):
    """A drive, and the states that the rig gave for its last `len(states)` inputs."""

    drive: Drive
    states: np.ndarray


@dataclass(frozen=True)
class SimulationSetup:
    """The conditions under which a twin is simulated and fitted."""

    point: OperatingPoint
    slot_reader: SlotReader
    steps_per_slot: int
    repeats: int


@dataclass(frozen=True)
class FittedTwin:
    """The twin of a calibration, with the corrections that match it to the rig at one operating point."""

    calibrated_bench: Bench
    corrections: ParameterValues

    @classmethod
    def from_bench(cls, calibrated_bench: Bench) -> FittedTwin:
        """Return a twin with zero corrections."""
        corrections = {name: np.atleast_1d(parameter.initial) for name, parameter in _FIT_PARAMETERS.items()}
        return cls(calibrated_bench, corrections)

    @property
    def gain(self) -> float:
        """The actual κ divided by the requested κ."""
        return 1 + self.corrections["kappa"].item()

    @property
    def drive_scale(self) -> float:
        return 1 + self.corrections["gamma"].item()

    @property
    def bench(self) -> Bench:
        """`calibrated_bench` with the corrections applied."""
        bench = self.calibrated_bench
        (amplitude, phase_rad), *higher_harmonics = bench.fringe_harmonics
        second_harmonic = amplitude * np.exp(1j * phase_rad) + complex(*self.corrections["second harmonic"])
        field_updates = {
            "kappa_per_mw": bench.kappa_per_mw * self.gain,
            "rf_v_pi_v": bench.rf_v_pi_v / self.drive_scale,
            "delay_s": bench.delay_s + bench.response_s * self.corrections["delay"].item(),
            "response_s": bench.response_s * math.exp(self.corrections["response"].item()),
            "fringe_harmonics": ((float(abs(second_harmonic)), float(np.angle(second_harmonic))), *higher_harmonics),
        }
        return bench.model_copy(update=field_updates)

    def compute_actual_point(self, requested: OperatingPoint) -> OperatingPoint:
        return replace(requested, kappa=self.gain * requested.kappa, phi=requested.phi + self.corrections["phi"].item())

    def simulate_states(
        self, drive: Drive, setup: SimulationSetup, rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """Return the states as the bench would report them. They are noise-free if `rng` is None."""
        drive = replace(drive, weights=drive.weights * self.drive_scale)
        operating_point = self.compute_actual_point(setup.point)
        states = simulate_states(
            self.bench, operating_point, drive, setup.slot_reader, setup.steps_per_slot, rng, setup.repeats
        )
        states /= self.gain
        return states

    def compute_residuals(self, recorded_data: RecordedStates, setup: SimulationSetup) -> np.ndarray:
        predicted_states = self.simulate_states(recorded_data.drive, setup)[-len(recorded_data.states) :]
        return subtract_node_means(recorded_data.states - predicted_states)


def fit_twin(
    twin: FittedTwin, setup: SimulationSetup, training: RecordedStates, validation: RecordedStates
) -> FittedTwin:
    """Fit the corrections to `training`. Return the fit if its error on `validation` is lower, or else `twin`."""

    def compute_training_residuals(corrections: ParameterValues) -> np.ndarray:
        return replace(twin, corrections=corrections).compute_residuals(training, setup)

    fit_result = fit_parameters(compute_training_residuals, _FIT_PARAMETERS, 1e-4, max_iteration_count=3)
    candidate_twins = (twin, replace(twin, corrections=fit_result.values))
    return min(candidate_twins, key=lambda candidate: candidate.compute_residuals(validation, setup).var())


def estimate_unexplained_rms(twin: FittedTwin, setup: SimulationSetup, recorded_data: RecordedStates) -> float:
    """Return the RMS of the residuals of `recorded_data` that exceeds the twin's simulated noise."""
    residuals = twin.compute_residuals(recorded_data, setup)
    noisy_states = twin.simulate_states(recorded_data.drive, setup, np.random.default_rng(0))[
        -len(recorded_data.states) :
    ]
    expected_residuals = twin.compute_residuals(RecordedStates(recorded_data.drive, noisy_states), setup)
    return math.sqrt(max(residuals.var() - expected_residuals.var(), 0))


def subtract_node_means(states: np.ndarray) -> np.ndarray:
    """Return `states` flattened, without each node's mean, which is set by the mask's bias and not by the input."""
    return (states - states.mean(axis=0)).ravel()
