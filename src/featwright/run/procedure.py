"""The whole of learning: features, tuning and the choice of a model. An honest score repeats all of it."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.discover import FOLDS, AutoFeatures
from featwright.errors import DataError, FeatwrightWarning
from featwright.fitting.selectors import matches
from featwright.fitting.transformer import Transformer
from featwright.models import Family, Fold, Model
from featwright.models.metrics import Metric
from featwright.recipe import Recipe
from featwright.report.progress import Progress
from featwright.run.data import Data
from featwright.run.options import Options
from featwright.run.splits import Splitter
from featwright.steps import Drop

ROWS_FOR_HOLD_OUT = 20_000  # from here, one held-out part is as steady as cross-validation of a small table
HELD_OUT = 0.2


def matrix(features: pl.DataFrame) -> np.ndarray:
    return np.asarray(features.to_numpy(), dtype=np.float64)


@dataclass(frozen=True)
class Features:
    """A fitted recipe, with its training rows as a model takes them."""

    recipe: Recipe
    X: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Candidate:
    family: Family
    settings: dict[str, Any]
    score: float


@dataclass(frozen=True)
class Fitted:
    recipe: Recipe
    model: Model
    ranking: list[Candidate]  # the chosen one first

    def predict(self, X: pl.DataFrame) -> np.ndarray:
        return self.model.predict(matrix(self.recipe.transform(X)))


@dataclass(frozen=True)
class FeatureMaker:
    data: Data
    options: Options
    own_steps: Sequence[Transformer]

    def discover(self, model: Literal["trees", "linear"], rows: np.ndarray, time_limit: float | None) -> Features:
        options = self.options
        auto = AutoFeatures(
            model, metric=options.metric, effort=options.effort, time_limit=time_limit,
            max_features=options.max_features, discover=options.discover,
        )  # fmt: skip
        return self.fit([*self.own_steps, *self._dropping_unused(), auto], rows)

    def fit(self, steps: Sequence[Transformer], rows: np.ndarray) -> Features:
        data, options = self.data, self.options
        recipe = Recipe(
            steps, group=options.group, time=options.time, task=data.problem.task, folds=FOLDS, seed=options.seed
        )
        X = data.X[rows]
        if not self.own_steps:  # gone before the fit, an id can't hide that two rows are copies
            X = pl.DataFrame([c for c in X.get_columns() if c.name not in data.unused or c.name in self._for_folds])
        features, target = recipe.prepare(X, data.target_series(rows))
        if not features.width:
            raise DataError("No column can be learnt from: each is constant, an id, or of an unsupported type.")
        return Features(recipe.expanded(), matrix(features), data.outcome.encode(target).astype(data.y.dtype))

    @property
    def _for_folds(self) -> list[str]:
        return [*(self.options.group or ()), *(self.options.time or ())]

    def _dropping_unused(self) -> list[Transformer]:
        """By pattern, as the user's steps may have dropped them already."""
        names = [name for name in self.data.unused if self.own_steps or name in self._for_folds]
        return [Drop(matches(f"^(?:{'|'.join(map(re.escape, names))})$"))] if names else []


@dataclass(frozen=True)
class Procedure:
    maker: FeatureMaker
    families: Sequence[Family]
    metric: Metric
    time_limit: float | None  # for each search
    progress: Progress

    @property
    def data(self) -> Data:
        return self.maker.data

    @property
    def steps(self) -> int:
        return 2 * len(self.families) + 1

    def fit(self, rows: np.ndarray, folds: int) -> Fitted:
        splitter = Splitter(self.data, rows, self.maker.options)
        splits = splitter.hold_out(HELD_OUT) if len(rows) >= ROWS_FOR_HOLD_OUT else splitter.folds(folds)
        candidates, found = [], {}
        for family in self.families:
            self.progress.step(f"Finding features for {family.title}")
            found[family.name] = self.maker.discover(family.features, rows, self.time_limit)
            self.progress.step(f"Tuning {family.title}")
            tried = [self._fold(found[family.name].recipe, split.learn, split.held) for split in splits]
            settings, predictions = family.tune(tried, self.data.problem)
            truth = np.concatenate([fold.y_held for fold in tried])
            score = self.metric.score(truth, np.concatenate(predictions), self.data.problem)
            candidates.append(Candidate(family, settings, score))
        sign = -1 if self.metric.higher_is_better else 1
        ranking = sorted(candidates, key=lambda candidate: (np.isnan(candidate.score), sign * candidate.score))
        best, features = ranking[0], found[ranking[0].family.name]
        self.progress.step(f"Fitting {best.family.title}")
        return Fitted(
            features.recipe, best.family.fit(features.X, features.y, self.data.problem, best.settings), ranking
        )

    def _fold(self, recipe: Recipe, learn: np.ndarray, held: np.ndarray) -> Fold:
        """The same steps, learning anew."""
        with warnings.catch_warnings(action="ignore", category=FeatwrightWarning):  # they would only repeat
            features = self.maker.fit(recipe.steps, learn)
            return Fold(features.X, features.y, matrix(features.recipe.transform(self.data.X[held])), self.data.y[held])
