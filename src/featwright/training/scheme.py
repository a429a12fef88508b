"""How the test score is measured: by cross-validation, on a hold-out, or on the user's validation table."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featwright.errors import DataError, ParameterError, no_such_columns
from featwright.fitting.splits import RowSplit
from featwright.training.data import Data
from featwright.training.efforts import EFFORTS
from featwright.training.options import Options
from featwright.training.related import extended_past
from featwright.training.splits import Splitter
from featwright.training.weights import weighted_target


@dataclass(frozen=True)
class ValidationScheme:
    """Each split's `train` counts rows of the training data, and its `validation` rows of `X` and `y`."""

    description: str
    splits: Sequence[RowSplit]
    X: pl.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    clusters: np.ndarray  # a code that rows share if they are not independent
    related: Mapping[str, pl.DataFrame] | None = None  # tables that the validation rows see in place of training's

    @property
    def validation_rows(self) -> np.ndarray:
        return np.concatenate([split.validation for split in self.splits])

    def latest(self, count: int, data: Data) -> ValidationScheme:
        """With the last splits only, where there was no time for the others."""
        if count == len(self.splits):
            return self
        return dataclasses.replace(
            self, splits=self.splits[-count:], description=_description(self.splits[-count:], data)
        )

    @classmethod
    def by_table(cls, data: Data, columns: Mapping[str, pl.Series], has_past: bool) -> ValidationScheme:
        needed = (*data.predictors, data.target.name, data.roles.weight, data.roles.exposure)
        if absent := [name for name in needed if name is not None and name not in columns]:
            raise no_such_columns(absent, columns.keys() - data.X.columns, "The validation table")
        y, weights = weighted_target(data.target.encode(columns[data.target.name]), columns, data.roles)
        if not len(known := np.flatnonzero(~np.isnan(y))):
            raise DataError("The validation table has no rows with a target.")
        split, y = RowSplit(np.arange(len(data.y)), known), np.nan_to_num(y).astype(data.y.dtype)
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
        effort = EFFORTS[options.effort]
        splits = splitter.hold_out(fraction) if fraction else splitter.for_validation(effort, options.folds)
        if not (splits := [split for split in splits if len(split.train) > 1 and len(split.validation)]):
            rules = "The time and the horizon" if data.horizon else "The groups and the time"
            raise DataError(f"{rules} leave no rows both to learn from and to score on.")
        return cls(_description(splits, data), splits, data.X, data.y, data.weights, splitter.clusters())


def _description(splits: Sequence[RowSplit], data: Data) -> str:
    validated = sum(len(split.validation) for split in splits)
    if len(splits) == 1:
        method = "a held-out part"
    elif validated == len(data.y) or data.roles.time:
        method = f"{len(splits)}-fold cross-validation"
    else:
        method = f"{len(splits)} held-out parts"
    return (
        method + ", forward in time" * bool(data.roles.time) + ", with each group kept whole" * bool(data.roles.group)
    )
