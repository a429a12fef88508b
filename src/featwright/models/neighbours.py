"""Nearest neighbours, saved as the training rows themselves."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from featwright.models.base import (
    Checkpoint,
    Dataset,
    Family,
    Fold,
    Hyperparameters,
    Model,
    Problem,
    as_float32,
    pack_arrays,
    unpack_arrays,
    with_all_classes,
)
from featwright.plan.checks import need

_TIE_BREAK = 1e-6  # the most that is added to a squared distance


class NeighboursModel(Model):
    """Of rows that are equally near, it takes the earlier ones, so the result depends on no batch or thread count."""

    format: ClassVar[str] = "knn.npz"

    def __init__(self, data: Dataset, n_classes: int, n_neighbors: int, weights: str) -> None:
        from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

        self._data, self._n_classes = Dataset(as_float32(data.X), data.y), n_classes
        self._settings = {"n_neighbors": min(n_neighbors, len(data)), "weights": weights}
        offsets = np.sqrt(np.linspace(0, _TIE_BREAK, len(data)))  # an extra coordinate, which is 0 for new rows
        estimator = (KNeighborsClassifier if n_classes else KNeighborsRegressor)(**self._settings, algorithm="brute")
        self._estimator = estimator.fit(np.column_stack([self._data.X, offsets]), data.y)

    def predict(self, X: np.ndarray) -> np.ndarray:
        predict = self._estimator.predict_proba if self._n_classes else self._estimator.predict
        y_pred = predict(np.column_stack([as_float32(X), np.zeros(len(X))]))
        return with_all_classes(y_pred, getattr(self._estimator, "classes_", ()), self._n_classes)

    def to_bytes(self) -> bytes:
        return pack_arrays({"X": self._data.X, "y": self._data.y} | self._settings)

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        """scikit-learn validates the rest."""
        arrays = unpack_arrays(data)
        need(arrays["X"].shape == (*arrays["y"].shape, n_features), "a model doesn't fit its features")
        return cls(Dataset(arrays["X"], arrays["y"]), n_classes, int(arrays["n_neighbors"]), str(arrays["weights"]))


class Neighbours(Family):
    name = "knn"
    title = "nearest neighbours"
    saved_as = NeighboursModel
    features = "linear"
    path = "n_neighbors"
    max_rows = 5_000
    keeps_rows = True

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"weights": "uniform"}

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> NeighboursModel:
        return NeighboursModel(data, problem.classes, **settings)

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        for count in (40, 15, 5):
            model = self.fit(fold.train, problem, {**settings, "n_neighbors": count})
            yield Checkpoint.of({"n_neighbors": count}, model, fold)
