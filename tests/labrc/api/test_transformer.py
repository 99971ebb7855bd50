"""ReservoirTransformer in scikit-learn."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import labrc

NOISE_RNG = np.random.default_rng(0)
FEATURES, LABELS = NOISE_RNG.normal(size=(100, 8)), NOISE_RNG.integers(2, size=100)

INPUTS = np.random.default_rng(0).uniform(-1, 1, (600, 1))


@pytest.mark.filterwarnings("ignore")
def test_transformer_scikit_learn_estimator_checks_pass():
    check_estimator(labrc.ReservoirTransformer(nodes=7, mode="elm"))
    expected_failures = dict.fromkeys(
        ["check_methods_sample_order_invariance", "check_methods_subset_invariance"], "an ESN has memory"
    )
    check_estimator(labrc.ReservoirTransformer(nodes=7), expected_failed_checks=expected_failures)


@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.long
def test_transformer_grid_search_on_memory_target_selects_esn(is_open, request):
    rig = request.getfixturevalue("reservoir") if is_open else "continuous"
    pipeline = clone(make_pipeline(labrc.ReservoirTransformer(rig, nodes=60), Ridge(1e-3)))
    grid_search = GridSearchCV(pipeline, {"reservoirtransformer__mode": ["elm", "esn"]}, cv=TimeSeriesSplit(2))
    grid_search.fit(INPUTS, np.roll(INPUTS[:, 0], 1))
    assert grid_search.best_params_ == {"reservoirtransformer__mode": "esn"} and grid_search.best_score_ > 0.8
    assert not is_open or rig.settings.nodes == 246


@pytest.mark.parametrize("rig", ["ideal", "open", "virtual"])
def test_transformer_with_zero_inputs_scores_at_chance(rig):
    noise = {} if rig == "virtual" else {"snr_db": 20}
    rig = labrc.open_reservoir("ideal", seed=9) if rig == "open" else rig
    pipeline = make_pipeline(labrc.ReservoirTransformer(rig, mode="elm", seed=1, **noise), RidgeClassifier(1e-6))
    zero_inputs = np.zeros((100, 1))
    pipeline.fit(zero_inputs, LABELS)
    if isinstance(rig, labrc.Reservoir):
        rig.run(zero_inputs)  # with its own seed
    assert pipeline.score(zero_inputs, LABELS) < 0.7


def test_transformer_with_same_seed_repeats_noise():
    def transform_twice():
        transformer = labrc.ReservoirTransformer(nodes=5, snr_db=20, seed=3).fit(FEATURES)
        return transformer.transform(FEATURES), transformer.transform(FEATURES)

    first_states, second_states = transform_twice()
    assert not np.allclose(first_states, second_states)
    np.testing.assert_array_equal([first_states, second_states], transform_twice())


def test_transformer_after_reservoir_is_reconfigured_is_unchanged():
    reservoir = labrc.open_reservoir("ideal", nodes=9)
    transformer = labrc.ReservoirTransformer(reservoir).fit(FEATURES)
    initial_states = transformer.transform(FEATURES)
    reservoir.configure(nodes=4, kappa=0.2, seed=7)
    np.testing.assert_array_equal(transformer.transform(FEATURES), initial_states)
    assert (reservoir.settings.nodes, reservoir.settings.kappa) == (4, 0.2)
