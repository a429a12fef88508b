"""Training and validation rows for comparing and scoring models, by the same rules as the folds of encodings."""

from __future__ import annotations

import dataclasses
import math

import numpy as np

from featwright.errors import DataError, listed
from featwright.expr import Expr
from featwright.fitting.coercion import as_moment
from featwright.fitting.splits import RowFolds, RowSplit
from featwright.fitting.training_table import InMemoryTrainingTable
from featwright.numerics.groups import row_codes
from featwright.tables.frames import to_frame
from featwright.training.data import Data
from featwright.training.efforts import Effort

_ROWS_FOR_HOLD_OUT = 5_000  # from here, some of the rows give as steady a score as all those of a small table
_HOLD_OUT, _MOST_ROWS_HELD_OUT = 0.2, 100_000
_FEWEST_OF_A_CLASS, _ROWS_FOR_RARE_CLASSES = 30, 30_000  # with fewer in a hold-out, cross-validate up to so many rows
_FORWARD_FOLDS = (2, 3)  # the fewest, as each span of time has its own surprises, and the most
_NEARLY_A_YEAR = 330 * 24 * 3600  # in seconds: from the first of twelve months to the last
_SHARE_FOR_ONE_MODEL = 0.2  # of the effort's work, which limits the folds of a wide table or of many classes
_PARTS = 5
_SLICES = 100  # a hold-out's fraction is met to the nearest hundredth


class Splitter:
    """Splits some rows of the data. Groups and copies of a row stay together, and time runs forward."""

    def __init__(self, data: Data, rows: np.ndarray) -> None:
        self.data, self.rows = data, rows
        X = data.X[rows]
        self.table = InMemoryTrainingTable(to_frame(X), data.target.decode(data.y[rows]), data.fit_settings(X, 2))
        self.table.roles = data.roles

    def check(self) -> None:
        roles = self.data.roles
        if roles.group and not self.table.group:
            raise DataError(f"All rows are in one group ({listed(roles.group)}).")
        if roles.time and not self.table.time:
            names = listed(roles.time)
            raise DataError(f"The time ({names}) is the same in every row, so there is nothing earlier to learn from.")

    def for_validation(self, effort: Effort, folds: int | None = None) -> list[RowSplit]:
        """Cross-validation of a small table. On a larger one, fewer folds have enough rows, down to one hold-out."""
        data, rows = self.data, len(self.rows)
        if folds:
            return self.folds(int(folds))
        rarest = np.bincount(data.y[self.rows], minlength=2).min() if data.problem.classes == 2 else rows
        if rows < _ROWS_FOR_HOLD_OUT or (rarest * _HOLD_OUT < _FEWEST_OF_A_CLASS and rows < _ROWS_FOR_RARE_CLASSES):
            affordable = max(int(_SHARE_FOR_ONE_MODEL * effort.work / (rows * self._values_per_row)), 2)
            # Of spans of time, the earlier half would have too little to train on.
            count = min(affordable, (effort.folds + 1) // 2 if self.table.time else effort.folds)
            return self._knowing_the_seasons(self.folds(effort.folds)[-count:])
        count = math.ceil(effort.validation_rows / (_HOLD_OUT * rows))
        if self.table.time and rows <= effort.rows:
            count = min(max(count, _FORWARD_FOLDS[0]), _FORWARD_FOLDS[1])
        if count > 1:
            return self._knowing_the_seasons(self.folds(round(1 / _HOLD_OUT) - bool(self.table.time))[-count:])
        return self.hold_out(max(min(_HOLD_OUT, _MOST_ROWS_HELD_OUT / rows), 1 / _SLICES))

    def for_selection(self, effort: Effort, folds: int | None) -> list[RowSplit]:
        """For comparing models, which needs some folds whatever the rows. No test score rests on these."""
        splits = [split for split in self.for_validation(effort, folds) if len(split.train) and len(split.validation)]
        if not splits and self.data.roles.group:
            return Splitter(self.data.with_roles(group=[]), self.rows).for_selection(effort, folds)
        if not splits and self.data.horizon:
            return Splitter(dataclasses.replace(self.data, horizon=None), self.rows).for_selection(effort, folds)
        return splits or [RowSplit(self.rows, self.rows)]

    def parts(self) -> np.ndarray:
        """A code for each row that divides them evenly: into spans of time, or else with each group in one part."""
        folds = self._assign(_PARTS, spans=_PARTS)
        return np.asarray(folds.of_row // folds.parts)

    def folds(self, count: int) -> list[RowSplit]:
        folds = self._assign(count, spans=count + 1)
        validated = folds.present
        if folds.parts > 1 and len(validated) > count + 1:  # of a fold for each span and group, one a span is enough
            validated = validated[:: -(count + 1)][::-1]
        splits = (self._split(folds, np.array([fold])) for fold in validated)
        usable, horizon = [split for split in splits if len(split.train)], self.data.horizon
        return [split for split in usable if not horizon or horizon.has_history(split.train)] or usable[-1:]

    def hold_out(self, fraction: float) -> list[RowSplit]:
        """The last rows in time, or else a random part."""
        if self.table.time and self.table.group:
            return self.folds(max(round(1 / fraction), 2))[-1:]
        folds = self._assign(_SLICES, spans=_SLICES)
        slices = np.arange(len(folds.trains_on))
        if folds.forward:
            last = np.searchsorted(np.bincount(folds.of_row).cumsum(), (1 - fraction) * len(self.rows))
            return [self._split(folds, slices[min(int(last), len(slices) - 2) + 1 :])]
        # Rows were assigned to the slices in turn, so every nth slice has its share of each class.
        chosen = slices[np.floor((slices + 1) * fraction + 1e-9) > np.floor(slices * fraction + 1e-9)]
        return [self._split(folds, chosen if 0 < len(chosen) < len(slices) else slices[:1])]

    def clusters(self) -> np.ndarray:
        """A code that rows share if they are not independent of each other."""
        identity = self.table.identity
        columns: list[Expr] = [*self.table.group] or (identity.columns if identity.equal_rows_are_copies else [])
        if not columns:
            return np.arange(len(self.rows))
        return row_codes(self.table.engine.columns(columns))

    @property
    def _values_per_row(self) -> int:
        return max(len(self.data.predictors), 1) * self.data.problem.outputs

    def _knowing_the_seasons(self, splits: list[RowSplit]) -> list[RowSplit]:
        """Those that train on about a year, if any does. The others meet seasons that the final model will know."""
        if len(self.table.time) != 1:
            return splits
        seconds = np.zeros(len(self.data.y))  # or the numbers of periods, which never reach a year's
        seconds[self.rows] = self.table.engine.columns([self.table.run(as_moment(self.table.time[0]))])[0].to_numpy()
        return [split for split in splits if np.ptp(seconds[split.train]) >= _NEARLY_A_YEAR] or splits

    def _assign(self, count: int, spans: int) -> RowFolds:
        folds = self.table.make_folds(count, spans, self.table.target.code if self.data.problem.classes else None)
        of_row = self.table.engine.columns([folds.of_row])[0].to_numpy()
        return RowFolds(of_row, folds.trains_on, folds.parts, bool(self.table.time))

    def _split(self, folds: RowFolds, validation_folds: np.ndarray) -> RowSplit:
        split = folds.split(validation_folds)
        train, validation, horizon = self.rows[split.train], self.rows[split.validation], self.data.horizon
        return RowSplit(horizon.known_before(train, validation) if horizon else train, validation)
