"""Permutation importance: how far predictions move when a feature, or a column that features come from, is shuffled.

The target plays no part, so a model can't make something look useful by overfitting these rows.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from featwright.clock import time_is_up
from featwright.engines.polars import execute
from featwright.models import FeatureKind
from featwright.models.base import matrix
from featwright.models.ensemble import Blend, Ensemble
from featwright.report.feature_families import families, source_columns
from featwright.tables.frames import to_frame
from featwright.training.data import Data
from featwright.training.features import Features
from featwright.training.procedure import FittedModel

# Predicts one copy of the rows for each group, in which that group has the donor rows' values. The arguments are
# the groups' positions, the rows and the donors.
PredictShuffled = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
_NONE = -1  # in place of a group's position, for a copy with nothing replaced

# A first round measures all groups roughly, and a second the top ones more exactly. Each shares a fixed number of
# predictions among its groups, so that the cost hardly grows with the table. When the time is up, they are fewer.
_ROUNDS = ((None, 2_000), (40, 3_000))
_HURRIED_ROUNDS = ((None, 300), (20, 400))
_FEWEST_ROWS = 4
_SAMPLE_ROWS = 2_000
_VALUES_AT_ONCE = 4_000_000


def feature_importances(ensemble: Ensemble, kind: FeatureKind, features: Features) -> list[float]:
    """A share for each of the recipe's `families`, by the models that take this kind of features."""
    own = [i for i, member in enumerate(ensemble.members) if member.features == kind]
    blend = Blend([ensemble.blend.weights[i] for i in own])
    models = Ensemble([ensemble.members[i] for i in own], blend, ensemble.decision)
    X, groups = features.data.X[_sample(len(features.data), features.data.weights)], families(features.recipe.plan_)
    positions = [family.positions for family in groups]

    def predict(shuffled: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        return models.predict({kind: _copies(X, positions, shuffled, rows, donors)})

    return _shares(predict, len(groups), X.shape[1])


def column_importances(fitted: FittedModel, data: Data) -> dict[str, float]:
    """A share for each source column, by the whole ensemble.

    A column of a related table is shuffled through the statistics that were computed from it.
    """
    plans = [features.recipe.plan_ for features in fitted.features.values()]
    names = list(dict.fromkeys(name for plan in plans for x in plan.leaves for name in source_columns(x)))
    trained = next(iter(fitted.features.values())).rows  # the same for all kinds
    sample = _sample(len(trained), data.weights_of(trained))
    shufflers = {kind: _ColumnShuffler(features, data.X, sample, names) for kind, features in fitted.features.items()}

    def predict(shuffled: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        return fitted.ensemble.predict({kind: x.features(shuffled, rows, donors) for kind, x in shufflers.items()})

    width = sum(len(plan.outputs) for plan in plans)
    return dict(zip(names, _shares(predict, len(names), width), strict=True))


class _ColumnShuffler:
    """A recipe's features for a sample of its training rows, after shuffling source columns.

    A feature of one column takes the donor's out-of-fold value. Recomputing it would be slower, and would inflate
    the importance of a target encoding, whose lookup has seen these rows. A feature of several is recomputed.
    """

    def __init__(self, features: Features, table: pl.DataFrame, sample: np.ndarray, names: Sequence[str]) -> None:
        recipe, plan, position = features.recipe, features.recipe.plan_, {name: i for i, name in enumerate(names)}
        self._X = np.zeros((len(sample), features.data.X.shape[1]))
        if is_aligned := len(features.data) == len(features.rows):  # not so if a step trimmed some rows
            self._X = features.data.X[sample]
        self._copied: list[list[int]] = [[] for _ in names]  # for each column, the features that are of it alone
        self._recomputed: list[int] = []
        for i, own in enumerate(map(source_columns, plan.outputs)):
            (self._copied[position[own[0]]] if is_aligned and len(own) == 1 else self._recomputed).append(i)
        self._plan = dataclasses.replace(plan, outputs=[plan.outputs[i] for i in self._recomputed])
        self._sources = {x.name: [position[name] for name in source_columns(x)] for x in self._plan.leaves}
        frame = to_frame(table[features.rows[sample]], only={x.name for x in self._plan.inputs})
        self._inputs = recipe._related_tables.with_leaves(self._plan.attached, frame)

    def features(self, shuffled: np.ndarray, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        X = _copies(self._X, self._copied, shuffled, rows, donors)
        inputs = {
            name: self._inputs[name].gather(np.where((shuffled[:, None] == own).any(1)[:, None], donors, rows).ravel())
            for name, own in self._sources.items()
        }
        if self._recomputed:
            made = dict(zip(self._plan.names, execute(self._plan, inputs, len(X)), strict=True))
            X[:, self._recomputed] = matrix(pl.DataFrame(made))
        return X


def _copies(
    X: np.ndarray, groups: Sequence[Sequence[int]], shuffled: np.ndarray, rows: np.ndarray, donors: np.ndarray
) -> np.ndarray:
    """The rows once for each shuffled group, with the donors' values in its columns."""
    copies, others = np.tile(X[rows], (len(shuffled), 1, 1)), X[donors]
    for copy, group in zip(copies, shuffled, strict=True):
        if group != _NONE:
            copy[:, groups[group]] = others[:, groups[group]]
    return copies.reshape(-1, X.shape[1])


def _shares(predict: PredictShuffled, groups: int, width: int) -> list[float]:
    """Shares that add up to 1."""
    if not groups:
        return []
    rng, shifts, counts = np.random.default_rng(0), np.zeros(groups), np.zeros(groups)
    for usual, hurried in zip(_ROUNDS, _HURRIED_ROUNDS, strict=True):
        most_groups, predictions = hurried if time_is_up() else usual
        ranked = np.argsort(-shifts / counts.clip(1), kind="stable")[:most_groups]
        count = int(np.clip(predictions // len(ranked), _FEWEST_ROWS, _SAMPLE_ROWS))
        rows, donors = (rng.choice(_SAMPLE_ROWS, count, replace=False) for _ in range(2))
        for batch in _batches(ranked, max(_VALUES_AT_ONCE // (count * width), 1)):
            y_pred = predict(np.append(_NONE, batch), rows, donors).reshape(len(batch) + 1, count, -1)
            # The earliest rows in time lack out-of-fold features, without which a scorecard predicts nothing.
            moved = np.nan_to_num(np.abs(y_pred[1:] - y_pred[0]))
            moved[moved < 1e-9 * np.abs(y_pred[0])] = 0  # no more than rounding
            shifts[batch] += moved.sum(axis=(1, 2))
        counts[ranked] += count
    means = shifts / counts
    return [float(share) for share in means / (means.sum() or 1)]


def _batches(items: np.ndarray, size: int) -> Sequence[np.ndarray]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _sample(rows: int, weights: np.ndarray | None) -> np.ndarray:
    """Positions of _SAMPLE_ROWS rows, drawn with replacement in proportion to their weights."""
    return np.random.default_rng(0).choice(rows, _SAMPLE_ROWS, p=None if weights is None else weights / weights.sum())
