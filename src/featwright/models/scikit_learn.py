"""Models that scikit-learn's estimators fit as they are: the support vector machine, and the user's own."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from featwright.errors import ParameterError
from featwright.models.base import (
    Dataset,
    FeatureKind,
    Hyperparameters,
    Model,
    ModelFamily,
    Problem,
    as_float32,
    with_all_classes,
)
from featwright.models.boosting import feature_names
from featwright.models.ensemble import Member
from featwright.models.forests import forest_model
from featwright.models.lgbm import LightGBMModel
from featwright.models.neighbours import NeighboursModel
from featwright.models.onnx_graph import OnnxModel
from featwright.models.saving import serialise
from featwright.models.scales import UNSCALED
from featwright.models.xgb import XGBoostModel

_EXAMPLE_ROWS = 200
_TRIAL_FEATURES = 5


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
            return forest_model(self.estimator, self.n_classes)
        return OnnxModel.of(self.estimator, self.examples, self.n_classes)

    def example_rows(self) -> np.ndarray:
        return self.examples


def _fit(estimator: Any, data: Dataset, problem: Problem) -> EstimatorModel:
    if problem.classes and not hasattr(estimator, "predict_proba"):
        from sklearn.calibration import CalibratedClassifierCV

        # Calibration needs every class in each of its folds, so the rows of a rare one are repeated.
        data = data.take(np.repeat(np.arange(len(data)), np.where(np.bincount(data.y)[data.y] < 3, 3, 1)))
        estimator = CalibratedClassifierCV(estimator, cv=3, ensemble=False)
    X = as_float32(data.X)
    estimator.fit(X, data.y, **({} if data.weights is None else {_weight_keyword(estimator): data.weights}))
    return EstimatorModel(estimator, problem.classes, X[:: len(X) // _EXAMPLE_ROWS + 1].copy())


def _weight_keyword(estimator: Any) -> str:
    """The keyword of its `fit` for row weights, or "". Those of a pipeline go to its last step."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        return (keyword := _weight_keyword(last)) and f"{name}__{keyword}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else ""


def _fit_booster(estimator: Any, data: Dataset, problem: Problem) -> Model | None:
    """A LightGBM or XGBoost estimator's own booster, as the built-in families give. None for any other estimator."""
    library, names = type(estimator).__module__.partition(".")[0], feature_names(data)
    if library not in ("lightgbm", "xgboost") or (problem.classes and len(np.unique(data.y)) < problem.classes):
        return None
    if library == "lightgbm":
        # LightGBM's number of threads is the whole process's, so fits that run side by side must agree on it.
        estimator.set_params(**{"verbose": -1} | estimator.get_params() | {"n_jobs": problem.threads})
        estimator.fit(data.X, data.y, sample_weight=data.weights, feature_name=names or "auto")
        return _if_readable(LightGBMModel, estimator.booster_, problem)
    if not np.isnan(estimator.missing):  # that value is not part of the booster
        return None
    booster = estimator.fit(as_float32(data.X), data.y, sample_weight=data.weights).get_booster()
    booster.feature_names = names
    return _if_readable(XGBoostModel, booster, problem)


def _if_readable(model: type[LightGBMModel | XGBoostModel], booster: Any, problem: Problem) -> Model | None:
    """A booster of an unusual kind, such as one with linear leaves, has to predict by itself."""
    with contextlib.suppress(ValueError):
        return model.of(booster, problem.classes)
    return None


class SupportVectors(ModelFamily):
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


class UserEstimator(ModelFamily):
    """The user's own estimator, which is given the target as it is."""

    features: FeatureKind = "linear"
    scales_target = False

    def __init__(self, name: str, prototype: Any) -> None:
        if isinstance(prototype, type) or not all(hasattr(prototype, needed) for needed in ("fit", "get_params")):
            raise ParameterError(f"Each of models must be a name or a scikit-learn estimator, not {prototype!r:.80}.")
        self.name = self.title = name
        self.prototype = prototype
        if hasattr(prototype, "__sklearn_tags__") and prototype.__sklearn_tags__().input_tags.allow_nan:
            self.features = "trees"

    def why_not(self, problem: Problem, *, weighted: bool = False, monotone: bool = False) -> str:
        """Its loss is the user's own choice."""
        if weighted and not (_weight_keyword(self.prototype) or _is_plain_knn(self.prototype)):
            return "takes no sample_weight"
        return super().why_not(Problem(problem.classes), monotone=monotone)

    def check_storable(self, problem: Problem) -> None:
        """Raise the FileError that saving would, from a fit on a few random rows. A fit that fails proves nothing."""
        rng, model = np.random.default_rng(0), None
        X = rng.normal(size=(max(_EXAMPLE_ROWS, 10 * problem.classes), _TRIAL_FEATURES))
        ranks = (X[:, 0] + rng.normal(size=len(X))).argsort().argsort()
        y = ranks * problem.classes // len(X) if problem.classes else 1 + ranks / len(X)
        with contextlib.suppress(Exception), warnings.catch_warnings(action="ignore"):
            model = self.fit(Dataset(X, y), problem, {})
        if model is not None:
            serialise(Member(self.name, self.features, model, UNSCALED), _TRIAL_FEATURES, problem.classes)

    def known_settings(self) -> Collection[str]:
        return list(self.prototype.get_params())

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Model:
        from sklearn.base import clone

        unseeded = [k for k, v in self.prototype.get_params().items() if k.endswith("random_state") and v is None]
        estimator = clone(self.prototype).set_params(**dict.fromkeys(unseeded, problem.seed) | dict(settings))
        if _is_plain_knn(estimator):  # ONNX would break ties between neighbours in another way
            return NeighboursModel.of(data, problem.classes, estimator.n_neighbors, estimator.weights)
        return _fit_booster(estimator, data, problem) or _fit(estimator, data, problem)


def _is_plain_knn(estimator: Any) -> bool:
    from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

    return (
        type(estimator) in (KNeighborsClassifier, KNeighborsRegressor)
        and isinstance(estimator.weights, str)
        and (estimator.metric, estimator.p, estimator.metric_params) in [("minkowski", 2, None), ("euclidean", 2, None)]
    )
