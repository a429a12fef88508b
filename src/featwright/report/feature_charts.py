"""Each feature against the target: an encoding by its category, and a number in its own units."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.errors import without_notices
from featwright.expr import Column, Expr, Feature, Input, Lookup, walk
from featwright.fitting.target import Target
from featwright.plan.describe import before_preprocessing
from featwright.recipe import Recipe
from featwright.report.counting import ChartData
from featwright.report.counting.grouping import MIN_GROUP_ROWS, RowGroups
from featwright.report.counting.target_by_group import TargetByGroup
from featwright.report.counting.variables import BINS, Variable, typed_values

ROWS_CHARTED = 50_000
_FEW_CATEGORIES = 12


@dataclass(frozen=True)
class FeatureGroup:
    """One feature, or several that only make sense together, such as a column's dummies."""

    name: str
    positions: Sequence[int]  # among the recipe's outputs
    importance: float


@dataclass(frozen=True)
class RecipeSample:
    """A fitted recipe, with up to ROWS_CHARTED of its training rows before and after it."""

    recipe: Recipe
    groups: Sequence[FeatureGroup]
    table: pl.DataFrame
    table_y: np.ndarray
    table_weights: np.ndarray | None
    X: np.ndarray  # as the model saw it: out of fold, and without any rows that a step trimmed
    y: np.ndarray
    weights: np.ndarray | None


class FeatureCharts:
    """The charts for groups of a recipe's features. A feature that uses the target is shown out of fold."""

    def __init__(self, sample: RecipeSample, target: Target, groups: Sequence[Sequence[int]]) -> None:
        plan = sample.recipe.plan_
        self._cores = [before_preprocessing(output) for output in plan.outputs]
        self._X, self._of_model_rows = sample.X, TargetByGroup.of(target, sample.y).weighted(sample.weights)
        self._of_table_rows = TargetByGroup.of(target, sample.table_y).weighted(sample.table_weights)
        self._bins = int(np.clip(len(sample.y) // (2 * MIN_GROUP_ROWS), 2, BINS))
        firsts = [self._cores[group[0]] for group in groups]
        wanted = [
            x for x in dict.fromkeys([*firsts, *map(_category_behind, firsts)]) if x is not None and not x.out_of_fold
        ]
        plan = dataclasses.replace(plan, outputs=[Feature(str(i), x, "", "", {}) for i, x in enumerate(wanted)])
        with without_notices():
            values = (
                Recipe.fitted(sample.recipe.steps, sample.recipe._settings(), plan)
                .transform(sample.table)
                .get_columns()
            )
        self._computed: dict[Column | None, pl.Series] = dict(zip(wanted, values, strict=True))

    def rates(self, positions: Sequence[int]) -> ChartData:
        by_group, grouping = self._grouping(positions)
        shown = grouping.without_small_groups()
        return by_group.rates(shown) | {"merged": shown is not grouping}

    def _grouping(self, positions: Sequence[int]) -> tuple[TargetByGroup, RowGroups]:
        core, values = self._cores[positions[0]], self._X[:, positions]
        looked_up = any(isinstance(node, Lookup) for node in walk([core]))
        if (key := _category_behind(core)) is not None and key in self._computed:
            category = Variable(key.name, typed_values(self._computed[key]))
            encodes = len(positions) > 1 or looked_up
            if (encodes or category.distinct <= _FEW_CATEGORIES) and not category.levels().mostly_rare:
                return self._of_table_rows, category.levels()
        if len(positions) > 1 and (dummies := self._dummies(positions, values)):
            return self._of_model_rows, dummies
        name = f"{core.name} (encoded)" if looked_up and key is not None and key.name == core.name else core.name
        if core in self._computed:
            return self._of_table_rows, Variable(name, typed_values(self._computed[core])).levels(self._bins)
        return self._of_model_rows, Variable(name, pl.Series(values[:, 0], nan_to_null=True)).levels(self._bins)

    def _dummies(self, positions: Sequence[int], values: np.ndarray) -> RowGroups | None:
        """The rows by which of the columns is set, if they are dummies, whatever scaling they have had since."""
        high, low = values == values.max(axis=0), values == values.min(axis=0)
        on = high & ~low
        if not (high | low).all() or on.sum(axis=1).max() > 1:
            return None
        names = pl.Series([*(self._cores[position].name for position in positions), "(none)"])
        which = np.where(on.any(axis=1), on.argmax(axis=1), len(positions))
        return Variable(getattr(self._cores[positions[0]], "family", None) or "", names.gather(which)).levels()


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
