"""A random intercept for each entity, so that a model that was chosen for new entities serves known ones too.

The model itself never sees the key. An entity of the training rows then gets its own rows' average error added,
shrunk as in a mixed model, and a new one gets nothing.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
import polars as pl

from featwright.errors import joined
from featwright.expr import Lookup, LookupTable, coalesce
from featwright.fitting.table import Edit, Output, Table
from featwright.fitting.tasks import Task
from featwright.fitting.training_table import FitSettings
from featwright.fitting.transformer import Transformer
from featwright.models.evaluation import Predictions
from featwright.numerics.groups import row_codes, variance_explained
from featwright.plan import stats
from featwright.recipe import Recipe

_LEAST_CORRELATION, _MOST_CORRELATION = 0.01, 0.95
_FEWEST_ROWS = 2  # an entity with one row is not stored: its offset would give that row's target away


def fit_offsets(X: pl.DataFrame, key: Sequence[str], predictions: Predictions, log_link: bool) -> Recipe:
    """`predictions` are the model's for the rows of X. With `log_link`, the offsets are for their logarithm."""
    y, y_pred = predictions.y, predictions.y_pred
    if y_pred.ndim == 1:
        errors, curvatures = (y - y_pred)[None], y_pred[None] if log_link else np.ones((1, len(y)))
    else:  # a Newton step on the log odds
        classes = np.arange(y_pred.shape[1] == 2, y_pred.shape[1])
        errors, curvatures = (y == classes[:, None]) - y_pred.T[classes], (y_pred * (1 - y_pred)).T[classes]
    if predictions.weights is not None:
        weights = predictions.weights / predictions.weights.mean()
        errors, curvatures = errors * weights, curvatures * weights
    groups = row_codes(map(X.get_column, key))
    offsets = []
    for error, curvature in zip(errors, curvatures, strict=True):
        correlation = np.clip(variance_explained(groups, error, adjusted=True), _LEAST_CORRELATION, _MOST_CORRELATION)
        prior = curvature.mean() * max((1 - correlation) / correlation, 1.0 if y_pred.ndim > 1 else 0.0) + 1e-12
        steps = np.bincount(groups, error) / (np.bincount(groups, curvature) + prior)
        offsets.append((np.log1p(steps) if log_link else steps)[groups])
    names = [f"\0offset {i}" for i in range(len(offsets))]
    table = pl.DataFrame([*(X.get_column(name) for name in key), *map(pl.Series, names, offsets)])
    plan = _StoreByKey(key, names).fit(table).plan_
    return Recipe.fitted([], FitSettings(), dataclasses.replace(plan, training_columns=list(key)))


class _StoreByKey(Transformer):
    """Columns that are constant for each key become a look-up by that key, with 0 for any other."""

    key: Sequence[str]
    columns: Sequence[str]

    def edit(self, table: Table) -> Task[Edit]:
        keys = [table.key(table[name]) for name in self.key]
        found = yield stats.Groups(keys, {"rows": stats.rows()} | {x: stats.mean(table[x]) for x in self.columns})
        stored = LookupTable(found.filter(pl.col("rows") >= _FEWEST_ROWS).drop("rows").drop_nulls(), len(keys))
        sentence = f"The model's average error on the training rows of this {joined(self.key)}, which is added to it."
        names = [f"offset_{i + 1}" if len(self.columns) > 1 else "offset" for i in range(len(self.columns))]
        added = [
            Output(coalesce(Lookup(keys, stored, i), 0.0), sentence, name=name, from_target=True)
            for i, name in enumerate(names)
        ]
        return Edit({name: [] for name in (*self.key, *self.columns)}, added)
