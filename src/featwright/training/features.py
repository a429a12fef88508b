"""Recipes fitted on some of the rows, and their output as models take it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.discover import FOLDS, AutoFeatures
from featwright.errors import DataError
from featwright.fitting.splits import Split
from featwright.fitting.training_table import FitSettings, as_column_names
from featwright.fitting.transformer import Transformer
from featwright.models import Dataset, FeatureKind, Fold
from featwright.models.base import matrix
from featwright.recipe import Recipe
from featwright.steps import Keep
from featwright.tables.kinds import kind_of
from featwright.training.data import BARRED, Data
from featwright.training.efforts import Level
from featwright.training.options import Options
from featwright.training.own_steps import lending, named_in
from featwright.training.splits import governing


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
    own_steps: Sequence[Transformer]

    def discover(self, kind: FeatureKind, rows: np.ndarray, effort: Level, most: int | None = None) -> Features:
        options = self.options
        if not self._shown:
            raise DataError("No column is left to learn from.")
        most = most if options.max_features is None else options.max_features
        auto = AutoFeatures(
            kind,
            metric=options.metric,
            positive=options.positive,
            effort=effort,
            max_features=most,
            discover=options.discover,
            not_ids=self._not_ids(),
        )
        # The recipe itself leaves out what is set aside, so that none of it comes back when it is refitted.
        first = [Keep(self._shown)] if self.data.unused else []
        own = lending(self.own_steps, [name for name in self._shown if name in self.data.unused])
        return self._fit([Recipe([*first, *own]), auto], rows)  # nested, or errors would misnumber the user's steps

    def refit(self, found: Features, rows: np.ndarray) -> Features:
        """The same steps, learning anew."""
        return found if np.array_equal(rows, found.rows) else self._fit(found.recipe.steps, rows, found.recipe)

    def fold(self, found: Features, split: Split) -> Fold:
        features = self.refit(found, split.train)
        held = matrix(features.recipe.transform(self.data.X[split.validation]))
        return Fold(features.data, Dataset(held, self.data.y[split.validation]))

    def changed(self, **options: Any) -> FeatureMaker:
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **options))

    def without(self, columns: Sequence[str], why: str) -> FeatureMaker:
        data = dataclasses.replace(self.data, unused=self.data.unused | dict.fromkeys(columns, why))
        return dataclasses.replace(self, data=data)

    def _fit(self, steps: Sequence[Transformer], rows: np.ndarray, earlier: Recipe | None = None) -> Features:
        data, X = self.data, self.data.X[rows]
        settings = FitSettings(*governing(X, self.options), data.problem.task, FOLDS, self.options.seed)
        # Gone before the fit, an id can't hide that two rows are copies.
        X = pl.DataFrame([X.get_column(name) for name in self._given])
        recipe = Recipe(steps, **vars(settings))
        features, y = recipe.prepare(X, data.target_series(rows))
        recipe = recipe.expanded()
        for x in recipe.plan_.inputs:
            if (why := data.unused.get(x.name)) in BARRED:
                raise DataError(f"Your steps use {x.name!r}, which is left out ({why}).")
        recipe = recipe.with_findings_of(earlier) if earlier else recipe
        return Features(recipe, Dataset(matrix(features), data.target.encode(y).astype(data.y.dtype)), rows)

    @functools.cached_property
    def _shown(self) -> list[str]:
        """The columns that the steps get."""
        hidden = self.data.unused.keys() - named_in(list(self.own_steps), self.data.unused)
        return [name for name in self.data.X.columns if name not in hidden]

    @functools.cached_property
    def _given(self) -> list[str]:
        """Those, and the ones that the folds need."""
        needed = {*self._shown, *as_column_names(self.options.group), *as_column_names(self.options.time)}
        return [name for name in self.data.X.columns if name in needed]

    def _not_ids(self) -> list[str]:
        """A column that is first only because others are gone is no row counter."""
        X, first = self.data.X, self._given[0]
        moved_up = first != X.columns[0] and kind_of(first, X.get_column(first)) != "id"
        return [*as_column_names(self.options.use), *[first] * moved_up]
