"""LightGBM on a target's relative deviation from a feature that estimates it, such as last year's value.

Trees predict one constant per leaf, so they follow neither a series that grows past its training range nor many
series of different sizes. Relative to a recent level, all series and all periods look alike.
"""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from featwright.expr import Const, Expr, call
from featwright.models.base import Checkpoint, Dataset, Fold, Hyperparameters, Model, Problem
from featwright.models.lgbm import LightGBM, LightGBMModel
from featwright.plan.checks import need

# The least scale keeps ratios from exploding near 0. It is the larger of two amounts:
_SHARE_OF_MEDIAN = 0.1  # this share of the target's typical size, so that small noisy series don't dominate
_LOW_LEVELS = 0.1  # the mean error of this share of the rows, those with the lowest levels, as for sparse counts


@dataclass(frozen=True)
class Level:
    """A row's level is the first of its `estimates` that is not missing, or else `default`."""

    estimates: Sequence[int]  # positions of features in the target's units, most accurate first
    default: float
    min_scale: float

    @classmethod
    def of(cls, data: Dataset) -> Level:
        """An estimate is a feature that, unchanged, is closer to the target than the target's median is."""
        known, median = ~np.isnan(data.X), float(np.median(data.y))
        errors = np.nansum(np.abs(data.X - data.y[:, None]), axis=0)
        median_errors = np.abs(data.y - median) @ known
        free = np.array(data.monotone or [0] * len(errors)) == 0  # dividing by a feature would break its constraint
        better = np.flatnonzero(free & (errors < median_errors))
        estimates = better[np.argsort(errors[better] / median_errors[better], kind="stable")]
        found = cls(estimates.tolist(), median, 1.0)
        level = found.split(data.X)[0]
        error = np.abs(data.y - level)
        low = np.abs(level) <= np.quantile(np.abs(level), _LOW_LEVELS)
        min_scale = max(_SHARE_OF_MEDIAN * np.median(np.abs(data.y)), error[low].mean())
        return dataclasses.replace(found, min_scale=float(min_scale or error.mean() or 1))

    def split(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's level and scale, and the features with all estimates but the first made relative."""
        level = np.full(len(X), self.default)
        for column in reversed(self.estimates):
            level = np.where(np.isnan(X[:, column]), level, X[:, column])
        scale, X, others = np.abs(level) + self.min_scale, X.copy(), list(self.estimates[1:])
        X[:, others] = (X[:, others] - level[:, None]) / scale[:, None]
        return level, scale, X

    def relative(self, data: Dataset) -> Dataset:
        level, scale, X = self.split(data.X)
        return dataclasses.replace(data, X=X, y=(data.y - level) / scale)

    def training_rows(self, data: Dataset) -> Dataset:
        """Rows with no estimate, such as the first of a series, are left out: their huge deviations would dominate."""
        has_estimate = ~np.isnan(data.X[:, list(self.estimates)]).all(axis=1)
        return self.relative(data.take(has_estimate) if has_estimate.sum() > 1 else data)

    def absolute(self, X: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        level, scale, _ = self.split(X)
        return np.asarray(level + scale * deviations)


@dataclass(frozen=True)
class RelativeModel(Model):
    """Its file is one line of JSON for the level, and then LightGBM's text."""

    format: ClassVar[str] = "relative.txt"
    level: Level
    trees: LightGBMModel

    def predict(self, X: np.ndarray) -> np.ndarray:
        level, scale, relative = self.level.split(X)
        return np.asarray(level + scale * self.trees.predict(relative))

    def to_bytes(self) -> bytes:
        return f"{json.dumps(dataclasses.astuple(self.level))}\n".encode() + self.trees.to_bytes()

    @classmethod
    def from_bytes(cls, data: bytes, n_features: int, n_classes: int) -> Self:
        header, _, trees = data.partition(b"\n")
        match json.loads(header):
            case [list(estimates), float(default), float(min_scale)] if not n_classes:
                need(all(type(i) is int and 0 <= i < n_features for i in estimates), "a level is not a feature")
                need(math.isfinite(default) and 0 < min_scale < math.inf, "a level's scale is out of range")
                return cls(Level(estimates, default, min_scale), LightGBMModel.from_bytes(trees, n_features, 0))
        raise ValueError("a relative model lacks its level")

    def to_sql(self, features: Sequence[Expr]) -> list[Expr]:
        estimates = self.level.estimates
        level: Expr = Const(self.level.default)
        for column in reversed(estimates):
            level = call("coalesce", call("number", features[column]), level)
        scale = call("abs", level) + self.level.min_scale
        relative = [(x - level) / scale if i in estimates[1:] else x for i, x in enumerate(features)]
        return [level + scale * self.trees.to_sql(relative)[0]]


class RelativeLightGBM(LightGBM):
    name = "lightgbm_relative"
    title = "boosted trees relative to a recent level (LightGBM)"
    saved_as = RelativeModel  # type: ignore[assignment]
    scales_target = False

    def why_not(self, problem: Problem, *, weighted: bool = False, monotone: bool = False) -> str:
        if problem.classes:
            return "needs a regression target"
        if problem.loss.log_link:
            return f"can't minimise the {problem.loss.name} loss"
        return super().why_not(problem, weighted=weighted, monotone=monotone)

    def fit(self, data: Dataset, problem: Problem, settings: Hyperparameters) -> RelativeModel:  # type: ignore[override]
        level = Level.of(data)
        return RelativeModel(level, super().fit(level.training_rows(data), problem, settings))

    def checkpoints(self, fold: Fold, problem: Problem, settings: Hyperparameters) -> Iterator[Checkpoint]:
        level = Level.of(fold.train)
        relative = Fold(level.training_rows(fold.train), level.relative(fold.validation))
        for at in super().checkpoints(relative, problem, settings):

            def predict(X: np.ndarray, at: Checkpoint = at) -> np.ndarray:
                return level.absolute(X, at.predict(level.split(X)[2]))

            yield Checkpoint(at.settings, level.absolute(fold.validation.X, at.y_pred), predict)
