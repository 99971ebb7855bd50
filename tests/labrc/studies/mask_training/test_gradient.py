import numpy as np
import pytest

import labrc
from labrc.backends.factory import create_surrogate, use_backend
from labrc.config.experiment import Experiment
from labrc.core.drive import Drive
from labrc.studies.mask_training.batches import BatchSampler
from labrc.studies.mask_training.gradient import compute_gradient, measure_initial_state_dependence
from labrc_sim import Bench
from labrc_sim.physics.adjoint import LoopAdjoint, Tape

pytest.importorskip("optuna")

SMALL_OPTIONS = {"nodes": 24, "train": 600, "validation": 400, "test": 400}


@pytest.mark.parametrize(
    "bench", [Bench(), Bench(highpass_hz=300, saturation_rad=3, amplifier_sign=-1)], ids=["dc", "ac"]
)
@pytest.mark.long
def test_compute_gradient_on_twin_matches_finite_differences_and_states(bench):
    with labrc.open_reservoir(bench=bench) as reservoir:
        surrogate = create_surrogate(reservoir)
        experiment = Experiment.parse(
            "narma10", surrogate, {"kappa": 0.8, "mismatch": 3.3, **SMALL_OPTIONS, "nodes": 100}
        )
        batch = BatchSampler(experiment).draw(np.random.default_rng(0))
        with use_backend(surrogate, experiment.settings), surrogate.disable_noise():
            model = surrogate.build_loop_model()
            states = surrogate.run(batch.inputs)
    drive = Drive.from_inputs(batch.inputs, experiment.settings)
    solver = LoopAdjoint(
        model.build_loop(0.8, 1.65), model.steps_per_slot, model.sample_slots, model.sample_weights, Tape()
    )
    assert np.std(solver.run_forward(drive.compute_rows(0, len(states)).ravel()) - states.ravel()) < 0.002

    def evaluate_gradient(weights=drive.weights, kappa=0.8, phi=1.65, delay_slots=0.0):
        return compute_gradient(model, batch, weights, kappa, phi, delay_slots, Tape(), np.random.default_rng(0))

    gradient_at_start = evaluate_gradient()
    direction = gradient_at_start.weights / np.linalg.norm(gradient_at_start.weights)
    directions = {"weights": (drive.weights, direction), "kappa": (0.8, 1), "phi": (1.65, 1), "delay_slots": (0, 1)}
    for name, (parameter_value, step_direction) in directions.items():
        backward_loss, forward_loss = (
            evaluate_gradient(**{name: parameter_value + step_size * step_direction}).loss
            for step_size in (-0.004, 0.004)
        )
        assert np.sum(getattr(gradient_at_start, name) * step_direction) == pytest.approx(
            (forward_loss - backward_loss) / 0.008, rel=0.05, abs=2e-3
        ), name


def test_initial_state_dependence_bistable_loop_is_large():
    model = labrc.open_reservoir("ideal", nodes=20).build_loop_model()
    inputs, weights = np.random.default_rng(0).uniform(-1, 1, (500, 1)), np.full((2, 20), 0.02)
    assert measure_initial_state_dependence(model, inputs, weights, 0.9, 0.3, Tape()) < 1e-3
    assert measure_initial_state_dependence(model, inputs, weights, 1.3, 0.12, Tape()) > 1
