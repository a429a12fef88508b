"""The model that a run ships: one or several fitted models, and how their predictions become one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from featwright.models.base import FeatureKind, Model, softmax
from featwright.models.scales import TargetScale
from featwright.threads import in_parallel

_ROWS_IN_A_SHARE = 1_000
MIN_PROBABILITY = 1e-6  # before a logarithm is taken


@dataclass(frozen=True)
class Member:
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
        if self.method == "single":
            return predictions[0]
        in_logs = self.intercept is not None and predictions[0].ndim > 1
        terms = [np.log(np.maximum(said, MIN_PROBABILITY)) for said in predictions] if in_logs else predictions
        total = np.asarray(sum(weight * term for weight, term in zip(self.weights, terms, strict=True)))
        total = total if self.intercept is None else total + self.intercept
        return softmax(total) if in_logs else total


@dataclass(frozen=True)
class Decision:
    """From probabilities to a class: the likeliest, or the positive one from a threshold up."""

    threshold: float | None = None
    positive: int = 1

    def of(self, chances: np.ndarray) -> np.ndarray:
        if self.threshold is None:
            return np.asarray(chances.argmax(axis=1))
        return np.where(chances[:, self.positive] >= self.threshold, self.positive, 1 - self.positive)


@dataclass(frozen=True)
class Ensemble:
    members: Sequence[Member]
    blend: Blend
    decision: Decision
    floor: float | None = None  # of a regression's predictions

    def predict(self, features: Mapping[FeatureKind, np.ndarray]) -> np.ndarray:
        """Each model predicts on one thread, so many rows are shared out."""
        rows = len(next(iter(features.values())))
        if rows > _ROWS_IN_A_SHARE:
            shares = [slice(start, start + _ROWS_IN_A_SHARE) for start in range(0, rows, _ROWS_IN_A_SHARE)]
            return np.concatenate(
                in_parallel(lambda share: self.predict({k: X[share] for k, X in features.items()}), shares)
            )
        said = self.blend.of([member.predict(features[member.features]) for member in self.members])
        return said if self.floor is None else np.maximum(said, self.floor)
