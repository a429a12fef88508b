"""Layers of weights as a model, and the families that need only one layer: the baseline and linear models."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from featwright.expr import Expr, call
from featwright.models import sql
from featwright.models.base import (
    Checkpoint,
    Dataset,
    FeatureKind,
    Fold,
    Hyperparameters,
    Model,
    ModelFamily,
    Problem,
    softmax,
)
from featwright.models.glm import glm_path
from featwright.models.losses import ALL_LOSSES
from featwright.models.scales import log_ceiling
from featwright.plan.checks import need

_PENALTIES = (3000.0, 1000.0, 300.0, 100.0, 30.0, 10.0, 1.0, 0.1)  # each fit starts from the last
_SCREENING_LENIENCE = 20  # a fraction of so many columns would pass by chance
_CHEAPER_THAN_BOOSTING = 10  # times
_UNSEEN_CLASS = -30.0  # the score of a class that no training row has
_LOG_RANGE = 40.0  # from the highest score under a log link to the lowest, so that no prediction is 0


@dataclass(frozen=True)
class DenseModel(Model):
    """Layers of weights, with a row for each input, and intercepts. All but the last are followed by a ReLU."""

    format: ClassVar[str] = "json"
    layers: Sequence[tuple[np.ndarray, np.ndarray]]
    ceiling: float | None = None  # if given, the prediction is the exponential of the score, which is at most this

    @classmethod
    def of(cls, layers: Sequence[tuple[np.ndarray, np.ndarray]], data: Dataset, problem: Problem) -> Self:
        """With the link of the problem's loss."""
        return cls(layers, log_ceiling(data.y) if problem.loss.log_link else None)

    def predict(self, X: np.ndarray) -> np.ndarray:
        X = X[:, : len(self.layers[0][0])]  # the baseline has no inputs
        for weights, intercept in self.layers[:-1]:
            X = np.maximum(X @ weights + intercept, 0)
        scores = X @ self.layers[-1][0] + self.layers[-1][1]
        if self.ceiling is not None:
            scores = np.exp(scores.clip(self.ceiling - _LOG_RANGE, self.ceiling))
        return scores[:, 0] if scores.shape[1] == 1 else softmax(scores)

    def to_bytes(self) -> bytes:
        layers = [{"weights": weights.tolist(), "intercept": intercept.tolist()} for weights, intercept in self.layers]
        layers[-1] |= {} if self.ceiling is None else {"log_link_ceiling": self.ceiling}
        return json.dumps(layers).encode()

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        """NumPy checks the other shapes itself, at the first prediction."""
        saved = json.loads(data)
        layers = [(np.array(one["weights"], float), np.array(one["intercept"], float)) for one in saved]
        need(len(layers[0][0]) in (0, n_features), "a model doesn't fit its features")
        ceiling = saved[-1].get("log_link_ceiling")
        need(ceiling is None or (not n_classes and bool(np.isfinite(ceiling))), "a model's link is not valid")
        return cls([(weights.reshape(-1, len(intercept)), intercept) for weights, intercept in layers], ceiling)

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        values = sql.dense_layer(features[: len(self.layers[0][0])], *self.layers[0])
        for weights, intercept in self.layers[1:]:
            values = sql.dense_layer([call("clip", x, 0, None) for x in values], weights, intercept)
        if self.ceiling is not None:
            return [call("exp", call("clip", values[0], self.ceiling - _LOG_RANGE, self.ceiling))]
        return sql.from_scores(values)


class Baseline(ModelFamily):
    name = "baseline"
    title = "a constant prediction"
    saved_as = DenseModel
    portable = True
    takes_constraints = True
    losses = ALL_LOSSES

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> DenseModel:
        if problem.classes:
            constant = np.log(
                (np.bincount(data.y, data.weights, problem.classes) / data.total_weight).clip(0.1 / len(data))
            )
        else:
            constant = np.array([problem.loss.best_constant(data.y, data.weights)])
        return DenseModel([(np.zeros((0, len(constant))), constant)])


class Linear(ModelFamily):
    name = "linear"
    title = "a linear model"
    saved_as = DenseModel
    features: FeatureKind = "linear"
    path = "penalty"
    portable = True
    takes_constraints = True
    losses = ALL_LOSSES

    def defaults(self, rows: int, columns: int, problem: Problem) -> dict[str, Any]:
        return {"screened": False}

    def work(self, rows: int, columns: int, problem: Problem) -> int:
        return rows * columns // _CHEAPER_THAN_BOOSTING

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> DenseModel:
        return next(self._models(data, problem, settings, [settings["penalty"]]))

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        models = self._models(fold.train, problem, settings, _PENALTIES)
        for penalty, model in zip(_PENALTIES, models, strict=True):
            yield Checkpoint.of({"penalty": penalty}, model, fold)

    def _models(
        self, data: Dataset, problem: Problem, settings: Hyperparameters, penalties: Sequence[float]
    ) -> Iterator[DenseModel]:
        kept = _screened(data, problem) if settings.get("screened") else None
        if kept is None:
            yield from self._path(data, problem, penalties)
            return
        monotone = [data.monotone[i] for i in kept] if data.monotone else ()
        for model in self._path(Dataset(data.X[:, kept], data.y, data.weights, monotone), problem, penalties):
            slopes, intercept = model.layers[0]
            every = np.zeros((data.X.shape[1], slopes.shape[1]))
            every[kept] = slopes
            yield DenseModel([(every, intercept)], model.ceiling)

    def _path(self, data: Dataset, problem: Problem, penalties: Sequence[float]) -> Iterator[DenseModel]:
        if any(data.monotone) or problem.loss.name not in ("squared", "absolute"):
            return _glm_path(data, problem, penalties)
        return _logistic_path(data, problem, penalties) if problem.classes else _ridge_path(data, penalties)


def _screened(data: Dataset, problem: Problem) -> list[int]:
    """The columns that correlate with the target beyond chance. Ridge alone is poor where few of many matter."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    targets = np.eye(problem.classes)[data.y][:, -problem.outputs :] if problem.classes else data.y[:, None]
    X, Y = (np.sqrt(weights)[:, None] * (x - np.average(x, 0, weights)) for x in (data.X, targets))
    norms = np.outer(np.linalg.norm(X, axis=0), np.linalg.norm(Y, axis=0))
    z = np.sqrt(len(data)) * (np.abs(X.T @ Y) / np.where(norms > 0, norms, 1)).max(axis=1)
    by_chance = np.sqrt(2 * np.log(max(norms.size / _SCREENING_LENIENCE, 1)))
    return list(np.flatnonzero(z >= min(by_chance, z.max())).tolist())


def _glm_path(data: Dataset, problem: Problem, penalties: Sequence[float]) -> Iterator[DenseModel]:
    outputs = np.array([0.0, 1.0] if problem.classes else [1.0])  # the first of two classes has a score of 0
    for slopes, intercept in glm_path(data, problem, penalties):
        yield DenseModel.of([(np.outer(slopes, outputs), intercept * outputs)], data, problem)


def _ridge_path(data: Dataset, penalties: Sequence[float]) -> Iterator[DenseModel]:
    X, y, weights = data.X, data.y, data.weights
    mean, y_mean = np.average(X, 0, weights), np.average(y, weights=weights)
    weighted = X.T if weights is None else X.T * weights
    gram, moments = weighted @ X - data.total_weight * np.outer(mean, mean), weighted @ (y - y_mean)
    for penalty in penalties:
        slopes = np.linalg.solve(gram + penalty * np.eye(len(gram)), moments)
        yield DenseModel([(slopes[:, None], np.array([y_mean - mean @ slopes]))])


def _logistic_path(data: Dataset, problem: Problem, penalties: Sequence[float]) -> Iterator[DenseModel]:
    from sklearn.linear_model import LogisticRegression

    X, y = data.X, data.y
    few_weights = X.shape[1] * problem.outputs <= 300
    logistic = LogisticRegression(solver="newton-cholesky" if few_weights else "lbfgs", max_iter=150, warm_start=True)
    present = np.unique(y)
    for penalty in penalties:
        weights, intercept = np.zeros((X.shape[1], problem.classes)), np.full(problem.classes, _UNSEEN_CLASS)
        intercept[present] = 0
        if len(present) > 1:
            logistic.set_params(C=1 / penalty).fit(X, y, data.weights)
            scored = present if len(present) > 2 else present[1:]
            weights[:, scored], intercept[scored] = logistic.coef_.T, logistic.intercept_
        yield DenseModel([(weights, intercept)])
