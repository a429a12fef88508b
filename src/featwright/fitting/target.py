"""The target, and the task that it sets."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from featwright.errors import DataError, ParameterError, joined, listed, nearest, notify
from featwright.expr import Expr, Input, call, lookup
from featwright.expr.conversions import to_boolean, to_text
from featwright.expr.inputs import read_column
from featwright.expr.nodes import as_value_of
from featwright.expr.series import without_nulls
from featwright.expr.types import NUMERIC, Type, type_of_dtype
from featwright.parsing.missing import MISSING_WORDS
from featwright.parsing.text import folded_word
from featwright.tables.labels import MOST_NUMBERED_CLASSES

TaskName = Literal["binary", "multiclass", "regression"]
# "classification" leaves it to the data whether there are two classes or more.
TaskChoice = Literal["binary", "multiclass", "regression", "classification"]

MOST_CLASSES = 1_000
_ROWS_PER_CLASS = 3
_TAIL_OF_A_COUNT = 0.05  # the rows of its largest value, as a share of those of its commonest


@dataclass(frozen=True)
class Target:
    """The column to predict: as the user knows it, and as the numbers or class codes that models see."""

    name: str
    type: Type
    labels: list[Any] = field(default_factory=list)  # the classes, sorted; none for regression
    spellings: list[Any] = field(default_factory=list)  # the labels as the training file wrote them, such as TRUE
    positive: int = 1  # of two classes, the position of the one that rates, precision and recall are about
    variants: Mapping[str, str] = field(default_factory=dict)  # other spellings in training, and the label of each

    @classmethod
    def of(cls, raw: pl.Series, task: TaskChoice | None = None, rows: Sequence[int] | None = None) -> Target:
        """Text and booleans are classes. So are whole numbers, if there are two, or a few that repeat and are no count.

        With `rows`, `raw` holds distinct values, and each stands for so many rows.
        """
        name, type_ = raw.name, type_of_dtype(raw.dtype)
        if type_ in ("date", "other"):
            raise DataError(f"The target {name!r} holds {raw.dtype} values. It must hold numbers or labels.")
        if task == "regression" and type_ == "text":
            if read_column(raw, "number")[1]:
                raise DataError(f"Regression needs numbers, but the target {name!r} holds text.")
            type_ = "number"
        values = read_column(raw, type_)[0]
        if not values.count():
            raise DataError(f"The target {name!r} has no values.")
        guess = task is None and type_ in NUMERIC
        if task == "regression" or (guess and without_nulls(values.head(1_000)).n_unique() > MOST_NUMBERED_CLASSES):
            return cls(name, type_)
        counts = _counts(values, rows)
        if guess and _is_quantity(counts):
            return cls(name, type_)
        variants = _variants(counts) if type_ == "text" and len(counts) <= MOST_CLASSES else {}
        for variant, label in variants.items():
            counts[label] += counts.pop(variant)
        labels = list(counts)
        if task == "binary" and len(labels) > 2:
            raise DataError(f"A binary task needs two classes, but the target {name!r} has {listed(labels)}.")
        if len(labels) > MOST_CLASSES:
            raise DataError(f"The target {name!r} has {len(labels):,} different values: too many for classes.")
        if variants:
            merged = joined((f"{variant!r} as {label!r}" for variant, label in variants.items()), 4)
            notify(f"Classes of {name!r} that differ only in letter case or spaces are one: read {merged}.")
        return cls(name, type_, labels, labels, _default_positive(counts), variants)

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
        codes = values.replace_strict(self._codes, default=None, return_dtype=pl.Float64)
        if unknown := set(values.filter(codes.is_null()).drop_nulls().unique()) - self.missing_words:
            raise DataError(f"{self.name!r} has classes that the training rows lack: {listed(sorted(unknown))}.")
        return codes.to_numpy()

    def decode(self, y: np.ndarray) -> pl.Series:
        """The inverse of `encode`: the user's own labels, or the numbers."""
        return (pl.Series(self.labels).gather(y) if self.labels else pl.Series(y)).alias(self.name)

    @property
    def _codes(self) -> dict[Any, int]:
        codes = {label: code for code, label in enumerate(self.labels)}
        return codes | {variant: codes[label] for variant, label in self.variants.items()}

    @functools.cached_property
    def column(self) -> Input:
        return Input(self.name, self.type)

    @functools.cached_property
    def code(self) -> Expr:
        """The number itself, or the position of the row's class among the labels."""
        if self.task == "regression":
            return call("number", self.column)
        return lookup([self.column], pl.DataFrame({"label": list(self._codes), "code": list(self._codes.values())}))

    @functools.cached_property
    def outcomes(self) -> dict[Any, Expr]:
        """What can be averaged: the number (under None), or 0/1 for the last of two classes or each of many."""
        if self.task == "regression":
            return {None: call("number", self.column)}
        labels = self.labels if self.task == "multiclass" else self.labels[-1:]
        if labels == [0] and self.column.type != "text":  # nothing but zeros is a rate of 0, not of 1
            labels = [True if self.column.type == "boolean" else 1]
        if self.variants:
            return {label: call("number", self.code.eq(self._codes[label])) for label in labels}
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


def _counts(values: pl.Series, rows: Sequence[int] | None) -> dict[Any, int]:
    """The rows of each value, in sorted order."""
    if rows is None and values.dtype.is_integer() and (values.min(), values.max()) == (0, 1):  # usual, and quick
        return {0: values.count() - (ones := int(values.sum())), 1: ones}
    table = values.to_frame("value").with_columns(rows=pl.lit(1) if rows is None else pl.Series(rows))
    return dict(table.drop_nulls().group_by("value").agg(pl.col("rows").sum()).sort("value").iter_rows())


def _is_quantity(counts: Mapping[float, int]) -> bool:
    levels, rows = list(counts), list(counts.values())
    if len(levels) == 1:
        return levels[0] not in (0, 1)
    few = len(levels) == 2 or len(levels) <= min(MOST_NUMBERED_CLASSES, sum(rows) / _ROWS_PER_CLASS)
    if not few or any(level % 1 for level in levels):
        return True
    # A count starts at 0, and its rows thin out towards its largest values, which the codes of classes seldom do.
    tail = rows[rows.index(max(rows)) :]
    thins_out = all(later <= 1.5 * earlier + 5 for earlier, later in itertools.pairwise(tail))
    return levels[0] == 0 and len(levels) > 3 and len(tail) > 2 and thins_out and tail[-1] <= _TAIL_OF_A_COUNT * tail[0]


def _variants(counts: Mapping[str, int]) -> dict[str, str]:
    """Labels that are another, commoner one in other letter case or between spaces. `A` and `a` may be two grades."""
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: -counts[label]):
        usual.setdefault(folded_word(label), label)
    variants = {label: same for label in counts if (same := usual[folded_word(label)]) != label}
    are_letters = max(map(len, usual)) == 1 and any(to_boolean(letter) is None for letter in usual)
    return {} if are_letters or len(usual) < 2 else variants


def _default_positive(counts: Mapping[Any, int]) -> int:
    """Of two labels, the one that means yes; or else the rarer, which is usually the event of interest."""
    if len(counts) != 2:
        return 1
    truths, (first, second) = [to_boolean(label) for label in counts], counts.values()
    return truths.index(True) if {*truths} == {False, True} else int(second <= first)
