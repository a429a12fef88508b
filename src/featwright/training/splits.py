"""Rows to learn from and rows to be judged on, by the same rules as the folds of encodings."""

from __future__ import annotations

import dataclasses

import numpy as np
import polars as pl

from featwright.errors import DataError, listed
from featwright.expr import Expr
from featwright.fitting.splits import Split
from featwright.fitting.training_table import ColumnNames, FitSettings, InMemoryTrainingTable, as_column_names
from featwright.tables.frames import Frame, to_frame
from featwright.training.data import Data
from featwright.training.options import Options

_SLICES = 100  # a held-out fraction is met to the nearest hundredth


def governing(X: pl.DataFrame, options: Options) -> tuple[ColumnNames, ColumnNames]:
    """The group and the time, for some of the rows. Within one group, or at one moment, there is no rule to keep."""
    group, time = (
        names if any(X.get_column(name).alias("").n_unique() > 1 for name in as_column_names(names)) else None
        for names in (options.group, options.time)
    )
    return group, time


class Splitter:
    """Splits some rows of the data. Groups and copies of a row stay together, and time runs forward."""

    def __init__(self, data: Data, rows: np.ndarray, options: Options) -> None:
        self.data, self.rows, self.options = data, rows, options
        needed = {*as_column_names(options.group), *as_column_names(options.time)}
        # Rows that differ in their id alone are copies.
        columns = to_frame(X := data.X[rows]).columns
        columns = {name: column for name, column in columns.items() if name in needed or name not in data.unused}
        settings = FitSettings(*governing(X, options), data.problem.task, seed=int(options.seed))
        self.training = InMemoryTrainingTable(Frame(columns, len(rows)), data.target_series(rows), settings)
        self.strata = self.training.target.code if data.problem.classes else None

    def check(self) -> None:
        if self.options.group and not self.training.group:
            raise DataError(f"All rows are in one group ({listed(as_column_names(self.options.group))}).")
        if self.options.time and not self.training.time:
            names = listed(as_column_names(self.options.time))
            raise DataError(f"The time ({names}) is the same in every row, so there is nothing earlier to learn from.")

    def inner_folds(self, count: int) -> list[Split]:
        """There must be some, as models are compared on them. No honest score rests on these."""
        splits = [split for split in self.folds(count) if len(split.validation)]
        if not splits and self.options.group:
            return Splitter(self.data, self.rows, dataclasses.replace(self.options, group=None)).inner_folds(count)
        return splits or [Split(self.rows, self.rows)]

    def folds(self, count: int) -> list[Split]:
        fold, trains_on = self._assign(count, spans=count + 1)
        return [
            Split(self.rows[learn], self.rows[fold == held])
            for held in self._judged(np.unique(fold), count)
            if (learn := trains_on[held][fold]).any()
        ]

    def hold_out(self, fraction: float) -> list[Split]:
        """The last rows in time, or else a random part."""
        if self.training.time and self.training.group:
            return self.folds(max(round(1 / fraction), 2))[-1:]
        fold, trains_on = self._assign(_SLICES, spans=_SLICES)
        if self.training.time:
            last = np.searchsorted(np.bincount(fold).cumsum(), (1 - fraction) * len(fold))
            held = fold > min(int(last), len(trains_on) - 2)
        else:  # dealt in turn, so every nth slice has its share of each class
            slices = np.arange(len(trains_on))
            held = (np.floor((slices + 1) * fraction + 1e-9) > np.floor(slices * fraction + 1e-9))[fold]
            held = held if 0 < held.sum() < len(held) else fold == 0
        return [Split(self.rows[~held], self.rows[held])]

    def units(self) -> np.ndarray:
        """A code that rows share if they are not independent of each other."""
        training = self.training
        identity = training.identity
        columns: list[Expr] = [*training.group] or (identity.columns if identity.equal_rows_are_copies else [])
        if not columns:
            return np.arange(len(self.rows))
        values = pl.DataFrame({str(i): column for i, column in enumerate(training.engine.columns(columns))})
        return values.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()

    def _assign(self, count: int, spans: int) -> tuple[np.ndarray, np.ndarray]:
        folds = self.training.make_folds(count, spans, self.strata)
        return self.training.engine.columns([folds.of_row])[0].to_numpy(), folds.trains_on

    def _judged(self, present: np.ndarray, count: int) -> np.ndarray:
        """With both groups and time there is a fold for each pair; one for each span is enough."""
        if not (self.training.group and self.training.time) or len(present) <= count + 1:
            return present
        return present[:: -(count + 1)][::-1]
