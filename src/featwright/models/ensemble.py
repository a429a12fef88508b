"""One or several fitted models, and how their predictions are combined."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from featwright.models.base import FeatureKind, Model, softmax
from featwright.models.scales import TargetScale
from featwright.threads import in_parallel

_MIN_TASK_ROWS = 1_000  # fewer are not worth a thread
_MAX_TASK_ROWS = 16_384  # trees gain nothing from more, and a network needs memory for each
MIN_PROBABILITY = 1e-6  # before a logarithm is taken


@dataclass(frozen=True)
class Member:
    """A fitted model, with the name of its family, the features that it takes and the scale of its target."""

    family: str
    features: FeatureKind
    model: Model
    scale: TargetScale

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.scale.back(self.model.predict(X))


@dataclass(frozen=True)
class Blend:
    """A vote is a weighted mean. A stack adds an intercept, and with classes it weighs log probabilities."""

    weights: Sequence[float] = (1.0,)
    intercept: Sequence[float] | None = None

    @property
    def method(self) -> Literal["single", "vote", "stack"]:
        return "stack" if self.intercept is not None else "vote" if len(self.weights) > 1 else "single"

    def of(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        """The blend of each member's predictions."""
        if self.method == "single":
            return predictions[0]
        in_logs = self.intercept is not None and predictions[0].ndim > 1
        terms = [np.log(np.maximum(y_pred, MIN_PROBABILITY)) for y_pred in predictions] if in_logs else predictions
        total = np.asarray(sum(weight * term for weight, term in zip(self.weights, terms, strict=True)))
        total = total if self.intercept is None else total + self.intercept
        return softmax(total) if in_logs else total


@dataclass(frozen=True)
class Decision:
    """From probabilities to a class: the most probable, or the positive one at or above a threshold."""

    threshold: float | None = None
    positive: int = 1

    def of(self, probabilities: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return np.asarray(probabilities.argmax(axis=1))
        return np.where(probabilities[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[Member]
    blend: Blend
    decision: Decision
    floor: float | None = None  # the lowest prediction of a regression

    def predict(self, features: Mapping[FeatureKind, np.ndarray]) -> np.ndarray:
        """Each model predicts on one thread, so a large batch is split among threads."""
        rows = len(next(iter(features.values())))
        if rows <= _MIN_TASK_ROWS:
            return self._predict(features)
        threads = pl.thread_pool_size()
        tasks = min(threads * math.ceil(rows / threads / _MAX_TASK_ROWS), math.ceil(rows / _MIN_TASK_ROWS))
        parts = zip(*(np.array_split(X, tasks) for X in features.values()), strict=True)
        return np.concatenate(in_parallel(self._predict, [dict(zip(features, part, strict=True)) for part in parts]))

    def _predict(self, features: Mapping[FeatureKind, np.ndarray]) -> np.ndarray:
        y_pred = self.blend.of([member.predict(features[member.features]) for member in self.members])
        if "offsets" in features:
            y_pred = _with_offsets(y_pred, features["offsets"])
        if "log_offsets" in features:
            y_pred = y_pred * np.exp(features["log_offsets"][:, 0])
        if self.floor is not None:
            y_pred = np.maximum(y_pred, self.floor)
        return y_pred * features["exposure"][:, 0] if "exposure" in features else y_pred


def _with_offsets(y_pred: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Add random intercepts: to a number, to the log odds of the second of two classes, or to each log probability."""
    if y_pred.ndim == 1:
        return np.asarray(y_pred + offsets[:, 0])
    if y_pred.shape[1] == 2:
        offsets = np.column_stack([np.zeros(len(offsets)), offsets])
    odds = y_pred * np.exp(offsets)
    return np.where(offsets.any(axis=1, keepdims=True), odds / odds.sum(axis=1, keepdims=True), y_pred)
