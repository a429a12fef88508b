"""Models that scikit-learn's estimators fit as they are: the support vector machine, and the user's own."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from featwright.errors import ParameterError
from featwright.models.base import (
    Dataset,
    Family,
    FeatureKind,
    Hyperparameters,
    Model,
    Problem,
    as_float32,
    with_all_classes,
)
from featwright.models.forests import ForestModel
from featwright.models.neighbours import NeighboursModel
from featwright.models.onnx_graph import OnnxModel

_EXAMPLE_ROWS = 200


@dataclass(frozen=True)
class EstimatorModel(Model):
    """A fitted estimator. It has no format of its own, as nothing is pickled."""

    estimator: Any
    n_classes: int
    examples: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        y_pred = (self.estimator.predict_proba if self.n_classes else self.estimator.predict)(as_float32(X))
        return with_all_classes(y_pred, getattr(self.estimator, "classes_", ()), self.n_classes)

    def for_saving(self) -> Model:
        """ONNX would drop a forest's rules for missing values."""
        from sklearn import ensemble, tree

        forests = ensemble.RandomForestClassifier, ensemble.RandomForestRegressor
        extra_trees = ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor
        if isinstance(self.estimator, (tree.BaseDecisionTree, *forests, *extra_trees)):
            return ForestModel.of(self.estimator, self.n_classes)
        return OnnxModel.of(self.estimator, self.examples, self.n_classes)

    def example_rows(self) -> np.ndarray:
        return self.examples


def _fit(estimator: Any, data: Dataset, problem: Problem) -> EstimatorModel:
    X, y = as_float32(data.X), data.y
    if problem.classes and not hasattr(estimator, "predict_proba"):
        from sklearn.calibration import CalibratedClassifierCV

        # Calibration needs every class in each of its folds, so the rows of a rare one are repeated.
        rows = np.repeat(np.arange(len(y)), np.where(np.bincount(y)[y] < 3, 3, 1))
        estimator, X, y = CalibratedClassifierCV(estimator, cv=3, ensemble=False), X[rows], y[rows]
    estimator.fit(X, y)
    return EstimatorModel(estimator, problem.classes, X[:: len(X) // _EXAMPLE_ROWS + 1].copy())


class SupportVectors(Family):
    name = "svm"
    title = "a support vector machine"
    saved_as = OnnxModel
    features = "linear"
    max_rows = 1_500
    keeps_rows = True

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"C": 1.0, "kernel": "rbf", "gamma": "scale"}

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Model:
        from sklearn.svm import SVC, SVR

        return _fit((SVC if problem.classes else SVR)(**settings), data, problem)


class UserEstimator(Family):
    """The user's own estimator, which is given the target as it is."""

    features: FeatureKind = "linear"
    takes_any_target = False

    def __init__(self, name: str, prototype: Any) -> None:
        if isinstance(prototype, type) or not all(hasattr(prototype, needed) for needed in ("fit", "get_params")):
            raise ParameterError(f"Each of models must be a name or a scikit-learn estimator, not {prototype!r:.80}.")
        self.name = self.title = name
        self.prototype = prototype
        if hasattr(prototype, "__sklearn_tags__") and prototype.__sklearn_tags__().input_tags.allow_nan:
            self.features = "trees"

    def known_settings(self) -> Collection[str]:
        return list(self.prototype.get_params())

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Model:
        from sklearn.base import clone

        unseeded = [k for k, v in self.prototype.get_params().items() if k.endswith("random_state") and v is None]
        estimator = clone(self.prototype).set_params(**dict.fromkeys(unseeded, problem.seed) | dict(settings))
        if _is_plain_knn(estimator):  # ONNX would break ties between neighbours in another way
            return NeighboursModel.of(data, problem.classes, estimator.n_neighbors, estimator.weights)
        return _fit(estimator, data, problem)


def _is_plain_knn(estimator: Any) -> bool:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    return (
        type(estimator) in (KNeighborsClassifier, KNeighborsRegressor)
        and isinstance(estimator.weights, str)
        and (estimator.metric, estimator.p, estimator.metric_params) in [("minkowski", 2, None), ("euclidean", 2, None)]
    )
