import numpy as np
import pytest

import labrc


@pytest.mark.parametrize("settings", [{"rig": "network", "topology": "ring"}, {"rig": "liquid", "stdp": 50}])
def test_software_backend_reopened_from_saved_model_reproduces_score(settings, tmp_path):
    run = labrc.run_task("channel", nodes=40, train=300, validation=50, test=50, out=tmp_path / "r.h5", **settings)
    predictions = labrc.load_model(run.path).predict(run.inputs)
    assert np.mean(predictions[run.problem.test] != run.targets[run.problem.test]) == run.score


@pytest.mark.parametrize("settings", [{}, {"repeats": 4}, {"repeats": 4, "loop_noise": 1e-9}])
def test_measure_with_detection_noise_returns_its_rms(settings):
    inputs = np.random.default_rng(0).uniform(-1, 1, 400)
    measurement = labrc.open_reservoir("ideal", nodes=50, snr_db=30, **settings).measure(inputs)
    noise = measurement.states - labrc.open_reservoir("ideal", nodes=50).run(inputs)
    assert measurement.state_noise == pytest.approx(noise.std(), rel=0.03)
