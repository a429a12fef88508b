"""Recipes fitted on some of the rows, and their output as models take it."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.discover import FOLDS, AutoFeatures
from featwright.errors import DataError
from featwright.fitting.splits import Split
from featwright.fitting.training_table import as_column_names
from featwright.fitting.transformer import Transformer
from featwright.models import Dataset, FeatureKind, Fold
from featwright.models.base import matrix
from featwright.recipe import Recipe
from featwright.steps import Predictors
from featwright.tables.frames import with_formats
from featwright.training.data import Data
from featwright.training.efforts import EffortLevel
from featwright.training.options import Options


@dataclass(frozen=True)
class Features:
    """A fitted recipe, with its training rows as a model takes them: out of fold, and without the trimmed ones."""

    recipe: Recipe
    data: Dataset
    rows: np.ndarray  # that it was fitted on

    def check_any(self) -> None:
        if not self.recipe.plan_.outputs:
            raise DataError("No column can be learnt from: each is constant, an id, or of an unsupported type.")


@dataclass(frozen=True)
class FeatureMaker:
    data: Data
    options: Options
    own_steps: Sequence[Transformer]  # the user's, which run first

    def discover(self, kind: FeatureKind, rows: np.ndarray, effort: EffortLevel, most: int | None = None) -> Features:
        options, roles, predictors = self.options, self.data.roles, self.data.predictors
        if not (predictors or self.data.related):
            raise DataError("No column is left to learn from.")
        auto = AutoFeatures(
            "linear" if kind == "linear" else "trees",
            metric=options.metric,
            positive=self.data.target.labels[self.data.target.positive] if self.data.problem.classes == 2 else None,
            effort=effort,
            max_features=most if options.max_features is None else options.max_features,
            discover=options.discover,
            not_ids=[name for name in predictors if name in (*as_column_names(options.use), *roles.group, *roles.time)],
        )
        # The recipe itself names the predictors, so that no other column comes back when it is refitted.
        first = [Predictors(predictors)] if roles.excluded else []
        # Nested, or errors would misnumber the user's steps.
        return self._fit([Recipe([*first, *self.own_steps]), auto], rows)

    def refit(self, found: Features, rows: np.ndarray) -> Features:
        """The same steps, fitted on other rows."""
        if np.array_equal(rows, found.rows):
            return found
        features = self._fit(found.recipe.steps, rows)
        return dataclasses.replace(features, recipe=features.recipe.with_findings_of(found.recipe))

    def fold(self, found: Features, split: Split) -> Fold:
        features = self.refit(found, split.train)
        X = matrix(features.recipe.transform(self.data.X[split.validation]))
        return Fold(features.data, Dataset(X, self.data.y[split.validation]))

    def without_discovery(self) -> FeatureMaker:
        return dataclasses.replace(self, options=dataclasses.replace(self.options, discover=False))

    def prepare(self, steps: Sequence[Transformer], rows: np.ndarray) -> tuple[Recipe, pl.DataFrame, pl.Series]:
        """The fitted recipe, and the rows' out-of-fold features and target."""
        X = with_formats(self.data.X[rows], self.data.formats)
        recipe = Recipe(steps, **vars(self.data.fit_settings(X, FOLDS)))
        features, y = recipe.prepare(X, self.data.target.decode(self.data.y[rows]))
        return self._without_derived(recipe.expanded()), features, y

    def _fit(self, steps: Sequence[Transformer], rows: np.ndarray) -> Features:
        recipe, features, y = self.prepare(steps, rows)
        for x in recipe.plan_.inputs:
            if (why := self.data.roles.excluded.get(x.name)) and why.is_strict:
                raise DataError(f"Your steps use {x.name!r}, which is left out ({why.value}).")
        return Features(recipe, Dataset(matrix(features), self.data.target.encode(y).astype(self.data.y.dtype)), rows)

    def _without_derived(self, recipe: Recipe) -> Recipe:
        """A recipe must not speak of a column that the user's table doesn't have."""
        if not (derived := self.data.derived):
            return recipe
        dropped = [entry for entry in recipe.plan_.dropped if entry.column not in derived]
        plan = dataclasses.replace(recipe.plan_, training_columns=self.data.columns, dropped=dropped)
        group, time = (
            [name for name in as_column_names(x) if name not in derived] for x in (recipe.group, recipe.time)
        )
        settings = dataclasses.replace(recipe._settings(), group=group or None, time=time or None)
        return Recipe.fitted(recipe.steps, settings, plan)
