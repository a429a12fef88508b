"""How the test score is measured: by cross-validation, on a hold-out, or on the user's validation table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.errors import DataError, ParameterError, no_such_columns
from featwright.fitting.splits import Split
from featwright.training.data import Data
from featwright.training.efforts import EFFORTS
from featwright.training.options import Options
from featwright.training.related import extended_past
from featwright.training.splits import Splitter
from featwright.training.weights import weighted_target

_ROWS_FOR_HOLD_OUT = 5_000  # from here, one hold-out is as steady as cross-validation of a small table
_HOLD_OUT, _MOST_ROWS_HELD_OUT = 0.2, 100_000
_FEWEST_HELD_OUT_OF_A_CLASS, _ROWS_FOR_RARE_CLASSES = 30, 30_000


@dataclass(frozen=True)
class ValidationScheme:
    """Each split's `train` counts rows of the training data, and its `validation` rows of `X` and `y`."""

    description: str
    splits: Sequence[Split]
    X: pl.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    clusters: np.ndarray  # a code that rows share if they are not independent
    related: Mapping[str, pl.DataFrame] | None = None  # tables that the validation rows see in place of training's

    @property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([split.validation for split in self.splits])

    @classmethod
    def by_table(cls, data: Data, columns: Mapping[str, pl.Series], has_past: bool) -> ValidationScheme:
        needed = (*data.predictors, data.target.name, data.roles.weight, data.roles.exposure)
        if absent := [name for name in needed if name is not None and name not in columns]:
            raise no_such_columns(absent, columns.keys() - data.X.columns, "The validation table")
        y, weights = weighted_target(data.target.encode(columns[data.target.name]), columns, data.roles)
        if not len(known := np.flatnonzero(~np.isnan(y))):
            raise DataError("The validation table has no rows with a target.")
        split, y = Split(np.arange(len(data.y)), known), np.nan_to_num(y).astype(data.y.dtype)
        X = pl.DataFrame(dict(columns))
        related = extended_past(data, X) if has_past else None
        return cls("the validation table", [split], X, y, weights, np.arange(len(y)), related)

    @classmethod
    def within(cls, data: Data, options: Options) -> ValidationScheme:
        fraction, rows = options.validation, len(data.y)
        if fraction is not None and not 0 < fraction < 1:
            raise ParameterError(f"validation must be a table, or a fraction between 0 and 1, not {fraction}.")
        splitter = Splitter(data, np.arange(rows))
        splitter.check()
        is_rare = data.problem.classes == 2 and np.bincount(data.y).min() * _HOLD_OUT < _FEWEST_HELD_OUT_OF_A_CLASS
        if fraction or (rows >= (_ROWS_FOR_RARE_CLASSES if is_rare else _ROWS_FOR_HOLD_OUT) and not options.folds):
            splits = splitter.hold_out(fraction or max(min(_HOLD_OUT, _MOST_ROWS_HELD_OUT / rows), 0.01))
            description = "a held-out part"
        else:
            splits = splitter.folds(int(options.folds or EFFORTS[options.effort].scoring_folds))
            description = f"{len(splits)}-fold cross-validation"
        if not (splits := [split for split in splits if len(split.train) > 1 and len(split.validation)]):
            rules = "The time and the horizon" if data.horizon else "The groups and the time"
            raise DataError(f"{rules} leave no rows both to learn from and to score on.")
        description += ", forward in time" * bool(data.roles.time) + ", with each group kept whole" * bool(
            data.roles.group
        )
        return cls(description, splits, data.X, data.y, data.weights, splitter.clusters())
