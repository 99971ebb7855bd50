"""Readouts other than the linear one: any scikit-learn estimator, or p-delta."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from labrc.core.extras import import_extra
from labrc.learning.metrics import METRICS
from labrc.learning.training import UnsavedEstimator
from labrc_drivers import InputError


@dataclass(frozen=True)
class EstimatorReadout:
    """A fitted estimator that predicts in the targets' shape. A classifier's labels are row indices of `classes`."""

    estimator: Any
    shape: tuple[int, ...]
    classes: np.ndarray | None = None
    ridge = None

    def predict(self, states: ArrayLike) -> np.ndarray:
        prediction = self.estimator.predict(states)
        return np.reshape(prediction, (-1, *self.shape)) if self.classes is None else self.classes[prediction]


def make_estimator(readout: Any, metric: str) -> Any:
    """Return a new, unfitted estimator. Raise InputError if `readout` does not support `metric`."""
    if isinstance(readout, UnsavedEstimator):
        raise InputError(f"the readout {readout} was not saved: give it again from Python, as readout=")
    has_classes = METRICS[metric].is_rate
    estimator = _create_named_estimator(readout, has_classes) if isinstance(readout, str) else copy.deepcopy(readout)
    if _is_classifier(estimator) and not has_classes:
        raise InputError(f"the readout {readout} is a classifier, and this task has no classes")
    return estimator


def fit_estimator(readout: Any, metric: str, states: np.ndarray, targets: np.ndarray) -> EstimatorReadout:
    estimator = make_estimator(readout, metric)
    classes = None
    shape = targets.shape[1:]
    if _is_classifier(estimator):
        classes, targets = np.unique(targets, axis=0, return_inverse=True)
    elif shape and hasattr(estimator, "__sklearn_tags__") and not estimator.__sklearn_tags__().target_tags.multi_output:
        from sklearn.multioutput import MultiOutputRegressor

        estimator = MultiOutputRegressor(estimator)
    estimator.fit(states, targets)
    return EstimatorReadout(estimator, shape, classes)


def _is_classifier(estimator: Any) -> bool:
    return hasattr(estimator, "__sklearn_tags__") and estimator.__sklearn_tags__().estimator_type == "classifier"


def _create_named_estimator(name: str, has_classes: bool) -> Any:
    if name == "p-delta":
        from labrc.learning.readouts.p_delta import PDelta

        return PDelta()
    import_extra("sklearn", "sklearn")
    from sklearn import compose, linear_model, neural_network, pipeline, preprocessing, svm

    if name == "perceptron":
        model = linear_model.Perceptron(random_state=0)
    elif name == "svm":
        model = svm.SVC() if has_classes else svm.SVR(epsilon=0.02)
    else:
        model = (neural_network.MLPClassifier if has_classes else neural_network.MLPRegressor)(random_state=0)
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), model)
    if _is_classifier(model):
        return model
    return compose.TransformedTargetRegressor(model, transformer=preprocessing.StandardScaler())
