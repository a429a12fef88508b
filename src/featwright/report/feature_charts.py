"""Each feature against the target: an encoding by its categories, and a number in its own units."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.errors import joined
from featwright.expr import Column, Expr, Feature, Input, Lookup, walk
from featwright.expr.inputs import read_column
from featwright.expr.types import NUMERIC
from featwright.fitting.target import Target
from featwright.models import Dataset
from featwright.plan.describe import before_preprocessing
from featwright.recipe import Recipe
from featwright.report.counting import ChartData
from featwright.report.counting.grouping import MIN_GROUP_ROWS, MISSING, RowGroups
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.counting.variables import BINS, Variable, typed_values

_FEW_CATEGORIES = 12


@dataclass(frozen=True)
class RecipeSample:
    """A fitted recipe, with a sample of its training rows before and after it."""

    recipe: Recipe
    importances: Sequence[float]  # of its families of features
    table: pl.DataFrame
    table_y: np.ndarray
    table_weights: np.ndarray | None
    features: Dataset  # as the model saw them: out of fold, and without any rows that a step trimmed


class FeatureCharts:
    """The charts for groups of a recipe's features. A feature that uses the target is shown out of fold."""

    def __init__(self, sample: RecipeSample, target: Target, groups: Sequence[Sequence[int]]) -> None:
        plan, features = sample.recipe.plan_, sample.features
        self._cores = [before_preprocessing(output) for output in plan.outputs]
        self._X, self._of_model_rows = features.X, TargetByGroup.of(target, features.y).weighted(features.weights)
        self._of_table_rows = TargetByGroup.of(target, sample.table_y).weighted(sample.table_weights)
        self._bins = int(np.clip(len(features) // (2 * MIN_GROUP_ROWS), 2, BINS))
        firsts = [self._cores[group[0]] for group in groups]
        wanted = [
            x
            for x in dict.fromkeys(x for core in firsts for x in (core, *_keys(core), *_replaced(core)))
            if not x.out_of_fold
        ]
        plan = dataclasses.replace(plan, outputs=[Feature(str(i), x, "", "", {}) for i, x in enumerate(wanted)])
        values = Recipe.fitted(sample.recipe.steps, sample.recipe._settings(), plan).transform(sample.table)
        self._computed = dict(zip(wanted, values.get_columns(), strict=True))

    def rates(self, positions: Sequence[int]) -> ChartData:
        by_group, grouping = self._grouping(positions)
        shown = grouping.without_small_groups()
        return by_group.rates(shown) | {"merged": shown is not grouping}

    def _grouping(self, positions: Sequence[int]) -> tuple[TargetByGroup, RowGroups]:
        core, values = self._cores[positions[0]], self._X[:, positions]
        keys, looked_up = _keys(core), any(isinstance(node, Lookup) for node in walk([core]))
        if keys and all(key in self._computed for key in keys):
            category = self._category(keys)
            encodes = len(positions) > 1 or looked_up
            if (encodes or category.distinct <= _FEW_CATEGORIES) and not category.grouped().mostly_rare:
                return self._of_table_rows, category.grouped()
        if len(positions) > 1 and (dummies := self._dummies(positions, values)):
            return self._of_model_rows, dummies
        if not looked_up:
            (core,) = _replaced(core) or [core]
        name = f"{core.name} (encoded)" if looked_up and core.name in (key.name for key in keys) else core.name
        if core in self._computed:
            return self._of_table_rows, Variable(name, typed_values(self._computed[core])).grouped(self._bins)
        return self._of_model_rows, Variable(name, pl.Series(values[:, 0], nan_to_null=True)).grouped(self._bins)

    def _category(self, keys: Sequence[Column]) -> Variable:
        """Each combination of the keys' values is a category, such as "female, 1"."""
        texts = pl.DataFrame({str(i): read_column(self._computed[key], "text")[0] for i, key in enumerate(keys)})
        combined = texts.select(pl.concat_str(pl.all().fill_null(MISSING), separator=", ")) if keys[1:] else texts
        return Variable(joined(key.name for key in keys), combined.to_series())

    def _dummies(self, positions: Sequence[int], values: np.ndarray) -> RowGroups | None:
        """The rows by which of the columns is set, if they are dummies, whatever scaling they have had since."""
        high, low = values == values.max(axis=0), values == values.min(axis=0)
        on = high & ~low
        if not (high | low).all() or on.sum(axis=1).max() > 1:
            return None
        names = pl.Series([*(self._cores[position].name for position in positions), "(none)"])
        which = np.where(on.any(axis=1), on.argmax(axis=1), len(positions))
        return Variable(getattr(self._cores[positions[0]], "family", None) or "", names.gather(which)).grouped()


def _keys(feature: Expr) -> list[Column]:
    """The categories and lookup keys that alone determine a feature. There are none if it uses anything else."""
    arguments = [x for node in walk([feature]) if isinstance(node, Lookup) for x in node.args]
    of_lookups = set(_nearest(arguments, lambda _: True))

    def is_key(column: Column) -> bool:
        return column.type in ("text", "boolean") or column in of_lookups

    found = _nearest([feature], lambda column: isinstance(column, Input) or is_key(column))
    return found if all(map(is_key, found)) else []


def _replaced(feature: Column) -> list[Column]:
    """The number that a feature has taken the place and the name of, if any. The reader knows its units."""
    namesakes = (x for x in walk(feature.args) if isinstance(x, Column) and x.name == feature.name)
    return [x for x in namesakes if x.type in NUMERIC and not x.out_of_fold][:1]


def _nearest(roots: Iterable[Expr], wanted: Callable[[Column], bool]) -> list[Column]:
    """The first wanted column on each path from the roots to the inputs."""
    found, seen, waiting = [], set(), list(roots)
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            if isinstance(node, Column) and wanted(node):
                found.append(node)
            else:
                waiting += node.args[::-1]
    return found
