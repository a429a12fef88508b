"""The whole of learning: features, tuning and the choice of a model. An honest score repeats all of it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from featwright.discover import AutoFeatures
from featwright.errors import DataError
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
class Procedure:
    data: Data
    options: Options
    own_steps: Sequence[Transformer]
    families: Sequence[Family]
    metric: Metric
    progress: Progress

    def refit(self, rows: np.ndarray, ranking: list[Candidate]) -> Fitted:
        best = ranking[0]
        self.progress.step(f"Fitting {best.family.title}")
        recipe, X, y = self.features(best.family, rows)
        return Fitted(recipe, best.family.fit(X, y, self.data.problem, best.settings), ranking)

    def compare(self, rows: np.ndarray, count: int) -> list[Candidate]:
        splitter = Splitter(self.data, rows, self.options)
        splits = splitter.hold_out(HELD_OUT) if len(rows) >= ROWS_FOR_HOLD_OUT else splitter.folds(count)
        candidates = []
        for family in self.families:
            self.progress.step(f"Trying {family.title}")
            folds = []
            for split in splits:
                recipe, X, y = self.features(family, split.learn)
                folds.append(Fold(X, y, matrix(recipe.transform(self.data.X[split.held])), self.data.y[split.held]))
            settings, predictions = family.tune(folds, self.data.problem)
            truth = np.concatenate([fold.y_held for fold in folds])
            score = self.metric.score(truth, np.concatenate(predictions), self.data.problem)
            candidates.append(Candidate(family, settings, score))
        sign = -1 if self.metric.higher_is_better else 1
        return sorted(candidates, key=lambda candidate: (np.isnan(candidate.score), sign * candidate.score))

    def features(self, family: Family, rows: np.ndarray) -> tuple[Recipe, np.ndarray, np.ndarray]:
        data, options = self.data, self.options
        recipe = Recipe(
            [*self.own_steps, *self._dropping_unused(), AutoFeatures(family.features)],
            group=options.group, time=options.time, task=data.problem.task, seed=options.seed,
        )  # fmt: skip
        X = data.X[rows]
        if not self.own_steps:  # gone before the fit, an id can't hide that two rows are copies
            X = pl.DataFrame([c for c in X.get_columns() if c.name not in data.unused or c.name in self._for_folds])
        features, target = recipe.prepare(X, data.target_series(rows))
        if not features.width:
            raise DataError("No column can be learnt from: each is constant, an id, or of an unsupported type.")
        y = data.outcome.encode(target)
        return recipe._as_recipe(), matrix(features), y.astype(data.y.dtype)

    @property
    def _for_folds(self) -> list[str]:
        return [*(self.options.group or ()), *(self.options.time or ())]

    def _dropping_unused(self) -> list[Transformer]:
        """By pattern, as the user's steps may have dropped them already."""
        names = [name for name in self.data.unused if self.own_steps or name in self._for_folds]
        return [Drop(matches(f"^(?:{'|'.join(map(re.escape, names))})$"))] if names else []
