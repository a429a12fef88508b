"""Recipes fitted on some of the rows, and their output as models take it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featwright.discover import FOLDS, AutoFeatures
from featwright.errors import DataError
from featwright.fitting.splits import RowSplit
from featwright.fitting.training_table import as_column_names
from featwright.fitting.transformer import Transformer
from featwright.models import Dataset, FeatureKind, Fold
from featwright.models.base import matrix
from featwright.models.scorecard import scorecard_steps
from featwright.plan.history import event_inputs
from featwright.recipe import Recipe
from featwright.steps import Drop, Predictors
from featwright.tables.frames import with_formats
from featwright.training.constraints import constrained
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


def feature_matrices(
    recipes: Mapping[FeatureKind, Recipe], X: pl.DataFrame, related: Mapping[str, Any] | None = None
) -> dict[FeatureKind, np.ndarray]:
    """Each recipe's output. `related` replaces tables by name, in the recipes that use them."""
    matrices = {}
    for kind, recipe in recipes.items():
        own = {name: table for name, table in (related or {}).items() if name in event_inputs(recipe.plan_.attached)}
        matrices[kind] = matrix(recipe.transform(X, related=own))
    return matrices


class Prepared(NamedTuple):
    """A fitted recipe, and the out-of-fold features of the rows that it didn't trim."""

    recipe: Recipe
    features: pl.DataFrame
    y: pl.Series
    weights: np.ndarray | None
    monotone: Sequence[int]  # the direction of each feature, where there are constraints


@dataclass(frozen=True)
class FeatureMaker:
    data: Data
    options: Options
    own_steps: Sequence[Transformer]  # the user's, which run first

    def discover(self, kind: FeatureKind, rows: np.ndarray, effort: EffortLevel, most: int | None = None) -> Features:
        predictors = self.data.predictors
        if not (predictors or self.data.related):
            raise DataError("No column is left to learn from.")
        # The recipe itself names the predictors, so that no other column comes back when it is refitted.
        first = [Predictors(predictors)] if len(predictors) < self.data.X.width else []
        # Nested, or errors would misnumber the user's steps.
        return self._fit([Recipe([*first, *self.own_steps]), self._automatic_steps(kind, effort, most)], rows)

    def _automatic_steps(self, kind: FeatureKind, effort: EffortLevel, most: int | None) -> Transformer:
        options, roles, predictors = self.options, self.data.roles, self.data.predictors
        monotone = {name: sign for name, sign in (options.monotone or {}).items() if name in predictors}
        if kind == "scorecard":
            # Later rows would all fall in a time's last bin, or in none.
            time = [name for name in roles.time if name in predictors and name not in monotone]
            steps = scorecard_steps(monotone, self.data.problem)
            return Recipe([Drop(time), *steps] if time else steps)
        return AutoFeatures(
            kind,  # type: ignore[arg-type]
            metric=options.metric,
            positive=self.data.target.labels[self.data.target.positive] if self.data.problem.classes == 2 else None,
            effort=effort,
            max_features=most if options.max_features is None else options.max_features,
            discover=options.discover,
            monotone=monotone,
            not_ids=[name for name in predictors if name in (*as_column_names(options.use), *roles.group, *roles.time)],
        )

    def refit(self, found: Features, rows: np.ndarray) -> Features:
        """The same steps, fitted on other rows."""
        if np.array_equal(rows, found.rows):
            return found
        features = self._fit(found.recipe.steps, rows)
        return dataclasses.replace(features, recipe=features.recipe.with_findings_of(found.recipe))

    def fold(self, found: Features, split: RowSplit) -> Fold:
        features = self.refit(found, split.train)
        X = matrix(features.recipe.transform(self.data.X[split.validation]))
        return Fold(features.data, Dataset(X, self.data.y[split.validation], self.data.weights_of(split.validation)))

    def without_discovery(self) -> FeatureMaker:
        return dataclasses.replace(self, options=dataclasses.replace(self.options, discover=False))

    def raw(self) -> FeatureMaker:
        """With nothing but default preprocessing of the main table."""
        data = dataclasses.replace(self.data, related=())
        return dataclasses.replace(self.without_discovery(), own_steps=(), data=data)

    def prepare(self, steps: Sequence[Transformer], rows: np.ndarray) -> Prepared:
        X = with_formats(self.data.X[rows], self.data.formats)
        recipe = Recipe(steps, **vars(self.data.fit_settings(X, FOLDS)))
        features, y, *weights = recipe.prepare(
            X, self.data.target.decode(self.data.y[rows]), self.data.weights_of(rows)
        )
        fitted, monotone = constrained(self._without_derived(recipe.expanded()), self.options.monotone or {})
        features = pl.DataFrame({name: features.get_column(name) for name in fitted.plan_.names} or None, height=len(y))
        return Prepared(fitted, features, y, np.asarray(weights[0], float) if weights else None, monotone)

    def _fit(self, steps: Sequence[Transformer], rows: np.ndarray) -> Features:
        recipe, features, y, weights, monotone = self.prepare(steps, rows)
        for x in recipe.plan_.inputs:
            if (why := self.data.roles.excluded.get(x.name)) and why.is_strict:
                raise DataError(f"Your steps use {x.name!r}, which is left out ({why.value}).")
        codes = self.data.target.encode(y).astype(self.data.y.dtype)
        return Features(recipe, Dataset(matrix(features), codes, weights, monotone, features.columns), rows)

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
