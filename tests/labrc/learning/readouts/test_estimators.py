import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import labrc

ESTIMATOR_OPTIONS = {"nodes": 30, "train": 1000, "validation": 200, "test": 500}


def test_ridge_estimator_as_readout_matches_linear_readout(tmp_path):
    estimator_run = labrc.run_task("memory", "network", readout=Ridge(1e-3), out=tmp_path / "r.h5", **ESTIMATOR_OPTIONS)
    linear_score = labrc.run_task("memory", "network", ridge=1e-3, **ESTIMATOR_OPTIONS).score
    assert estimator_run.score == pytest.approx(linear_score) == labrc.load_run(estimator_run.path).score
    assert labrc.analyze(estimator_run.path, readout="linear", ridge=1e-3).score == pytest.approx(linear_score)
    with pytest.raises(labrc.InputError, match="only a linear readout"):
        labrc.load_model(estimator_run.path)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize(
    ("readout", "max_error_rate"), [("perceptron", 0.5), ("svm", 0.3), ("mlp", 0.1), ("p-delta", 0.3)]
)
def test_named_readout_on_channel_beats_chance(readout, max_error_rate):
    assert labrc.run_task("channel", "network", readout=readout, **ESTIMATOR_OPTIONS).score < max_error_rate


def test_svm_readout_on_file_beats_baseline(cli):
    features = np.random.default_rng(0).normal(size=(200, 2))
    np.savetxt(
        "rings.csv",
        np.column_stack([features, np.hypot(*features.T) > 1.2]),
        delimiter=",",
        header="a,b,label",
        comments="",
    )
    summary = json.loads(
        cli("run", "classify", "--data", "rings.csv", "--rig", "network", "--readout", "svm", "--json")[1]
    )
    assert summary["score"] > 0.9 > summary["baseline"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["perceptron"], "classifier"),
        (["svm", "--ridge", 1], "ridge"),
        (["svm", "--save-model", "m.h5"], "linear"),
        (["tree"], "svm"),
    ],
)
def test_readout_with_invalid_options_is_refused(cli, flags, message):
    assert message in cli("run", "narma10", "--readout", *flags)[0]
