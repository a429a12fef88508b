"""Each feature against the target, in the form that a reader knows it by."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from featwright.errors import without_notices
from featwright.exploration.levels import Levels
from featwright.exploration.outcome import Outcome
from featwright.exploration.variables import Variable, plain
from featwright.expr import Column, Expr, Feature, Input, Lookup, walk
from featwright.fitting.training_table import FitSettings
from featwright.recipe import Recipe
from featwright.sampling import sample_rows
from featwright.training.data import Data
from featwright.training.features import Features

_ROWS_CHARTED = 50_000
_FEW_CATEGORIES = 12
_FINISHING = ("Impute", "Scale", "Outliers")


def unfinished(feature: Column) -> Column:
    """As it was before its gaps were filled and it was scaled and clipped, which only a model needs."""
    while isinstance(feature, Feature) and feature.step in _FINISHING:
        earlier = [x for x in _nearest(feature.args, lambda column: True) if x.name == feature.name]
        if not earlier:
            break
        feature = earlier[0]
    return feature


class FeatureCharts:
    """An encoding is shown by its category, and a number in its own units. What uses the target stays out of fold."""

    def __init__(self, features: Features, data: Data, groups: Sequence[Sequence[int]]) -> None:
        plan = features.recipe.plan_
        self._cores = [unfinished(output) for output in plan.outputs]
        sample = sample_rows(len(features.data.y), _ROWS_CHARTED)
        self.rows, self._X, self._outcome = (
            len(sample),
            features.data.X[sample],
            _outcome(features.data.y[sample], data),
        )
        firsts = [self._cores[group[0]] for group in groups]
        wanted = [
            x for x in dict.fromkeys([*firsts, *map(_category_behind, firsts)]) if x is not None and not x.out_of_fold
        ]
        # The features' own rows lack any that were trimmed, so what is computed here gets a target of its own.
        rows = features.rows[sample_rows(len(features.rows), _ROWS_CHARTED)]
        plan = dataclasses.replace(plan, outputs=[Feature(str(i), x, "", "", {}) for i, x in enumerate(wanted)])
        with without_notices():
            values = Recipe.fitted([], FitSettings(), plan).transform(data.X[rows]).get_columns()
        self._computed: dict[Column | None, pl.Series] = dict(zip(wanted, values, strict=True))
        self._their_outcome = _outcome(data.y[rows], data)

    def rates(self, positions: Sequence[int]) -> dict[str, Any]:
        core, values = self._cores[positions[0]], self._X[:, positions]
        if (key := _category_behind(core)) is not None and key in self._computed:
            category = Variable(key.name, plain(self._computed[key]))
            encodes = len(positions) > 1 or any(isinstance(node, Lookup) for node in walk([core]))
            if (encodes or category.distinct <= _FEW_CATEGORIES) and not category.levels().mostly_rare:
                return self._their_outcome.rates(category.levels())
        if len(positions) > 1 and (dummies := self._dummies(positions, values)):
            return self._outcome.rates(dummies)
        if core in self._computed:
            return self._their_outcome.rates(Variable(core.name, plain(self._computed[core])).levels())
        return self._outcome.rates(Variable(core.name, pl.Series(values[:, 0], nan_to_null=True)).levels())

    def _dummies(self, positions: Sequence[int], values: np.ndarray) -> Levels | None:
        """Which of them is set, if they are dummies, whatever scaling they have had since."""
        high, low = values == values.max(axis=0), values == values.min(axis=0)
        on = high & ~low
        if not (high | low).all() or on.sum(axis=1).max() > 1:
            return None
        names = pl.Series([*(self._cores[position].name for position in positions), "(none)"])
        which = np.where(on.any(axis=1), on.argmax(axis=1), len(positions))
        return Variable(getattr(self._cores[positions[0]], "family", None) or "", names.gather(which)).levels()


def _outcome(y: np.ndarray, data: Data) -> Outcome:
    name, labels = data.target.name, data.target.spellings
    if not labels:
        return Outcome.of(pl.Series(name, y), "regression")
    values = pl.Series(labels).gather(y)
    chosen = len(labels) == 2 and (y == data.problem.positive).any()
    return Outcome.of(values, "classification", labels[data.problem.positive] if chosen else None)


def _category_behind(feature: Expr) -> Column | None:
    """The one column of categories that a feature is a function of, if there is one."""

    def is_category(column: Column) -> bool:
        return column.type in ("text", "boolean")

    found = _nearest([feature], lambda column: isinstance(column, Input) or is_category(column))
    return found[0] if len(found) == 1 and is_category(found[0]) else None


def _nearest(roots: Iterable[Expr], wanted: Callable[[Column], bool]) -> list[Column]:
    """The first wanted column on each path from the roots to the inputs."""
    found, seen, waiting = [], set(), list(roots)
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            if isinstance(node, Column) and wanted(node):
                found.append(node)
            else:
                waiting += node.args
    return found
