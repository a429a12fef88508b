"""A table with its target, in the numeric forms that the checks share."""

from __future__ import annotations

import copy
import functools
from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from featwright.checks.order import date_columns, moments
from featwright.expr.inputs import read_column
from featwright.expr.types import NUMERIC, type_of_dtype
from featwright.numerics.groups import crossed

_MICROSECONDS_A_DAY = 86_400e6
_FIRST_VALUES = 20
_FEW_CATEGORIES = 1_000
_MOST_CLASSES = 3  # the commonest ones stand for a target with more


def dense_codes(values: pl.Series) -> np.ndarray:
    """Each value's rank among the distinct values, from 0, with missing values last."""
    if values.dtype == pl.Float64:
        return np.unique(values.to_numpy(), return_inverse=True)[1]
    distinct = values.unique().drop_nulls().sort()
    if values.dtype == pl.String and len(distinct) < _FEW_CATEGORIES:  # which spares sorting the rows
        ranks = values.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    else:
        ranks = values.rank("dense").cast(pl.Int64) - 1
    return ranks.fill_null(len(distinct)).to_numpy()


class LabelledRows:
    """`y` holds numbers, or with `classes` the codes 0, 1, ... Each column is converted once, when it is needed."""

    def __init__(
        self, columns: Mapping[str, pl.Series], y: np.ndarray, classes: int, weights: np.ndarray | None = None
    ) -> None:
        self.raw = {name: x for name, x in columns.items() if type_of_dtype(x.dtype) != "other"}
        self.y, self.classes = y, classes
        self.weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        self._values: dict[str, pl.Series] = {}
        self._codes: dict[str, np.ndarray] = {}
        self._texts: set[str] = set()  # shared with every part of the table

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: np.ndarray | slice) -> LabelledRows:
        columns = {name: x[rows] for name, x in self.raw.items()}
        part = LabelledRows(columns, self.y[rows], self.classes, self.weights[rows])
        part.dates, part._texts = self.dates, self._texts
        part._values = {name: x[rows] for name, x in self._values.items() if name in self.dates}  # slow to parse
        return part

    def without(self, names: Collection[str]) -> LabelledRows:
        rest = copy.copy(self)  # which shares the converted columns
        rest.raw = {name: x for name, x in self.raw.items() if name not in names}
        rest.dates = [name for name in self.dates if name not in names]
        return rest

    @functools.cached_property
    def dates(self) -> list[str]:
        """The columns of dates, stored in any way, the most recent first."""
        return date_columns(self.raw)

    def values(self, name: str) -> pl.Series:
        """Floats for numbers, also from text that holds nothing else, and for dates, in days. Otherwise text."""
        if name not in self._values:
            raw = self.raw[name]
            if name in self.dates or type_of_dtype(raw.dtype) == "date":
                self._values[name] = moments(raw) / _MICROSECONDS_A_DAY
            else:
                self._values[name] = read_column(raw, "text" if self._is_text(name) else "number")[0]
        return self._values[name]

    def _is_text(self, name: str) -> bool:
        """Text seldom holds numbers alone, and its first values show that at a fraction of the cost."""
        raw = self.raw[name]
        may_be_text = name not in self._texts and type_of_dtype(raw.dtype) not in NUMERIC
        if may_be_text and any(read_column(x, "number")[1] for x in (raw.head(_FIRST_VALUES), raw)):
            self._texts.add(name)
        return name in self._texts

    def is_number(self, name: str) -> bool:
        return self.values(name).dtype == pl.Float64

    def numbers(self, name: str) -> np.ndarray:
        return self.values(name).to_numpy()

    def codes(self, name: str) -> np.ndarray:
        if name not in self._codes:
            is_exact = self.raw[name].dtype.is_integer()  # a long id has more digits than a float
            self._codes[name] = dense_codes(self.raw[name].alias("") if is_exact else self.values(name))
        return self._codes[name]

    def joint_codes(self, names: Collection[str]) -> np.ndarray:
        """A code for each combination of the columns' values, in their lexicographic order."""
        return functools.reduce(crossed, map(self.codes, names), np.zeros(len(self), np.int64))

    @functools.cached_property
    def outputs(self) -> np.ndarray:
        """The target as rows of numbers: itself, standardised, or 0/1 for each of the commonest classes."""
        if not self.classes:
            scaled = self.y / (np.abs(self.y).max() or 1)
            return np.asarray((scaled - scaled.mean()) / (scaled.std() or 1))[None]
        commonest = np.argsort(-np.bincount(self.y), kind="stable")[: 1 if self.classes == 2 else _MOST_CLASSES]
        return np.asarray(self.y == commonest[:, None], float)

    def intraclass_correlation(self, groups: np.ndarray, values: np.ndarray) -> float:
        """How alike the values of two rows of one group are, from 0 to 1."""
        w = self.weights
        weighted = w * (centred := values - np.average(values, weights=w))
        total = np.maximum(np.bincount(groups, w), np.finfo(float).tiny)

        def over_pairs(x: np.ndarray) -> float:
            return float(((np.bincount(groups, x) ** 2 - np.bincount(groups, x**2)) / total).sum())

        scale = over_pairs(w) * (weighted @ centred) / len(w)
        return float(np.clip(over_pairs(weighted) / scale, 0, 1)) if scale > 0 else 0.0

    def explained_by(self, groups: np.ndarray) -> float:
        """The share of the target's variance that lies between these groups of rows, beyond chance."""
        return float(np.mean([self.intraclass_correlation(groups, output) for output in self.outputs]))
