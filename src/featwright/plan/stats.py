"""What a step may ask about the training rows. An engine answers; a step never touches rows.

Statistics skip gaps and trimmed rows. One with no value to go by, or no finite answer, is None.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from featwright.expr import Expr, Input

How = Literal["rows", "count", "distinct", "sum", "mean", "std", "min", "max", "median", "mode", "quantiles"]


@dataclass(eq=False)
class Stat:
    how: How
    x: Expr | None = None
    levels: Sequence[float] = ()


def rows() -> Stat:
    return Stat("rows")


def count(x: Expr) -> Stat:
    """How many values are not gaps."""
    return Stat("count", x)


def distinct(x: Expr) -> Stat:
    return Stat("distinct", x)


def total(x: Expr) -> Stat:
    return Stat("sum", x)


def mean(x: Expr) -> Stat:
    return Stat("mean", x)


def std(x: Expr) -> Stat:
    """The population standard deviation."""
    return Stat("std", x)


def minimum(x: Expr) -> Stat:
    return Stat("min", x)


def maximum(x: Expr) -> Stat:
    return Stat("max", x)


def median(x: Expr) -> Stat:
    return Stat("median", x)


def mode(x: Expr) -> Stat:
    """The commonest value; of several, the least."""
    return Stat("mode", x)


def quantiles(x: Expr, levels: Sequence[float]) -> Stat:
    """A list, interpolated linearly between values."""
    return Stat("quantiles", x, levels)


@dataclass(eq=False)
class Groups:
    """A Polars frame with a row for each key: `key0`, `key1`, ..., then the statistics by name.

    It is sorted by key, gaps last.
    """

    keys: Sequence[Expr]
    stats: Mapping[str, Stat] = field(default_factory=lambda: {"rows": rows()})
    trimmed_too: bool = False


@dataclass(eq=False)
class Sample:
    """A list of Polars Series, one for each expression, of at most `rows` rows drawn at random."""

    columns: Sequence[Expr]
    rows: int
    seed: int = 0


@dataclass(eq=False)
class Present:
    """The set of the given words that a column of text holds, with None if it has a gap."""

    x: Input
    words: frozenset[str]


@dataclass(eq=False)
class Spellings:
    """A Polars Series of distinct values of a column of text: at least all that fold as one of `like` does."""

    x: Input
    like: pl.Series


Request = Stat | Groups | Sample | Present | Spellings
