"""Ridge and logistic regression, kept as their coefficients."""

from __future__ import annotations

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from featwright.models.base import Fold, Problem
from featwright.models.metrics import loss

_PENALTIES = (1000.0, 100.0, 10.0, 1.0, 0.1)  # strongest first, so that each fit starts from the last
_UNSEEN_CLASS = -30.0  # the score of a class that no training row has


@dataclass(frozen=True)
class LinearModel:
    weights: np.ndarray  # a row for each feature; with classes, a column for each
    intercept: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        scores: np.ndarray = X @ self.weights + self.intercept
        if scores.ndim == 1:
            return scores
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def dump(self) -> str:
        return json.dumps({"intercept": self.intercept.tolist(), "weights": self.weights.tolist()})


class Linear:
    name = "linear"
    title = "a linear model"
    features: Literal["trees", "linear"] = "linear"
    file = "model.json"

    def tune(self, folds: Sequence[Fold], problem: Problem) -> tuple[dict[str, Any], list[np.ndarray]]:
        truth = np.concatenate([fold.y_held for fold in folds])
        best: tuple[float, float, list[np.ndarray]] | None = None
        paths = [_path(fold.X, fold.y, problem, _PENALTIES) for fold in folds]
        for penalty, *models in zip(_PENALTIES, *paths, strict=True):
            predictions = [model.predict(fold.X_held) for model, fold in zip(models, folds, strict=True)]
            error = loss(truth, np.concatenate(predictions))
            if best and error > best[0]:
                break
            best = error, penalty, predictions
        assert best
        return {"penalty": best[1]}, best[2]

    def fit(self, X: np.ndarray, y: np.ndarray, problem: Problem, settings: Mapping[str, Any]) -> LinearModel:
        return next(_path(X, y, problem, [settings["penalty"]]))

    def load(self, text: str) -> LinearModel:
        data = json.loads(text)
        return LinearModel(np.array(data["weights"], dtype=float), np.array(data["intercept"], dtype=float))


def _path(X: np.ndarray, y: np.ndarray, problem: Problem, penalties: Sequence[float]) -> Iterator[LinearModel]:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression, Ridge

    logistic, present = (
        LogisticRegression(max_iter=300, warm_start=True),
        np.unique(y if problem.classes else []).astype(int),
    )
    for penalty in penalties:
        if not problem.classes:
            ridge = Ridge(penalty).fit(X, y)
            yield LinearModel(ridge.coef_, np.array(ridge.intercept_))
            continue
        weights, intercept = np.zeros((X.shape[1], problem.classes)), np.full(problem.classes, _UNSEEN_CLASS)
        intercept[present] = 0
        if len(present) > 1:
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                logistic.set_params(C=1 / penalty).fit(X, y)
            scored = present if len(present) > 2 else present[1:]
            weights[:, scored], intercept[scored] = logistic.coef_.T, logistic.intercept_
        yield LinearModel(weights, intercept)
