"""The rows that are searched, with their target and their splits."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.discover.candidates import Candidate, Names
from featwright.fitting.selectors import everything
from featwright.models import Problem
from featwright.recipe import Recipe
from featwright.steps import Keep, Step

_FEW_ROWS = 3_000
_ROWS_FOR_TWO_SPLITS = 15_000
_FOLD, _PART, _TARGET = "\0fold", "\0part", "\0target"


@dataclass(frozen=True, eq=False)
class Split:
    folds: np.ndarray  # marks the folds that it learns from
    learn: np.ndarray
    held: np.ndarray


@dataclass(eq=False)
class Sample:
    y: np.ndarray
    problem: Problem
    labels: list[str]  # of the outputs that a target encoding has, where there are several
    fold: np.ndarray
    trains_on: np.ndarray
    parts: int  # with both groups and time, the folds in each span of time; else 1
    forward: bool
    names: Names

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def is_small(self) -> bool:
        return self.rows < _FEW_ROWS

    @functools.cached_property
    def outcomes(self) -> np.ndarray:
        """(rows, outputs): the number, or 0/1 for the last of two classes or for each of many."""
        classes = self.problem.classes
        return (self.y[:, None] == np.arange(classes == 2, classes) if classes else self.y[:, None]).astype(float)

    @functools.cached_property
    def splits(self) -> list[Split]:
        present = np.unique(self.fold)
        spans = np.unique(present // self.parts)
        if self.forward:
            groups = np.array_split(spans[len(spans) // 2 :], 3 if self.is_small else 2)
            helds = [present[np.isin(present // self.parts, group)] for group in groups]
            if self.parts > 1:
                helds = [held[held % self.parts % 2 == i % 2] for i, held in enumerate(helds)]
        elif self.is_small:
            helds = np.array_split(present, min(len(present), 6))
        else:
            helds = [present[i : i + 1] for i in range(4 if self.rows < _ROWS_FOR_TWO_SPLITS else 2)]
        splits = []
        for held in filter(len, helds):
            folds = self.trains_on[held].all(axis=0)
            splits.append(Split(folds, np.flatnonzero(folds[self.fold]), np.flatnonzero(np.isin(self.fold, held))))
        return [split for split in splits if len(split.learn) >= 10 and self._can_be_folded(split)]

    def _can_be_folded(self, split: Split) -> bool:
        """What uses the target is out of fold inside a split too, which takes two folds of each kind."""
        spans, parts = (len(np.unique(of_row)) for of_row in np.divmod(self.fold[split.learn], self.parts))
        return spans > 1 and parts >= min(self.parts, 2)

    @functools.cached_property
    def held(self) -> np.ndarray:
        """The rows that get a prediction, in the order in which predictions come."""
        return np.concatenate([split.held for split in self.splits])

    def inner_uses(self, split: Split) -> tuple[np.ndarray, np.ndarray]:
        """For values that are out of fold inside a split: each model's folds, and each row's model."""
        inner = np.flatnonzero(split.folds)
        model = np.full(len(split.folds), len(inner))
        model[inner] = np.arange(len(inner))
        return np.vstack([self.trains_on[inner] & split.folds, split.folds]), model[self.fold]

    def by_steps(self, steps: Sequence[Step], inputs: Sequence[Candidate], split: Split) -> np.ndarray:
        """What steps add, when fitted on a split as the final recipe will be on all rows."""
        fold, part = np.divmod(self.fold, self.parts)
        table = pl.DataFrame({x.name: x.values for x in inputs} | {_FOLD: fold, _PART: part})
        recipe = Recipe(
            [*steps, Keep(everything() - table.columns)],
            group=_FOLD if not self.forward else _PART if self.parts > 1 else None,
            time=_FOLD if self.forward else None,
            task=self.problem.task,
            folds=max(int(split.folds.sum()), 2),
        )
        learnt = recipe.fit_transform(table[split.learn], pl.Series(_TARGET, self.y[split.learn])).to_numpy()
        values = np.full((self.rows, learnt.shape[1]), np.nan)
        values[split.learn], values[split.held] = learnt, recipe.transform(table[split.held]).to_numpy()
        return values
