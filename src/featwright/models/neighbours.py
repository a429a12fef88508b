"""Nearest neighbours, saved as the training rows themselves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from featwright.models.base import (
    Checkpoint,
    Dataset,
    Fold,
    Hyperparameters,
    Model,
    ModelFamily,
    Problem,
    as_float32,
    pack_arrays,
    unpack_arrays,
    with_all_classes,
)
from featwright.plan.checks import need

_COUNTS = (40, 15, 5)  # of neighbours that are tried
_TIE_BREAK = 1e-6  # the most that is added to a squared distance
_BATCH_ROWS = 64  # so that their distances stay in the processor's cache


@dataclass(frozen=True)
class NeighboursModel(Model):
    """Of training rows that are equally near, it takes the earlier ones, whatever else is in the batch."""

    format: ClassVar[str] = "knn.npz"
    data: Dataset
    n_classes: int
    n_neighbors: int
    weights: str  # "uniform" or "distance", as in scikit-learn

    def __post_init__(self) -> None:
        need(self.weights in ("uniform", "distance") and self.n_neighbors > 0, "the settings of knn are not valid")

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.average(X, self.nearest(X))

    def nearest(self, X: np.ndarray) -> np.ndarray:
        """The positions of each row's neighbours, nearest first."""
        rows, count, found = self.data.X, min(self.n_neighbors, len(self.data)), []
        norms = np.einsum("ij,ij->i", rows, rows) + np.linspace(0, _TIE_BREAK, len(rows))
        for batch in np.array_split(_rounded(X), len(X) // _BATCH_ROWS + 1):
            distances = -2 * batch @ rows.T + norms  # squared, less a term that is the same for all training rows
            nearest = distances.argpartition(count - 1)[:, :count]
            found.append(np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(), 1))
        return np.concatenate(found)

    def average(self, X: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        """Predictions from the first `n_neighbors` of each row's neighbours."""
        nearest = nearest[:, : self.n_neighbors]
        weights, y = np.ones(nearest.shape), self.data.y[nearest]
        if self.data.weights is not None:  # as copies: the nearest rows fill the places
            copies = self.data.weights[nearest]
            weights = (self.n_neighbors - copies.cumsum(axis=1) + copies).clip(0, copies)
        if self.weights == "distance":  # an exact match takes all the weight
            X = _rounded(X)
            weights /= np.column_stack([np.linalg.norm(self.data.X[i] - X, axis=1) for i in nearest.T]) + 1e-100
        outcomes = (y == code for code in range(self.n_classes)) if self.n_classes else [y]
        y_pred = np.column_stack([np.average(outcome, 1, weights) for outcome in outcomes])
        return with_all_classes(y_pred, range(self.n_classes), self.n_classes)

    def to_bytes(self) -> bytes:
        arrays = {"X": self.data.X, "y": self.data.y, "n_neighbors": self.n_neighbors, "weights": self.weights}
        return pack_arrays(arrays | ({} if self.data.weights is None else {"row_weights": self.data.weights}))

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        arrays = unpack_arrays(data)
        X, y = arrays["X"].astype(float), arrays["y"].astype(float)
        need(X.shape == (*y.shape, n_features) and X.ndim == 2, "a model doesn't fit its features")
        weights = arrays["row_weights"].astype(float) if "row_weights" in arrays else None
        need(weights is None or (weights.shape == y.shape and bool((weights > 0).all())), "a row has no weight")
        return cls(Dataset(X, y, weights), n_classes, int(arrays["n_neighbors"]), str(arrays["weights"]))

    @classmethod
    def of(cls, data: Dataset, n_classes: int, n_neighbors: int, weights: str) -> Self:
        return cls(Dataset(_rounded(data.X), data.y, data.weights), n_classes, n_neighbors, weights)


def _rounded(X: np.ndarray) -> np.ndarray:
    """To the range of 32 bits, so that squares can't overflow."""
    return as_float32(X).astype(float)


class Neighbours(ModelFamily):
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
        return NeighboursModel.of(data, problem.classes, **settings)

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        X, widest = fold.validation.X, self.fit(fold.train, problem, {**settings, "n_neighbors": _COUNTS[0]})
        nearest = widest.nearest(X)
        for count in _COUNTS:
            model = replace(widest, n_neighbors=count)
            yield Checkpoint({"n_neighbors": count}, model.average(X, nearest), model.predict)
