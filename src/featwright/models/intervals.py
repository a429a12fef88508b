"""Conformal prediction intervals: out-of-fold errors, divided by a small model of their size."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from featwright.errors import ParameterError
from featwright.expr import Expr, call, where
from featwright.models.base import Dataset, FeatureKind, Problem
from featwright.models.lgbm import LightGBM, LightGBMModel
from featwright.models.losses import Loss, quantile
from featwright.plan.checks import need

_SIZE_MODEL = {
    "rounds": 20, "learning_rate": 0.15, "num_leaves": 8, "min_data_in_leaf": 30, "feature_fraction": 0.5, "max_bin": 31
}  # fmt: skip
_LEAST_SIZE = 0.02  # of the mean error: added to each, so that no interval shrinks to a point
_FAMILIAR_IF_NOT_ZERO: tuple[FeatureKind, ...] = ("offsets", "log_offsets", "in_period")
_FOLDS = 3
_KNOTS = 60
_DIGITS = 3  # of each saved number, so that none is one row's value


@dataclass(frozen=True)
class Errors:
    """Rows that were predicted by models that never saw them. With an exposure, as in training, they are of rates."""

    features: Mapping[FeatureKind, np.ndarray]  # the kind that the size model is to take, and any exposure
    y_true: np.ndarray
    y_pred: np.ndarray
    weights: np.ndarray  # for the coverage; a row of weight 0 only helps to fit the size model
    clusters: np.ndarray  # a code that rows share if they are not independent


@dataclass(frozen=True)
class Intervals:
    """An interval is the prediction, minus `below` and plus `above` times the row's size and the level's score."""

    kind: FeatureKind
    size_model: LightGBMModel  # takes those features and the prediction
    below: float
    above: float
    scores: Sequence[float]  # at even steps of -log(1 - level), from 0 to `reach`
    reach: float
    familiar: Intervals | None = None  # take this one's place for the rows that `are_familiar`

    @classmethod
    def fit(cls, errors: Errors, kind: FeatureKind, seed: int, shrinkage: float = 1.0) -> Self:
        """`shrinkage` is how much smaller the final model's errors are expected to be than these."""
        exposure = _exposure(errors.features)
        X = np.column_stack([errors.features[kind], errors.y_pred * exposure])
        residuals = (errors.y_true - errors.y_pred) * np.sqrt(exposure)  # a total's variance grows with its exposure
        data = Dataset(X, np.abs(residuals) / (np.abs(residuals).mean() or 1.0) + _LEAST_SIZE)
        problem, sizes = Problem(0, seed=seed, loss=Loss("gamma", 2)), np.ones(len(data))
        clusters = np.unique(errors.clusters, return_inverse=True)[1]
        clusters = clusters if clusters.max() >= _FOLDS else np.arange(len(data))
        fold = np.random.default_rng(seed).permutation(clusters.max() + 1)[clusters] % _FOLDS
        for rows in (fold == i for i in range(_FOLDS) if len(data) >= 2 * _SIZE_MODEL["min_data_in_leaf"]):
            sizes[rows] = LightGBM().fit(data.take(~rows), problem, _SIZE_MODEL).predict(X[rows])

        counted = errors.weights > 0
        scaled, weights = (residuals / sizes)[counted], (errors.weights / exposure)[counted]
        typical = np.average(np.abs(scaled), weights=weights)
        below, above = (
            np.average(np.abs(scaled[side]), weights=weights[side]) if side.any() else typical
            for side in (scaled < 0, scaled > 0)
        )
        scores = np.abs(scaled) / (np.where(scaled < 0, below, above) if typical else 1.0)
        # Of n scores, a new one is below the k-th with the probability k / (n + 1).
        count = weights.sum() ** 2 / (weights @ weights)
        reach = _rounded(math.log(count + 1))
        levels = -np.expm1(-np.linspace(0, reach, _KNOTS)) * (1 + 1 / count)
        knots = [0.0, *(_rounded(quantile(scores, level, weights)) for level in levels[1:])]
        size_model = LightGBM().fit(data, problem, _SIZE_MODEL)
        return cls(kind, size_model, _rounded(below * shrinkage), _rounded(above * shrinkage), knots, reach)

    def predict(
        self, features: Mapping[FeatureKind, np.ndarray], y_pred: np.ndarray, level: float, floor: float | None
    ) -> np.ndarray:
        """A row of the low and the high end for each prediction. With a `floor`, no end is negative."""
        size = self.size_model.predict(np.column_stack([features[self.kind], y_pred])) * np.sqrt(_exposure(features))
        ends: np.ndarray = y_pred[:, None] + np.outer(size, self._margins(level))
        if self.familiar:
            ends = np.where(
                are_familiar(features)[:, None], self.familiar.predict(features, y_pred, level, floor), ends
            )
        return ends if floor is None else np.maximum(ends, 0)

    def to_sql(
        self, features: Mapping[FeatureKind, Sequence[Expr]], y_pred: Expr, level: float, floor: float | None
    ) -> list[Expr]:
        (size,) = self.size_model.to_sql([*features[self.kind], y_pred])
        size = size * call("sqrt", features["exposure"][0]) if "exposure" in features else size
        ends = [y_pred + size * margin for margin in self._margins(level)]
        if self.familiar:
            marks = [features[kind][0] for kind in _FAMILIAR_IF_NOT_ZERO if kind in features]
            is_new = functools.reduce(Expr.__or__, (mark.eq(0) for mark in marks))
            others = self.familiar.to_sql(features, y_pred, level, None)
            ends = [where(is_new, end, other) for other, end in zip(others, ends, strict=True)]
        return ends if floor is None else [call("clip", end, 0.0, None) for end in ends]

    def _margins(self, level: float) -> tuple[float, float]:
        """Beyond the level that the number of errors can support, their tail is taken to be exponential."""
        position = -math.log1p(-level) / self.reach
        score = float(np.interp(position, np.linspace(0, 1, len(self.scores)), self.scores)) * max(position, 1)
        return -self.below * score, self.above * score

    def to_data(self) -> dict[str, Any]:
        lines = self.size_model.to_bytes().decode().split("\n")
        return vars(self) | {"size_model": lines, "familiar": self.familiar and self.familiar.to_data()}

    @classmethod
    def from_data(cls, saved: Mapping[str, Any], widths: Mapping[FeatureKind, int]) -> Self:
        """`widths` has the number of features of each kind."""
        model = LightGBMModel.from_bytes("\n".join(saved["size_model"]).encode(), widths[saved["kind"]] + 1, 0)
        below, above, reach, *scores = map(float, [saved["below"], saved["above"], saved["reach"], *saved["scores"]])
        usable = all(0 <= number < math.inf for number in (below, above, reach, *scores))
        need(usable and reach > 0 and len(scores) > 1 and scores == sorted(scores), "the intervals are not valid")
        need(not saved["familiar"] or any(kind in widths for kind in _FAMILIAR_IF_NOT_ZERO), "no row is familiar")
        familiar = cls.from_data(saved["familiar"], widths) if saved["familiar"] else None
        return cls(saved["kind"], model, below, above, scores, reach, familiar)


def are_familiar(features: Mapping[FeatureKind, np.ndarray]) -> np.ndarray:
    """Which rows are of the training period, and of an entity with an offset. Their errors are smaller."""
    return np.asarray(np.all([features[kind][:, 0] != 0 for kind in _FAMILIAR_IF_NOT_ZERO if kind in features], axis=0))


def check_level(level: Any) -> float:
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise ParameterError(f"An interval's level must be between 0 and 1, such as 0.9, not {level!r}.")
    return float(level)


def _exposure(features: Mapping[FeatureKind, np.ndarray]) -> np.ndarray | float:
    return features["exposure"][:, 0] if "exposure" in features else 1.0


def _rounded(number: float) -> float:
    return float(f"{number:.{_DIGITS}g}")
