"""The target, and the task that it sets."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.errors import DataError, ParameterError, listed, nearest
from featwright.expr import Expr, Input, call, lookup
from featwright.expr.conversions import to_text
from featwright.expr.inputs import read_column
from featwright.expr.nodes import as_value_of
from featwright.expr.types import MISSING_WORDS, NUMERIC, Type, type_of_dtype
from featwright.tables.labels import MOST_NUMBERED_CLASSES

TaskName = Literal["binary", "multiclass", "regression"]
# "classification" leaves it to the data whether there are two classes or more.
TaskChoice = Literal["binary", "multiclass", "regression", "classification"]

MOST_CLASSES = 1_000
_ROWS_PER_CLASS = 3


@dataclass(frozen=True)
class Target:
    """The column to predict: as the user knows it, and as the numbers or class codes that models see."""

    name: str
    type: Type
    labels: list[Any] = field(default_factory=list)  # the classes, sorted; none for regression
    spellings: list[Any] = field(default_factory=list)  # the labels as the training file wrote them, such as TRUE
    positive: int = 1  # of two classes, the position of the one that rates, precision and recall are about

    @classmethod
    def of(cls, raw: pl.Series, task: TaskChoice | None = None, rows: int | None = None) -> Target:
        """Text and booleans are classes. So are whole numbers, if there are two, or a few that repeat.

        With `rows`, `raw` holds the distinct values of so many.
        """
        name, type_ = raw.name, type_of_dtype(raw.dtype)
        if type_ in ("date", "other"):
            raise DataError(f"The target {name!r} holds {raw.dtype} values. It must hold numbers or labels.")
        if task == "regression" and type_ == "text":
            if read_column(raw, "number")[1]:
                raise DataError(f"Regression needs numbers, but the target {name!r} holds text.")
            type_ = "number"
        values = read_column(raw, type_)[0].drop_nulls()
        if values.is_empty():
            raise DataError(f"The target {name!r} has no values.")
        guess = task is None and type_ in NUMERIC
        if task == "regression" or (guess and values.head(1_000).n_unique() > MOST_NUMBERED_CLASSES):
            return cls(name, type_)
        zeros_and_ones = type_ == "integer" and (values.min(), values.max()) == (0, 1)  # the usual case, unhashed
        labels = [0, 1] if zeros_and_ones else values.unique().sort().to_list()
        if guess and _is_quantity(labels, rows or len(values)):
            return cls(name, type_)
        if task == "binary" and len(labels) > 2:
            raise DataError(f"A binary task needs two classes, but the target {name!r} has {listed(labels)}.")
        if len(labels) > MOST_CLASSES:
            raise DataError(f"The target {name!r} has {len(labels):,} different values: too many for classes.")
        return cls(name, type_, labels, labels)

    def with_positive(self, label: Any) -> Target:
        """With this label as the positive class. None changes nothing."""
        return self if label is None else replace(self, positive=positive_class(label, self.labels, self.type))

    @property
    def task(self) -> TaskName:
        return "regression" if not self.labels else "binary" if len(self.labels) <= 2 else "multiclass"

    @property
    def missing_words(self) -> frozenset[str]:
        """The words, such as `NA`, that mean a missing target and not a class."""
        return MISSING_WORDS.difference(self.labels) if self.type == "text" else frozenset()

    def need_classes(self) -> None:
        if not self.labels:
            raise ParameterError(f"{self.name!r} is a quantity, so there are no class probabilities.")

    def encode(self, raw: pl.Series) -> np.ndarray:
        """Numbers or class codes, with NaN where the target is missing."""
        values = read_column(raw, self.type if self.labels else "number")[0]
        if not self.labels:
            return values.to_numpy()
        codes = values.replace_strict(self.labels, range(len(self.labels)), default=None, return_dtype=pl.Float64)
        if unknown := set(values.filter(codes.is_null()).drop_nulls().unique()) - self.missing_words:
            raise DataError(f"{self.name!r} has classes that the training rows lack: {listed(sorted(unknown))}.")
        return codes.to_numpy()

    def decode(self, y: np.ndarray) -> pl.Series:
        """The inverse of `encode`: the user's own labels, or the numbers."""
        return (pl.Series(self.labels).gather(y) if self.labels else pl.Series(y)).alias(self.name)

    @functools.cached_property
    def column(self) -> Input:
        return Input(self.name, self.type)

    @functools.cached_property
    def code(self) -> Expr:
        """The number itself, or the position of the row's class among the labels."""
        if self.task == "regression":
            return call("number", self.column)
        return lookup([self.column], pl.DataFrame({"label": self.labels, "code": range(len(self.labels))}))

    @functools.cached_property
    def outcomes(self) -> dict[Any, Expr]:
        """What can be averaged: the number (under None), or 0/1 for the last of two classes or each of many."""
        if self.task == "regression":
            return {None: call("number", self.column)}
        labels = self.labels if self.task == "multiclass" else self.labels[-1:]
        if labels == [0] and self.column.type != "text":  # nothing but zeros is a rate of 0, not of 1
            labels = [True if self.column.type == "boolean" else 1]
        return {label: call("number", self.column.eq(label)) for label in labels}


def positive_class(given: Any, labels: Sequence[Any], type: Type) -> int:
    """The position of the class that rates, precision and recall are about: the given one, or else the last."""
    if given is None:
        return len(labels) - 1
    if len(labels) != 2:
        raise ParameterError("positive is for a target with two classes.")
    if (label := as_value_of(given, type)) not in labels:
        known = [to_text(label) for label in labels]
        raise ParameterError(f"positive is {given!r}, but the classes are {listed(known)}.{nearest(given, known)}")
    return labels.index(label)


def _is_quantity(levels: list[float], rows: int) -> bool:
    if len(levels) == 1:
        return levels[0] not in (0, 1)
    few = len(levels) == 2 or len(levels) <= min(MOST_NUMBERED_CLASSES, rows / _ROWS_PER_CLASS)
    return not few or any(level % 1 for level in levels)
