"""Recipes fitted on some of the rows, and their output as models take it."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.discover import FOLDS, AutoFeatures
from featwright.fitting.selectors import matches
from featwright.fitting.training import Settings, as_names
from featwright.fitting.transformer import Transformer
from featwright.models import Fold, Kind
from featwright.recipe import Recipe
from featwright.run.data import Data
from featwright.run.efforts import Level
from featwright.run.options import Options
from featwright.run.splits import Split, governing
from featwright.steps import Drop


def matrix(features: pl.DataFrame) -> np.ndarray:
    """A few rows may give no feature at all, and libraries refuse an empty matrix."""
    return np.asarray(features.to_numpy(), np.float64) if features.width else np.zeros((len(features), 1))


@dataclass(frozen=True)
class Features:
    """A fitted recipe, with its training rows as a model takes them: out of fold, and without the trimmed ones."""

    recipe: Recipe
    X: np.ndarray
    y: np.ndarray
    rows: np.ndarray  # that it was fitted on


@dataclass(frozen=True)
class FeatureMaker:
    data: Data
    options: Options
    own_steps: Sequence[Transformer]

    def discover(self, kind: Kind, rows: np.ndarray, effort: Level, most: int | None = None) -> Features:
        options = self.options
        most = most if options.max_features is None else options.max_features
        auto = AutoFeatures(kind, metric=options.metric, effort=effort, max_features=most, discover=options.discover)
        return self._fit([*self.own_steps, *self._dropping_unused(), auto], rows)

    def refit(self, found: Features, rows: np.ndarray) -> Features:
        """The same steps, learning anew."""
        return found if np.array_equal(rows, found.rows) else self._fit(found.recipe.steps, rows, found.recipe)

    def fold(self, found: Features, split: Split) -> Fold:
        features = self.refit(found, split.learn)
        held = matrix(features.recipe.transform(self.data.X[split.held]))
        return Fold(features.X, features.y, held, self.data.y[split.held])

    def changed(self, **options: Any) -> FeatureMaker:
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **options))

    def without(self, columns: Sequence[str], why: str) -> FeatureMaker:
        data = dataclasses.replace(self.data, unused=self.data.unused | dict.fromkeys(columns, why))
        return dataclasses.replace(self, data=data)

    def _fit(self, steps: Sequence[Transformer], rows: np.ndarray, origin: Recipe | None = None) -> Features:
        data, X = self.data, self.data.X[rows]
        settings = Settings(*governing(X, self.options), data.problem.task, FOLDS, self.options.seed)
        if not self.own_steps:  # gone before the fit, an id can't hide that two rows are copies
            X = pl.DataFrame([c for c in X.get_columns() if c.name not in data.unused or c.name in self._for_folds])
        recipe = Recipe(steps, **vars(settings))
        features, target = recipe.prepare(X, data.target_series(rows))
        recipe = recipe.expanded()
        if origin:
            plan = dataclasses.replace(recipe.plan_, findings=origin.plan_.findings)
            recipe = Recipe.fitted(recipe.steps, settings, plan)
        return Features(recipe, matrix(features), data.outcome.encode(target).astype(data.y.dtype), rows)

    @property
    def _for_folds(self) -> list[str]:
        return [*as_names(self.options.group), *as_names(self.options.time)]

    def _dropping_unused(self) -> list[Transformer]:
        """By pattern, as the user's steps may have dropped them already."""
        names = [name for name in self.data.unused if self.own_steps or name in self._for_folds]
        return [Drop(matches(f"^(?:{'|'.join(map(re.escape, names))})$"))] if names else []
