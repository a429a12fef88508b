"""The rows that are searched, with their target and their splits."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from featwright.discover import thresholds as th
from featwright.discover.candidates import Candidate, Derived, NameRegistry, from_step
from featwright.expr.conversions import to_text
from featwright.fitting.selectors import everything
from featwright.fitting.splits import RowFolds, RowSplit
from featwright.fitting.target import Target
from featwright.models import Problem
from featwright.models.base import weights_of
from featwright.recipe import Recipe
from featwright.steps import Bin, Keep, Step
from featwright.steps.target import outcome_name

_FOLD, _PART, _TARGET = "\0fold", "\0part", "\0target"


@dataclass(frozen=True, eq=False)
class SearchSample:
    y: np.ndarray
    target: Target
    folds: RowFolds
    seed: int
    has_all_rows: bool  # of the table, rather than a sample of them
    names: NameRegistry
    weights: np.ndarray | None = None  # in units of one row
    _bins: dict[Candidate, Candidate] = field(default_factory=dict)

    @functools.cached_property
    def problem(self) -> Problem:
        return Problem.of(self.target, self.seed)

    @property
    def rows(self) -> int:
        return len(self.y)

    @property
    def is_small(self) -> bool:
        return self.rows < th.SMALL_ROWS

    @property
    def can_target_encode(self) -> bool:
        return self.problem.classes <= th.MAX_ENCODED_CLASSES

    @functools.cached_property
    def outcomes(self) -> np.ndarray:
        """(rows, outputs): the number, or 0/1 for the last of two classes or for each of many."""
        classes = self.problem.classes
        return (self.y[:, None] == np.arange(classes == 2, classes) if classes else self.y[:, None]).astype(float)

    @property
    def outcome(self) -> str:
        """The words for what a target encoding averages."""
        name, labels = self.target.name, list(self.target.outcomes)
        return f"the rate of each class of {name}" if len(labels) > 1 else f"the {outcome_name(name, labels[0])}"

    def name_per_output(self, wanted: str) -> str:
        """A free name for a feature that has a column for each of many classes."""
        return self.names.new(wanted, [to_text(label) for label in self.target.labels if self.problem.outputs > 1])

    def bins(self, x: Candidate) -> Candidate:
        """The number in quantile bins. Families share these, so that a recipe has them once."""
        if x not in self._bins:
            name, count = self.names.new(f"{x.name}_bin"), th.SMALL_CROSS_BINS if self.is_small else th.CROSS_BINS
            step = Bin(x.name, "quantile", bins=count, suffix=name[len(x.name) :])
            self._bins[x] = from_step(name, step, [x], f"the range of {x.phrase}", Derived.BINS)
        return self._bins[x]

    @functools.cached_property
    def splits(self) -> list[RowSplit]:
        present, parts = self.folds.present, self.folds.parts
        size = "small" if self.is_small else "medium" if self.rows < th.LARGE_ROWS else "large"
        if self.folds.forward:
            spans = np.unique(present // parts)
            periods = np.array_split(spans[len(spans) // 2 :], th.FORWARD_SPLITS[size])
            validated = [present[np.isin(present // parts, period)] for period in periods]
            if parts > 1:  # half of the groups, so that the other half is left to train on
                validated = [folds[folds % parts % 2 == i % 2] for i, folds in enumerate(validated)]
        else:
            validated = np.array_split(present, th.SPLITS[size] if self.is_small else len(present) or 1)
        return list(filter(self._can_train, map(self.folds.split, filter(len, validated[: th.SPLITS[size]]))))

    def _can_train(self, split: RowSplit) -> bool:
        """What uses the target is out of fold inside a split too, which takes two folds of each kind."""
        spans, parts = (len(np.unique(of)) for of in np.divmod(self.folds.of_row[split.train], self.folds.parts))
        return len(split.train) >= th.MIN_TRAIN_ROWS and spans > 1 and parts >= min(self.folds.parts, 2)

    @functools.cached_property
    def validation_rows(self) -> np.ndarray:
        """The rows that get a prediction, in the order in which predictions come."""
        return np.concatenate([split.validation for split in self.splits])

    def known_share(self, codes: np.ndarray) -> float:
        """Of the first split's validation rows, those whose level its training rows have too."""
        split = self.splits[0]
        return float(np.isin(codes[split.validation], codes[split.train], kind="table").mean())

    @functools.cached_property
    def periods(self) -> np.ndarray | None:
        """Each row's span of time, if the folds run forward."""
        return self.folds.of_row // self.folds.parts if self.folds.forward else None

    def training_folds(self, split: RowSplit) -> np.ndarray:
        """As a mask."""
        return np.bincount(self.folds.of_row[split.train], minlength=len(self.folds.trains_on)) > 0

    def inner_folds(self, split: RowSplit) -> tuple[np.ndarray, np.ndarray]:
        """For values that are out of fold inside a split: the folds that each fit uses, and each row's fit."""
        training = self.training_folds(split)
        fit = np.where(training, training.cumsum() - 1, training.sum())
        return np.vstack([self.folds.trains_on[training] & training, training]), fit[self.folds.of_row]

    def fit_steps(self, steps: Sequence[Step], inputs: Sequence[Candidate], split: RowSplit) -> np.ndarray:
        """The columns that steps add, when fitted on a split as the final recipe will be on all rows."""
        fold, part = np.divmod(self.folds.of_row, self.folds.parts)
        table = pl.DataFrame({x.name: x.series for x in inputs} | {_FOLD: fold, _PART: part})
        recipe = Recipe(
            [*steps, Keep(everything() - table.columns)],
            group=_FOLD if not self.folds.forward else _PART if self.folds.parts > 1 else None,
            time=_FOLD if self.folds.forward else None,
            task=self.problem.task,
            folds=max(int(self.training_folds(split).sum()), 2),
        )
        y, weights = pl.Series(_TARGET, self.y[split.train]), weights_of(self.weights, split.train)
        train = recipe.fit_transform(table[split.train], y, sample_weight=weights).to_numpy()
        values = np.full((self.rows, train.shape[1]), np.nan)
        values[split.train], values[split.validation] = train, recipe.transform(table[split.validation]).to_numpy()
        return values
