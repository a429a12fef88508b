"""Any scikit-learn estimator, kept as ONNX: nearest neighbours, support vectors, and the user's own."""

from __future__ import annotations

import json
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from featwright.errors import FileError, ParameterError
from featwright.models.base import (
    Dataset,
    Family,
    FeatureKind,
    Fold,
    Hyperparameters,
    Problem,
    Stage,
    as_float32,
    stage,
)
from featwright.models.vetting import vetted

_LEAST_CHANCE = 1e-4  # an estimator may say 0, which log loss can't forgive
_PROBE_ROWS = 200
_TOLERANCE = 1e-3


def _for_all_classes(said: np.ndarray, known: Collection[int], classes: int) -> np.ndarray:
    if not classes:
        return np.asarray(said, float).reshape(-1)
    chances = np.zeros((len(said), classes))
    chances[:, list(known)] = said
    chances += _LEAST_CHANCE
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Onnx:
    format: ClassVar[str] = "onnx"
    data: bytes
    session: Any
    known: list[int]  # the classes that it was trained on
    classes: int

    def predict(self, X: np.ndarray) -> np.ndarray:
        return _for_all_classes(self.session.run(None, {"X": as_float32(X)})[-1], self.known, self.classes)

    def dump(self) -> bytes:
        return self.data

    def __reduce__(self) -> tuple[Any, ...]:
        """For the way to Spark's executors, which a session can't take."""
        return Onnx.load, (self.data,)

    @classmethod
    def load(cls, data: bytes) -> Self:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
        return cls(data, session, *json.loads(session.get_modelmeta().description))


@dataclass(frozen=True)
class Estimator:
    """As it was fitted. It becomes ONNX when it is saved, if that predicts the same."""

    format: ClassVar[str] = Onnx.format
    fitted: Any
    classes: int
    probe: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        said = (self.fitted.predict_proba if self.classes else self.fitted.predict)(as_float32(X))
        return _for_all_classes(said, getattr(self.fitted, "classes_", ()), self.classes)

    def dump(self) -> bytes:
        import skl2onnx

        try:
            with warnings.catch_warnings(action="ignore"):
                graph = skl2onnx.to_onnx(self.fitted, self.probe, options={"zipmap": False} if self.classes else None)
            graph.doc_string = json.dumps([self.fitted.classes_.tolist() if self.classes else [], self.classes])
            stored = Onnx.load(vetted(self.format, graph.SerializeToString(), self.probe.shape[1], self.classes))
            same = np.isclose(stored.predict(self.probe), self.predict(self.probe), _TOLERANCE, _TOLERANCE)
        except Exception as error:  # the converters raise anything
            raise self._refusal(f"it can't be converted to ONNX ({type(error).__name__})") from error
        if same.mean() < 0.95:  # a tie may be broken another way
            raise self._refusal("as ONNX it would predict something else")
        return stored.data

    def _refusal(self, why: str) -> FileError:
        name = type(self.fitted).__name__
        return FileError(f"A run holds no pickle, and {name} can't be stored: {why}. Train without it to save the run.")

    @classmethod
    def load(cls, data: bytes) -> Any:
        return Onnx.load(data)


class Estimated(Family):
    features: FeatureKind = "linear"

    def estimator(self, y: np.ndarray, problem: Problem, settings: Hyperparameters) -> Any:
        raise NotImplementedError

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> Estimator:
        X, y = as_float32(data.X), data.y
        estimator = self.estimator(y, problem, settings)
        if problem.classes and not hasattr(estimator, "predict_proba"):
            from sklearn.calibration import CalibratedClassifierCV

            # Calibration needs every class in each of its folds, so the rows of a rare one are repeated.
            rows = np.repeat(np.arange(len(y)), np.where(np.bincount(y)[y] < 3, 3, 1))
            estimator, X, y = (CalibratedClassifierCV(estimator, cv=3, ensemble=False), X[rows], y[rows])
        estimator.fit(X, y)
        return Estimator(estimator, problem.classes, X[:: len(X) // _PROBE_ROWS + 1].copy())


class Neighbours(Estimated):
    name = "knn"
    most_rows = 5_000
    title = "nearest neighbours"
    path = "n_neighbors"
    keeps_rows = True

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"weights": "uniform"}

    def estimator(self, y: np.ndarray, problem: Problem, settings: Hyperparameters) -> Any:
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        settings = {**settings, "n_neighbors": min(settings["n_neighbors"], len(y))}
        return (KNeighborsClassifier if problem.classes else KNeighborsRegressor)(**settings, algorithm="brute")

    def stages(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Stage]:
        for count in (40, 15, 5):
            yield stage({"n_neighbors": count}, self.fit(fold.train, problem, {**settings, "n_neighbors": count}), fold)


class SupportVectors(Estimated):
    name = "svm"
    most_rows = 1_500
    title = "a support vector machine"
    keeps_rows = True

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"C": 1.0, "kernel": "rbf", "gamma": "scale"}

    def estimator(self, y: np.ndarray, problem: Problem, settings: Hyperparameters) -> Any:
        from sklearn.svm import SVC, SVR

        return (SVC if problem.classes else SVR)(**settings)


class UserEstimator(Estimated):
    """The user's own estimator, with the target as it is."""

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

    def estimator(self, y: np.ndarray, problem: Problem, settings: Hyperparameters) -> Any:
        from sklearn.base import clone

        unseeded = [k for k, v in self.prototype.get_params().items() if k.endswith("random_state") and v is None]
        return clone(self.prototype).set_params(**dict.fromkeys(unseeded, problem.seed) | dict(settings))
